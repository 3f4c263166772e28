// source/ring.h: reads a ring of perf records in place. One reader, and one writer that is either
// the kernel or a timer's signal handler.
#pragma once
#include "record/order.h"

struct ring {
    struct stream stream;
    const struct layouts *layouts;
    const uint64_t *head; // bytes ever written
    uint64_t *tail;       // bytes ever released
    const uint8_t *data;
    size_t data_bytes;   // a power of two
    unsigned size_shift; // a header's size counts units of 1 << size_shift bytes
    size_t record_bytes; // of the current record
    void *unwrapped;     // a copy of it, if it runs over the ring's end
};

// Makes `ring->stream` read the ring that the other fields describe.
void ring_init(struct ring *ring);
void ring_deinit(struct ring *ring);

size_t ring_used_bytes(const struct ring *ring);
