// cli/launch.h: starts a program under the library.
#pragma once
#include "base/error.h"

#include <stdbool.h>

// The library beside this command, as in a build, or where it was installed. The caller frees the
// path. NULL after a complaint.
char *launch_find_library(void);

// Says why the loader would not put the library in this program, if so. Follows "#!" lines.
int launch_check_program(const char *name, struct error *err);

// Runs the command with the library added to LD_PRELOAD, passes signals on to it, and returns its
// wait status.
int launch_and_wait(const char *library, char *const *command, pid_t *pid);
