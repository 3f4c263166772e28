// symbol/symtab.h: function names from ELF symbol tables. They point into the image.
#pragma once
#include "symbol/lookup.h"

// Gives each lookup the function that covers it, unless it has a better name already.
void symtab_match(const struct image *image, struct lookups lookups);

// Finds a function or variable by its name, mangled or not.
bool symtab_find(const struct image *image, const char *name, GElf_Sym *out);

// The function that the PLT stub at `address` leads to, or NULL.
const char *symtab_plt_target(const struct image *image, uint64_t address);
