// record/queue.h: puts the records of a file in time order. All zero is an empty queue.
//
// perf writes one CPU's ring after another and then marks a round. Nothing in a later round is
// older than the newest record of the round before last, so only two rounds need be kept.
#pragma once
#include "base/alloc.h"

struct queued {
    int64_t time_ns;
    uint64_t order;
    void *bytes;
    size_t size;
};

struct queue {
    // Set by the owner.
    void (*deliver)(void *context, const void *bytes, size_t size);
    void *context;

    ARRAY(struct queued) waiting;
    size_t waiting_bytes;
    uint64_t pushed;
    int64_t newest_ns;
    int64_t horizon_ns;
};

// Copies the record. A file without rounds is ordered only within a window, to bound the memory.
void queue_push(struct queue *queue, int64_t time_ns, const void *bytes, size_t size);
void queue_end_round(struct queue *queue);
// Delivers everything, and frees the queue.
void queue_finish(struct queue *queue);
