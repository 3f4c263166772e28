#include "record/order.h"

static bool is_earlier(const struct stream *a, const struct stream *b)
{
    return a->record.at.time_ns < b->record.at.time_ns;
}

void order_add(struct order *order, struct stream *stream)
{
    if (!stream->next(stream, false))
        return;
    ARRAY_PUSH(order->heap, stream);
    struct stream **heap = order->heap.items;
    size_t index = order->heap.count - 1;
    for (; index && is_earlier(stream, heap[(index - 1) / 2]); index = (index - 1) / 2)
        heap[index] = heap[(index - 1) / 2];
    heap[index] = stream;
}

static void replace_first(struct order *order, struct stream *stream)
{
    struct stream **heap = order->heap.items;
    size_t index = 0;
    for (size_t child; (child = 2 * index + 1) < order->heap.count; index = child) {
        child += child + 1 < order->heap.count && is_earlier(heap[child + 1], heap[child]);
        if (!is_earlier(heap[child], stream))
            break;
        heap[index] = heap[child];
    }
    heap[index] = stream;
}

void order_flush(struct order *order, int64_t horizon_ns, order_receiver *receive, void *context)
{
    while (order->heap.count && order->heap.items[0]->record.at.time_ns <= horizon_ns) {
        struct stream *first = order->heap.items[0];
        receive(context, first);
        replace_first(order,
                      first->next(first, true) ? first : order->heap.items[--order->heap.count]);
    }
    order->heap.count = 0;
}

void order_clear(struct order *order)
{
    ARRAY_FREE(order->heap);
}
