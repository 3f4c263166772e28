// symbol/symtab.h: function names from ELF symbol tables. They point into the image.
#pragma once
#include "symbol/lookup.h"

// Gives each lookup the function that covers it, unless it has a better name already.
void symtab_match(const struct image *image, struct lookups lookups);

// The function that the PLT stub at `address` leads to, or NULL.
const char *symtab_plt_target(const struct image *image, uint64_t address);
