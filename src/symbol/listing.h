// symbol/listing.h: symbols that come as text: the kernel's, and those that a JIT compiler lists in
// /tmp/perf-PID.map. All zero is an empty listing.
#pragma once
#include "symbol/lookup.h"

struct listed_symbol {
    uint64_t start;
    uint32_t size;
    uint32_t name; // an offset into `text`
};

struct listing {
    ARRAY(struct listed_symbol) symbols;
    ARRAY(char) text;
    off_t read_to;
};

// Reads a file like /proc/kallsyms, which takes the kernel tens of milliseconds to write.
void listing_read_kernel(struct listing *listing, const char *path);

// The address of one of the running kernel's first symbols, such as _stext; 0 if that is hidden.
uint64_t listing_kernel_start(const char *symbol);

// Reads what was added to a JIT map since the last call. Anyone can write to /tmp, so the file must
// belong to this user or root, and it must have changed since `not_before_ns` to be this process's.
void listing_read_jit(struct listing *listing, const char *path, int64_t not_before_ns);

// Where symbols overlap, the later one wins: a compiler reuses its memory. The names are valid
// until the listing is next read.
void listing_match(const struct listing *listing, struct lookups lookups);

// For the kernel's listing, which is sorted: the symbol at `address`, or NULL.
const char *listing_find(const struct listing *listing, uint64_t address);

void listing_clear(struct listing *listing);
