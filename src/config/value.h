// config/value.h: values as people type them, in any letter case and any locale.
#pragma once
#include <stdbool.h>
#include <stddef.h>

struct unit {
    const char *name;
    double factor;
};

// 1, on, true or yes, and their opposites.
bool value_flag(const char *text, bool *out);

// A decimal number and one of `units`, a list that ends with a null name.
bool value_number(const char *text, const struct unit *units, double *out);
