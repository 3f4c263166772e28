#include "source/ticker_reader.h"

#include "event/attr.h"

static bool next_record(struct stream *stream, bool consumed)
{
    struct ticker_reader *reader = (struct ticker_reader *)stream;
    struct ring *ring = &reader->ring;
    for (struct ticker_ring *from; (from = reader->ticker->reading); consumed = false) {
        // Read before the records: once it is set, nothing more is written to this ring.
        struct ticker_ring *larger = from->next;
        ring->head = &from->head;
        ring->tail = &from->tail;
        ring->data = from->data;
        ring->data_bytes = from->data_bytes;
        if (ring->stream.next(&ring->stream, consumed)) {
            stream->record = ring->stream.record;
            return true;
        }
        if (!larger)
            break;
        reader->ticker->reading = larger;
        ticker_ring_unmap(from);
    }
    return false;
}

void ticker_reader_init(struct ticker_reader *reader, struct ticker *ticker)
{
    static struct record_layout layout;
    static const struct layouts layouts = {.usual = &layout};
    layout = *attr_cpu_layouts()->usual;
    layout.sample_type |= PERF_SAMPLE_PERIOD;
    layout.id_is_label = true;
    *reader = (struct ticker_reader){
        .stream.next = next_record,
        .ticker = ticker,
        .ring.layouts = &layouts,
        .ring.size_shift = TICKER_SIZE_SHIFT,
    };
    ring_init(&reader->ring);
}

void ticker_reader_deinit(struct ticker_reader *reader)
{
    ring_deinit(&reader->ring);
}
