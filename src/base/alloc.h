// base/alloc.h: allocation and growing arrays. When memory runs out these abandon the current
// guard (base/guard.h), so callers allocate first and change their state afterwards.
#pragma once
#include "base/macros.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

// Zeroed.
void *must_alloc(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
// Not zeroed, so that its pages cost nothing until they are used.
void *must_reserve(size_t bytes) __attribute__((returns_nonnull, malloc));
void *must_copy(const void *bytes, size_t size) __attribute__((returns_nonnull, malloc));
char *must_format(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

#define NEW(type) ((type *)must_alloc(1, sizeof(type)))

// All zero is an empty array. Growth moves the items.
#define ARRAY(type)      \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

#define ARRAY_RESERVE(array, wanted)       \
    ((void)((wanted) > (array).capacity && \
            ((array).items =               \
                 array_grow((array).items, sizeof(*(array).items), wanted, &(array).capacity))))

#define ARRAY_PUSH(array, ...)                                                              \
    (ARRAY_RESERVE(array, (array).count + 1), (array).items[(array).count] = (__VA_ARGS__), \
     (void)(array).count++)

#define ARRAY_EACH(item, array)                              \
    for (__typeof__ (&*(array).items)(item) = (array).items; \
         (array).count && (item) < (array).items + (array).count; (item)++)

#define ARRAY_SORT(array, compare) \
    ((array).count ? qsort((array).items, (array).count, sizeof(*(array).items), compare) : (void)0)

#define ARRAY_FREE(array) (free((array).items), (void)memset(&(array), 0, sizeof(array)))

void *array_grow(void *items, size_t item_size, size_t wanted, size_t *capacity)
    __attribute__((returns_nonnull));

// In items that begin with a uint64_t and are sorted by it: how many have a key below `key`.
size_t sorted_rank(const void *items, size_t count, size_t item_size, uint64_t key);
// Orders such items, for qsort().
int sorted_compare(const void *a, const void *b);

#define ARRAY_RANK(array, key) \
    sorted_rank((array).items, (array).count, sizeof(*(array).items), key)
