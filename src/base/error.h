// base/error.h: the reason for a failure, in words for the user. The caller owns it.
#pragma once
#include "base/macros.h"

struct error {
    char text[768];
};

// Fills `err` and returns `code`, a negative errno.
int error_set(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3);
// The same for the current `errno`, whose description is appended.
int error_from_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2);
