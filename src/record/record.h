// record/record.h: perf records, decoded. Every source yields them in the kernel's format.
// A decoded record points into the bytes that it came from.
#pragma once
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

// The parts of an event's attributes that shape its records.
struct record_layout {
    uint64_t sample_type;
    uint64_t register_mask;
};

// Who and when: part of a sample, and the tail of every other record.
struct sample_id {
    pid_t pid;
    pid_t tid;
    int64_t time_ns;
    uint64_t id;
    uint64_t stream_id;
    uint32_t cpu;
};

struct record_sample {
    uint64_t period;       // 0 if the event does not record it
    const uint64_t *chain; // the kernel's call chain, innermost first, with PERF_CONTEXT_ markers
    size_t chain_length;
    const uint64_t *registers; // one for each bit of `register_mask`; NULL if there are none
    uint64_t register_mask;
    const uint8_t *stack; // a copy of the user stack, from the stack pointer up
    size_t stack_bytes;
};

struct record_mmap {
    uint64_t start;
    uint64_t length;
    uint64_t file_offset;
    uint64_t inode;
    const char *path;
};

// For COMM, FORK and EXIT: the thread that the record is about, not the one that caused it.
struct record_task {
    pid_t pid;
    pid_t tid;
    pid_t parent_tid;
    const char *name;
};

struct record {
    uint32_t type; // PERF_RECORD_
    uint16_t misc;
    struct sample_id at;
    union {
        struct record_sample sample;
        struct record_mmap mmap;
        struct record_task task;
        uint64_t lost;
    };
};

// `bytes` is a whole record, aligned to 8 bytes. Types that we have no use for keep only their type
// and sample id. Returns 0, or -EBADMSG if the fields do not fit.
int record_decode(const struct record_layout *layout, const void *bytes, size_t size,
                  struct record *out);

typedef void record_handler(void *context, const struct record *record);

// One callback for each type of record. A null one skips its type.
struct record_sink {
    void *context;
    record_handler *on[PERF_RECORD_MAX];
};

static inline void record_dispatch(const struct record_sink *sink, const struct record *record)
{
    if (record->type < PERF_RECORD_MAX && sink->on[record->type])
        sink->on[record->type](sink->context, record);
}
