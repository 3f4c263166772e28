// event/attr.h: the perf events that we ask the kernel for.
#pragma once
#include "record/record.h"

// The fields of every sample, from the kernel and from the timer engine alike.
#define ATTR_SAMPLE_FIELDS                                                                 \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN | \
     PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

struct sampling {
    int64_t period_ns;
    uint32_t stack_bytes;
    uint32_t wake_bytes; // of a ring that is mapped from this event
    bool with_kernel;
};

// Samples a thread's CPU time, and reports its new mappings, names and threads.
struct perf_event_attr attr_sampler(const struct sampling *sampling);

// Samples only, and starts disabled.
struct perf_event_attr attr_one_shot(const struct sampling *sampling);

// Records nothing: it owns a ring that samplers write to.
struct perf_event_attr attr_ring_owner(uint32_t wake_bytes);

// Counts the CPU time of a thread and of all threads that descend from it. It also overflows every
// `period_ns`, which does nothing unless its descriptor asks for a signal.
struct perf_event_attr attr_total(int64_t period_ns, bool with_kernel);

// Passes the event on to new threads, but not to new processes.
void attr_inherit(struct perf_event_attr *attr);

// Adds to an event what it takes to record its samples with their stacks.
void attr_add_samples(struct perf_event_attr *attr, uint32_t stack_bytes);
// And to report its threads' new mappings, names and threads.
void attr_add_reports(struct perf_event_attr *attr);
// Stamps its records with our clock, as all events of a ring must.
void attr_add_clock(struct perf_event_attr *attr);

// For a ring of attr_sampler() and attr_one_shot(), whose samples go to feed 0.
const struct layouts *attr_cpu_layouts(void);

// The registers of a sample, as `sample_regs_user`.
uint64_t attr_register_mask(void);
