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

enum file_kind {
    FILE_FOLDED,
    FILE_HTML,
    FILE_PPROF,
    FILE_PERF_DATA,
};

// By the name's ending. If `ending` is not NULL, it is set to where that starts.
enum file_kind file_kind_of(const char *path, const char **ending);

// Whether it holds one of these letters' patterns.
bool pattern_has(const char *pattern, const char *letters);

int pattern_check(const char *pattern, struct error *err);

// The file's path, which is absolute if the run's folder is.
int pattern_expand(const char *pattern, const struct pattern_values *values, char path[PATH_MAX],
                   struct error *err);

// A glob for the files that a run with this first process may have made of the pattern.
void pattern_as_glob(const char *pattern, pid_t first_pid, char glob[2 * PATH_MAX]);
