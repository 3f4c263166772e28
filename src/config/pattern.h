// config/pattern.h: the % patterns in output file names. Allocates nothing.
#pragma once
#include "config/run.h"

struct pattern_values {
    const struct run *run;
    pid_t pid;
    const char *program;
    char *const *environment;
    unsigned interval;        // from 1
    int64_t interval_from_ns; // after the run's start
};

// By the name's ending.
bool pattern_is_perf_data(const char *pattern);
// Whether it holds one of these letters' patterns.
bool pattern_has(const char *pattern, const char *letters);

// Refuses the endings that are reserved for other formats.
int pattern_check_format(const char *pattern, struct error *err);
// That, and patterns that do not exist.
int pattern_check(const char *pattern, struct error *err);

// The file's path, which is absolute if the run's folder is.
int pattern_expand(const char *pattern, const struct pattern_values *values, char path[PATH_MAX],
                   struct error *err);
