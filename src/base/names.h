// base/names.h: the frame names of a profile, each stored once and known by a small number.
// All zero is an empty set.
#pragma once
#include "base/alloc.h"
#include "base/table.h"

typedef uint32_t name_id; // never 0

struct name {
    const char *text; // NUL-terminated; does not move
    size_t length;
};

struct names {
    ARRAY(struct name) all;
    struct table by_hash;
};

// Adds text that is already fit to be a frame, such as one from a folded file.
name_id names_intern(struct names *names, const char *text, size_t length);
// Adds any text, changed as little as it takes to stay one printable frame.
name_id names_add(struct names *names, const char *format, ...) PRINTF_LIKE(2);
// The same for a frame of another tool's folded file, which is one frame already.
name_id names_add_frame(struct names *names, char *text, size_t length);
void names_clear(struct names *names);

static inline struct name names_get(const struct names *names, name_id id)
{
    return names->all.items[id - 1];
}
