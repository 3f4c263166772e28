// source/ticker_reader.h: reads the rings of a ticker as one stream. Helper thread only.
#pragma once
#include "source/ring.h"
#include "source/ticker.h"

struct ticker_reader {
    struct stream stream;
    struct ticker *ticker;
    struct ring ring; // the oldest that is left
};

void ticker_reader_init(struct ticker_reader *reader, struct ticker *ticker);
void ticker_reader_deinit(struct ticker_reader *reader);
