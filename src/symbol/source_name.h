// symbol/source_name.h: the full name of a function in DWARF, as its symbol would demangle.
#pragma once
#include "base/table.h"

#include <elfutils/libdw.h>

// All zero is an empty cache.
struct source_names {
    struct table by_declaration;
};

// For a function or an inlined call. The name belongs to `names`; NULL if there is none.
const char *source_name(struct source_names *names, Dwarf_Die *function);

void source_names_clear(struct source_names *names);
