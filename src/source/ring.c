#include "source/ring.h"

size_t ring_used_bytes(const struct ring *ring)
{
    // Acquire: the records before the head are complete once the head is seen.
    return __atomic_load_n(ring->head, __ATOMIC_ACQUIRE) - *ring->tail;
}

static void release(struct ring *ring, size_t bytes)
{
    // Release: the writer may reuse the bytes as soon as it sees the tail.
    __atomic_store_n(ring->tail, *ring->tail + bytes, __ATOMIC_RELEASE);
}

static const void *contiguous(struct ring *ring, size_t offset, size_t size)
{
    size_t to_end = ring->data_bytes - offset;
    if (size <= to_end)
        return ring->data + offset;
    size_t capacity = 0;
    ring->unwrapped = array_grow(NULL, 1, size, &capacity);
    memcpy(mempcpy(ring->unwrapped, ring->data + offset, to_end), ring->data, size - to_end);
    return ring->unwrapped;
}

// Another CPU wrote the record, and an unwinder would wait for its cache lines one at a time.
static void prefetch_stack(const struct record *record)
{
    const size_t line_bytes = 64;
    size_t bytes =
        record->type == PERF_RECORD_SAMPLE ? MIN(record->sample.stack.count, 8 * KIB) : 0;
    for (size_t i = 0; i < bytes; i += line_bytes)
        __builtin_prefetch(record->sample.stack.items + i);
}

static bool next_record(struct stream *stream, bool consumed)
{
    struct ring *ring = (struct ring *)stream;
    for (;; consumed = true) {
        if (consumed)
            release(ring, ring->record_bytes);
        ring_deinit(ring);
        size_t used = ring_used_bytes(ring);
        if (!used)
            return false;

        size_t offset = *ring->tail & (ring->data_bytes - 1);
        const struct perf_event_header *header = (const void *)(ring->data + offset);
        size_t size = (size_t)header->size << ring->size_shift;
        // Nothing behind a broken header can be trusted.
        bool whole = size >= sizeof(*header) && size <= used;
        ring->record_bytes = whole ? size : used;
        if (whole && record_decode(ring->layouts, contiguous(ring, offset, size), size,
                                   &stream->record) == 0) {
            prefetch_stack(&stream->record);
            return true;
        }
    }
}

void ring_init(struct ring *ring)
{
    ring->stream.next = next_record;
}

void ring_deinit(struct ring *ring)
{
    free(ring->unwrapped);
    ring->unwrapped = NULL;
}
