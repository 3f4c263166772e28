// source/perf.h: perf events, and the rings that the kernel fills from them.
// Their descriptors must stay out of the host's table, so only the helper thread calls these.
#pragma once
#include "source/ring.h"

enum {
    PERF_ANY_CPU = -1
};

// A descriptor, or a negative errno. It leaves a few descriptors free for reading files.
int perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu);

// An event's count so far; 0 on failure.
int64_t perf_count(int fd);

struct perf_ring {
    struct ring ring;
    int fd;
    void *map;
};

// Opens an event with a ring of `data_bytes`, a power of two. Returns -ENOBUFS if the user may not
// lock that much memory.
int perf_ring_open(const struct perf_event_attr *attr, pid_t tid, int cpu, size_t data_bytes,
                   struct perf_ring **out);
// Accepts NULL.
void perf_ring_close(struct perf_ring *ring);

// Opens an event that writes to `ring`. It must share the ring's CPU, or else its thread.
int perf_open_into(const struct perf_ring *ring, const struct perf_event_attr *attr, pid_t tid,
                   int cpu);

// Whether a record of `record_bytes` would be dropped now.
bool perf_ring_is_full(const struct perf_ring *ring, size_t record_bytes);
