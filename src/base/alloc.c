#include "base/alloc.h"

#include "base/guard.h"

#include <stdarg.h>

static void *must(void *memory)
{
    if (!memory)
        guard_abandon();
    return memory;
}

void *must_alloc(size_t count, size_t size)
{
    return must(calloc(MAX(count, 1), size));
}

void *must_reserve(size_t bytes)
{
    return must(malloc(MAX(bytes, 1)));
}

void *must_copy(const void *bytes, size_t size)
{
    return memcpy(must_reserve(size), bytes, size);
}

char *must_format(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return must(length < 0 ? NULL : text);
}

void *array_grow(void *items, size_t item_size, size_t wanted, size_t *capacity)
{
    size_t grown = MAX(wanted, MAX(*capacity * 2, 8));
    items = must(reallocarray(items, grown, item_size));
    *capacity = grown;
    return items;
}

static uint64_t key_of(const void *item)
{
    return *(const uint64_t *)item;
}

size_t sorted_rank(const void *items, size_t count, size_t item_size, uint64_t key)
{
    size_t low = 0;
    while (count) {
        size_t half = count / 2;
        bool below = key_of((const char *)items + (low + half) * item_size) < key;
        low += below ? count - half : 0;
        count = half;
    }
    return low;
}

int sorted_compare(const void *a, const void *b)
{
    return COMPARE(key_of(a), key_of(b));
}
