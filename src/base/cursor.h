// base/cursor.h: checked reading of bytes. A read past the end gives zeros and sets `overrun`, so a
// parser can read all of its fields and check once.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at;
    size_t left;
    bool overrun;
    bool swaps;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.at = bytes, .left = size};
}

// If `swaps`, the numbers are in the other byte order, and each is turned in place as it is read.
static inline struct cursor cursor_swapping(void *bytes, size_t size, bool swaps)
{
    return (struct cursor){.at = bytes, .left = size, .swaps = swaps};
}

// Skips `count` items and returns the first, or NULL.
static inline const void *cursor_take(struct cursor *cursor, uint64_t count, size_t item_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size) || size > cursor->left) {
        cursor->left = 0;
        cursor->overrun = true;
        return NULL;
    }
    const void *first = cursor->at;
    cursor->at += size;
    cursor->left -= size;
    return first;
}

static inline void cursor_read(struct cursor *cursor, void *out, size_t size)
{
    const void *bytes = cursor_take(cursor, 1, size);
    if (bytes)
        memcpy(out, bytes, size);
    else
        memset(out, 0, size);
}

// An unsigned number of up to 8 bytes. Both CPU families are little-endian.
static inline uint64_t cursor_number(struct cursor *cursor, size_t size)
{
    uint8_t *bytes = (uint8_t *)cursor_take(cursor, 1, size);
    uint64_t value = 0;
    if (!bytes)
        return 0;
    if (size == sizeof(value))
        memcpy(&value, bytes, sizeof(value));
    else
        memcpy(&value, bytes, size);
    if (cursor->swaps) {
        value = __builtin_bswap64(value) >> 8 * (sizeof(value) - size);
        memcpy(bytes, &value, size);
    }
    return value;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_number(cursor, sizeof(uint32_t));
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_number(cursor, sizeof(uint64_t));
}

// Seven bits to a byte, lowest first: protobuf's varint and DWARF's LEB128.
static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cursor_number(cursor, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

// A string that ends within the bytes; "" otherwise.
static inline const char *cursor_string(struct cursor *cursor)
{
    const char *text = cursor_take(cursor, strnlen((const char *)cursor->at, cursor->left) + 1, 1);
    return text ? text : "";
}
