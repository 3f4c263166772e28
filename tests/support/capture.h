// support/capture.h: real samples of another process, and plain libunwind as a second opinion on
// them. The unwinder's tests and benchmark share it.
#pragma once
#include "unwind/unwinder.h"

#include <libunwind.h>

struct capture {
    pid_t pid; // stopped, so that libunwind can still read its memory
    ARRAY(struct record_sample) samples;
    struct modules modules;
    struct maps maps;
    unw_addr_space_t space;
    void *remote;
};

// Samples the first thread of a shell command until there are `wanted` samples. The command should
// run longer than that takes. False if perf events are denied.
bool capture_start(struct capture *capture, const char *command, size_t wanted);
void capture_end(struct capture *capture);

// The program counters by libunwind alone, innermost first, each within its instruction.
size_t capture_unwind_plainly(struct capture *capture, const struct record_sample *sample,
                              uint64_t *pcs, size_t room);
