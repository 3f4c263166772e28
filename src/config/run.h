// config/run.h: what the processes of one run share. The first hands it down in the environment.
#pragma once
#include "config/config.h"

#include <sys/types.h>

#define RUN_VARIABLE CONFIG_PREFIX "RUN"

struct run {
    pid_t first_pid;
    int64_t start_ns; // since the epoch
    int64_t start_monotonic_ns;
    // What the default file name needed to be unique, from 1; 0 if the run could not start, so that
    // its other processes do not say so again.
    unsigned number;
    uint64_t options; // a hash of the options that all must share to add to the same files
    char folder[PATH_MAX];
};

enum {
    RUN_ENTRY_BYTES = PATH_MAX + 160
};

// Joins the run that `environment` names and returns true, or begins a new one.
bool run_join(char *const *environment, struct run *run);

// The entry for the environment, "SELFPROF_RUN=...".
void run_format(const struct run *run, char entry[RUN_ENTRY_BYTES]);
