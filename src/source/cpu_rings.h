// source/cpu_rings.h: a ring for each CPU, for inherited events to write to. They hang on the
// calling thread, the helper, which outlives any thread of the host. All zero is a closed set.
#pragma once
#include "source/perf.h"

struct cpu_rings {
    ARRAY(struct perf_ring *) by_cpu; // NULL for one that is offline
    size_t bytes;                     // of each
};

struct ring_wish {
    size_t most_bytes; // halved until the rings fit what may be locked
    size_t least_bytes;
    unsigned wakes_per_ring;
    const struct layouts *layouts;
    int epoll; // gets the rings, with 0 as their data
};

// Does nothing if they are open. Returns 0 or a negative errno.
int cpu_rings_open(struct cpu_rings *rings, const struct ring_wish *wish);
void cpu_rings_close(struct cpu_rings *rings);

// Takes the rings into an order. Returns whether one had no room for a record of that size.
bool cpu_rings_add_to(const struct cpu_rings *rings, struct order *order, size_t record_bytes);

// All that the machine has, online or not.
size_t cpu_count(void);
// What this process may lock for rings, if the user's other processes have none.
size_t cpu_rings_budget(void);
