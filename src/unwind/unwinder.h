// unwind/unwinder.h: turns a sample's registers and stack copy into a list of sites.
#pragma once
#include "process/maps.h"

enum {
    STACK_MAX_FRAMES = 16384
};

struct stack {
    site_id *sites; // innermost first
    uint64_t *pcs;  // for each site, an address within its instruction as it ran; may be NULL
    size_t depth;
    uint32_t label; // the thread's, at that moment
    bool is_whole;  // it reaches the thread's first frame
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

// A sample needs at least its stack pointer and program counter.
// Appends the sample's user frames to `stack`, whose `sites` has room for STACK_MAX_FRAMES.
void unwinder_walk(struct unwinder *unwinder, const struct record_sample *sample,
                   struct stack *stack);

// The same for a call chain that the kernel has walked. `chain` starts at the innermost user frame.
void unwinder_follow(struct unwinder *unwinder, struct words chain, struct stack *stack);

// A copy that owns its arrays, and its release.
struct stack stack_copy(const struct stack *stack);
void stack_free(struct stack *stack);

void unwinder_clear(struct unwinder *unwinder);
