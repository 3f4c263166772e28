// source/perf.h: perf events, and the rings that the kernel fills from them.
// Their descriptors must stay out of the host's table, so only the helper thread calls these.
#pragma once
#include "event/event.h"
#include "source/ring.h"

enum {
    PERF_ANY_CPU = -1
};

// Whether keeping this descriptor leaves a few for reading files.
bool perf_leaves_spare_fds(int fd);

// A descriptor, or a negative errno; -EMFILE if it would be one of the last few.
int perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu);

// The same for a user's event, with `attr` from event_on_cpu(), and `leader` a descriptor or -1.
// As perf does, it settles for user code if the kernel is out of bounds and no level was asked for,
// and for the precision that there is under P. It notes both in the event.
int perf_open_event(struct event *event, const struct perf_event_attr *attr, pid_t tid, int cpu,
                    int leader);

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

// Has `epoll` report the ring with `tid` as its data.
void perf_ring_listen(const struct perf_ring *ring, int epoll, pid_t tid);

// Takes the ring, if it is not NULL, into an order. Returns whether it had no room left for a
// record of that size.
bool perf_ring_add_to(struct perf_ring *ring, struct order *order, size_t record_bytes);
