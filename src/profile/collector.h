// profile/collector.h: builds a profile from records in time order.
//
// Samples are kept by address, which is cheap, until collector_take() names them.
#pragma once
#include "process/threads.h"
#include "profile/calltree.h"
#include "symbol/namer.h"
#include "unwind/unwinder.h"

// Time that has no stack.
enum gap {
    GAP_LOST,
    GAP_THROTTLED,
    GAP_KERNEL,
    GAP_UNSAMPLED,
    GAP_KINDS,
};

struct tally {
    uint64_t samples; // all that is in the profile, gaps included
    uint64_t whole;
    uint64_t truncated;
    uint64_t in_kernel;
    uint64_t gaps[GAP_KINDS];
};

struct collector {
    int64_t period_ns;
    bool threads_apart;
    char program[THREAD_NAME_BYTES]; // names the threads that no record has named

    struct record_sink sink;
    struct names names;
    struct modules modules;
    struct maps maps;
    struct threads threads;
    struct unwinder unwinder;
    struct namer namer;
    struct table throttled_since; // by stream id

    struct stack stack; // of the latest sample
    struct calltree pending;
    // The path that was added last. The next one usually starts the same.
    ARRAY(node_id) last_path;
    struct tally tally;
};

struct collector *collector_create(const struct config *config);
void collector_destroy(struct collector *collector);

// Forgets all samples and threads, as after a fork. What is known of the code stays.
void collector_reset(struct collector *collector);

// Unwinds a sample into `collector->stack` without counting it.
void collector_unwind(struct collector *collector, const struct record *record);

name_id collector_label(struct collector *collector, struct thread *thread);
void collector_add_stack(struct collector *collector, name_id label, const struct stack *stack,
                         uint64_t count);
void collector_add_gap(struct collector *collector, name_id label, enum gap gap, uint64_t count);

// Adds the samples since the last call to `out`, whose keys are in `collector->names`.
void collector_take(struct collector *collector, struct calltree *out);

// Drops a mapping that is gone. Its samples are named first, since the file may change now.
void collector_unmap(struct collector *collector, size_t mapping);
