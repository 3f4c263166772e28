// config/pattern.h: the % patterns in output file names. Allocates nothing.
#pragma once
#include "config/run.h"

struct pattern_values {
    const struct run *run;
    pid_t pid;
    const char *program;
    char *const *environment;
};

int pattern_check(const char *pattern, struct error *err);

// The file's path, which is absolute if the run's folder is.
int pattern_expand(const char *pattern, const struct pattern_values *values, char path[PATH_MAX],
                   struct error *err);
