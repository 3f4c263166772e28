// base/macros.h: the few general macros, scope guards among them.
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define STRINGIFY(macro) __STRING(macro)
#define UNUSED __attribute__((unused))
#define EXPORT __attribute__((visibility("default")))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

// Negative, zero or positive, for qsort().
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define AUTO_FREE __attribute__((cleanup(cleanup_free)))
#define AUTO_CLOSE __attribute__((cleanup(close_fd)))
#define AUTO_FCLOSE __attribute__((cleanup(cleanup_fclose)))

static inline void cleanup_free(void *pointer)
{
    free(*(void **)pointer);
}

static inline void cleanup_fclose(FILE **file)
{
    if (*file)
        fclose(*file);
}

// Closes *fd unless it is negative, and leaves it -1.
static inline void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

// Takes a descriptor out of its scope guard.
static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
