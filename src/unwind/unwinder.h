// unwind/unwinder.h: turns a sample's registers and stack copy into a list of sites.
#pragma once
#include "process/maps.h"

enum {
    STACK_MAX_FRAMES = 16384
};

struct stack {
    site_id *sites; // innermost first
    size_t depth;
    bool is_whole; // it reaches the thread's first frame
    // How much of the thread's stack the walk read or wanted to. More than the copy's size means
    // that a larger copy would have helped.
    uint64_t needed_bytes;
    uint64_t sp;
};

// One for each address space. Set `maps`; the rest starts as zero.
struct unwinder {
    struct maps *maps;
    struct table rules;
    uint64_t generation; // of the maps that the rules hold for
};

// Appends the sample's user frames to `stack`, whose `sites` has room for STACK_MAX_FRAMES.
void unwinder_walk(struct unwinder *unwinder, const struct record_sample *sample,
                   struct stack *stack);

void unwinder_clear(struct unwinder *unwinder);
