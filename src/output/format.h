// output/format.h: the file formats. Each can be added to, so that it is valid after every
// checkpoint and all processes of a run can share it, and most can be read back to be merged.
#pragma once
#include "base/details.h"
#include "base/error.h"
#include "config/pattern.h"
#include "profile/calltree.h"
#include "record/record.h"

// What a profile is of. What is unknown is empty or 0.
struct about {
    char event[128];
    int64_t clock_ns; // the time that a count of 1 stands for
    uint64_t period;  // of an event that is no clock
    int64_t start_ns; // since the epoch
    int64_t duration_ns;
    char notes[4096]; // lines for a person
};

// One write to a file.
struct addition {
    const struct calltree *tree;
    const struct names *names;
    const struct about *about;
    const double *baseline;       // by node, for a comparison with another profile; else NULL
    double noise;                 // of that; see cli/diff.c
    const struct perf_data *data; // instead of the tree, for perf.data
};

// A profile that is being read. The reader adds to all of it.
struct stacks {
    struct calltree tree;
    struct names names;
    struct about about;
    struct name_style style;
};

// A file or a pipe, and the first bytes of it if those were read already.
struct input_stream {
    int fd;
    const char *start;
    size_t start_bytes;
};

struct format {
    // At the descriptor's position. Returns 0 or a negative errno.
    int (*write)(int fd, bool is_first, const struct addition *addition);
    // How each addition ends, so that an unfinished one can be cut off.
    struct bytes end_mark;
    // To the end, as far as it can. NULL for perf.data, which needs no merging.
    int (*read)(struct input_stream in, struct stacks *out, struct error *err);
    bool has_details;
};

extern const struct format FOLDED_FORMAT;
extern const struct format HTML_FORMAT;
extern const struct format PPROF_FORMAT;
extern const struct format PERF_DATA_FORMAT;

// By the name's ending.
const struct format *format_of_path(const char *path);
// By a file's first 16 bytes, for those that can be read.
const struct format *format_of_start(struct input_stream in);

void stacks_clear(struct stacks *stacks);
// Adds a line, if there is room.
void about_add_note(struct about *about, const char *text, size_t length);

// Output that is written out in blocks. All zero but for `fd` is ready for use.
struct out_buffer {
    int fd;
    int rc; // of the first write that failed
    ARRAY(char) bytes;
};

void out_put(struct out_buffer *out, const void *bytes, size_t size);
void out_put_count(struct out_buffer *out, uint64_t whole, uint64_t billionths);
// Call where the file may end: it writes if a block is full.
void out_may_flush(struct out_buffer *out);
// Writes the rest, and frees the buffer. Returns `rc`.
int out_finish(struct out_buffer *out);
