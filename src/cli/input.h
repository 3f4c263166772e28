// cli/input.h: reads profiles in any format that we know, and writes one. All of it complains on
// failure.
#pragma once
#include "config/config.h"
#include "output/format.h"

struct input_options {
    struct config config;
    const char *event; // of a perf.data file; NULL for the first that has samples
};

// From the environment. `output` is where the profile will go, or NULL.
bool input_options_init(struct input_options *options, const char *output);

// Adds the files to `out`. False if anything was unreadable; the rest is still there.
bool input_read(char *const *paths, size_t count, const struct input_options *options,
                struct stacks *out);

// In the format of the path's ending. "-" is folded stacks on stdout. As in a run, an earlier file
// of that name stays until the new one is whole.
bool output_write(const char *path, const struct addition *addition);
