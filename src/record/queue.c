#include "record/queue.h"

#define MAX_WAITING_BYTES (128 * MIB)

static int compare(const void *a, const void *b)
{
    const struct queued *x = a;
    const struct queued *y = b;
    return x->time_ns != y->time_ns ? COMPARE(x->time_ns, y->time_ns) : COMPARE(x->order, y->order);
}

static void flush(struct queue *queue, int64_t horizon_ns, size_t keep_bytes)
{
    ARRAY_SORT(queue->waiting, compare);
    size_t done = 0;
    ARRAY_EACH (record, queue->waiting) {
        if (record->time_ns > horizon_ns && queue->waiting_bytes <= keep_bytes)
            break;
        queue->deliver(queue->context, record->bytes, record->size);
        queue->waiting_bytes -= record->size;
        free(record->bytes);
        done++;
    }
    queue->waiting.count -= done;
    if (done)
        memmove(queue->waiting.items, queue->waiting.items + done,
                queue->waiting.count * sizeof(struct queued));
}

void queue_push(struct queue *queue, int64_t time_ns, const void *bytes, size_t size)
{
    ARRAY_PUSH(queue->waiting,
               (struct queued){time_ns, queue->pushed++, must_copy(bytes, size), size});
    queue->waiting_bytes += size;
    queue->newest_ns = MAX(queue->newest_ns, time_ns);
    if (queue->waiting_bytes > MAX_WAITING_BYTES)
        flush(queue, INT64_MIN, MAX_WAITING_BYTES / 2);
}

void queue_end_round(struct queue *queue)
{
    flush(queue, queue->horizon_ns, SIZE_MAX);
    queue->horizon_ns = queue->newest_ns;
}

void queue_finish(struct queue *queue)
{
    flush(queue, INT64_MAX, 0);
    ARRAY_FREE(queue->waiting);
}
