// source/perf_file.h: reads a perf.data file record by record: in file or pipe form, in either byte
// order, compressed or not. Only the command links this.
#pragma once
#include "base/alloc.h"
#include "base/cursor.h"
#include "base/error.h"
#include "record/record.h"

struct feature {
    uint64_t id;
    size_t size;
    char *text; // what it says, for the kinds that we read; else NULL
};

struct file_event {
    struct perf_event_attr attr;
    struct record_layout layout; // whose feed is the event's index
    char *name;
};

struct known_build {
    char *path;
    struct build_id id;
};

// A run of bytes that records are cut from.
struct input {
    ARRAY(uint8_t) bytes;
    size_t used;
};

struct perf_file {
    int fd;
    bool is_pipe;
    bool is_swapped;
    uint64_t offset;        // of the next record
    uint64_t record_offset; // of the latest, or of the block that held it
    uint64_t data_end;      // UINT64_MAX if unknown
    struct error flaw;      // what is wrong beyond the records, to be said after the last

    // A pipe adds to these as it is read.
    ARRAY(struct file_event *) events;
    struct layouts layouts;
    ARRAY(struct feature) features;
    ARRAY(struct known_build) builds;

    struct input plain;
    struct input unpacked;
    struct ZSTD_DCtx_s *zstd;
    ARRAY(uint8_t) packed;
    size_t packed_used;
    bool may_unpack_more;
    bool has_bad_block;
    uint64_t current[8192]; // the largest record
};

// Whether a file that starts with these 8 bytes is one.
bool perf_file_has_magic(const void *start);
// By its first 16 bytes.
bool perf_file_is_pipe_form(struct bytes start);

// `start` is what was read from `fd` already; a file in file form must be seekable. The descriptor
// stays the caller's, who closes *out even after a failure.
int perf_file_open(int fd, struct bytes start, struct perf_file **out, struct error *err);
void perf_file_close(struct perf_file *file);

// The next record in file order, in our byte order, valid until the next call. Returns 1, 0 at the
// end, or a negative errno with the offset of the damage.
int perf_file_next(struct perf_file *file, struct record *out, struct bytes *raw,
                   struct error *err);

// The text of a feature, or NULL.
const char *perf_file_feature(const struct perf_file *file, enum feature_id id);
