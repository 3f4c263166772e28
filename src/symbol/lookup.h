// symbol/lookup.h: a batch of addresses of one module that want names.
//
// Symbol tables are not sorted, and most are asked for a few hundred addresses. So the addresses
// are sorted instead, and one pass over a table offers each symbol to those that it covers.
#pragma once
#include "process/module.h"

struct symbol {
    const char *name; // NULL if none was found
    uint64_t start;
    bool is_local;
};

struct lookup {
    uint64_t address;
    uint64_t function_start;
    site_id site;
    struct symbol symbol;
};

// Sorted by address.
struct lookups {
    struct lookup *items;
    size_t count;
};
