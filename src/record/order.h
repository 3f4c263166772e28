// record/order.h: merges streams of records into time order without copying them.
// All zero is an empty order.
#pragma once
#include "base/alloc.h"
#include "record/record.h"

// A source of records that are in order among themselves.
struct stream {
    // Releases the previous record and decodes the next into `record`. False if there is none; a
    // record that was not `consumed` is read again.
    bool (*next)(struct stream *stream, bool consumed);
    struct record record;
};

struct order {
    ARRAY(struct stream *) heap;
};

// Takes the stream into the next order_flush(), if it has a record.
void order_add(struct order *order, struct stream *stream);

typedef void order_receiver(void *context, struct stream *from);

// Delivers the records up to `horizon_ns`, oldest first, and lets go of all streams. Later records
// stay in their streams.
void order_flush(struct order *order, int64_t horizon_ns, order_receiver *receive, void *context);

void order_clear(struct order *order);
