// symbol/demangle.h: a symbol's name as its programmer would write it.
#pragma once
#include <stdbool.h>

// Demangles C++ and Rust, and drops the argument list, the hash, the symbol version and the
// compiler's marks on its copies of a function. The caller frees the result.
char *demangle(const char *symbol, bool is_local);
