// support/profile.h: reads a folded file strictly, with none of the product's code.
#pragma once
#include "test.h"

struct folded_line {
    const char *stack;
    double count;
};

struct profile {
    const struct folded_line *items;
    size_t count;
    double total;
    bool is_finished; // sorted, with each stack once

    // Of the command that made it, where that is known.
    double cpu_ms;
    const char *out;
    const char *err;
};

// Any line that is not "frames count" fails the test.
struct profile profile_load(const char *path);
struct profile profile_parse(const char *text);

// The samples whose stack has these whole frames in a row. `*` matches anything, `;` too, and the
// frames `^` and `$` stand before the first and after the last.
double profile_count(const struct profile *profile, const char *frames);
double profile_percent(const struct profile *profile, const char *frames);
// The share of the stacks, gaps aside, that are not truncated.
double profile_percent_whole(const struct profile *profile);

// For a pattern: libc's frame for a system call, after a semicolon. On Arm, glibc 2.41 jumps from
// that function to its helpers, so there is no such frame.
#if defined(__aarch64__) && __GLIBC_PREREQ(2, 41)
#define THEN_LIBC(call) ""
#else
#define THEN_LIBC(call) ";" call
#endif
