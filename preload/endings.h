// preload/endings.h: finishes the profile of an image that is about to be replaced.
#pragma once
#include <stdbool.h>

// `path` is NULL if it is not known yet. Returns whether session_resume() is owed if exec fails.
bool endings_before_exec(const char *path, char *const *environment);
