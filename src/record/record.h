// record/record.h: perf records, decoded. Every source yields them in the kernel's format.
// A decoded record points into the bytes that it came from.
#pragma once
#include "base/table.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <sys/types.h>

// The records that the perf tool adds to its files.
enum {
    RECORD_ATTR = 64,
    RECORD_EVENT_TYPE,
    RECORD_TRACING_DATA,
    RECORD_BUILD_ID,
    RECORD_FINISHED_ROUND,
    RECORD_ID_INDEX,
    RECORD_AUXTRACE_INFO,
    RECORD_AUXTRACE,
    RECORD_AUXTRACE_ERROR,
    RECORD_THREAD_MAP,
    RECORD_CPU_MAP,
    RECORD_STAT_CONFIG,
    RECORD_STAT,
    RECORD_STAT_ROUND,
    RECORD_EVENT_UPDATE,
    RECORD_TIME_CONV,
    RECORD_FEATURE,
    RECORD_COMPRESSED,
    RECORD_FINISHED_INIT,
    RECORD_COMPRESSED2,
    RECORD_TYPES,
};

// The kinds of FEATURE record that we read or write.
enum feature_id {
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME,
    FEATURE_OSRELEASE,
    FEATURE_VERSION,
    FEATURE_ARCH,
    FEATURE_NRCPUS,
    FEATURE_CPUDESC,
    FEATURE_CPUID,
    FEATURE_TOTAL_MEM,
    FEATURE_CMDLINE,
    FEATURE_EVENT_DESC,
};

// The kind of EVENT_UPDATE record that names an event.
#define UPDATE_NAME 2

// The parts of an event's attributes that shape its records.
struct record_layout {
    uint64_t sample_type;
    uint64_t read_format;
    uint64_t branch_sample_type;
    uint64_t register_mask;
    uint64_t interrupt_register_mask;
    bool has_sample_id;
    bool id_is_label; // in the samples of our timers
    unsigned feed;    // where its owner sends its samples
};

struct record_layout record_layout_of(const struct perf_event_attr *attr, unsigned feed);

// The layouts of the events that share a ring or a file. Both are borrowed.
struct layouts {
    const struct record_layout *usual; // it also says where a record's id is; NULL if none is known
    struct table by_id;
};

struct words {
    const uint64_t *items;
    size_t count;
};

struct bytes {
    const uint8_t *items;
    size_t count;
};

// Who and when: part of a sample, and the tail of every other record from the kernel.
struct sample_id {
    pid_t pid;
    pid_t tid;
    int64_t time_ns;
    uint64_t id;
    uint64_t stream_id;
    uint32_t cpu;
};

// What an event does not record is zero.
struct record_sample {
    uint64_t ip;
    uint64_t data_address;
    uint64_t period;
    struct words chain;     // innermost first, with PERF_CONTEXT_ markers
    struct words branches;  // as the kernel wrote them, from their count on
    struct words registers; // one for each bit of `register_mask`
    uint64_t register_mask;
    bool is_32_bit;
    struct bytes stack; // a copy of the user stack, from the stack pointer up
    struct words interrupt_registers;
};

struct build_id {
    uint8_t bytes[20];
    uint8_t size; // 0 if it is unknown
};

struct record_mmap {
    uint64_t start;
    uint64_t length;
    uint64_t file_offset;
    uint64_t inode; // 0 if there is none, or none was recorded
    const char *path;
    pid_t pid;
    struct build_id build_id;
};

// For COMM, FORK, EXIT and READ: the thread that the record is about, not the one that caused it.
struct record_task {
    pid_t pid;
    pid_t tid;
    pid_t parent_pid;
    pid_t parent_tid;
    const char *name;
    struct words counts; // in the event's read format
};

// For perf's own records.
struct record_note {
    uint64_t kind;
    uint64_t id;
    uint64_t payload_bytes; // that follow the record
    const char *text;
    struct bytes rest;
};

struct record {
    uint32_t type;
    uint16_t misc;
    const struct record_layout *layout;
    struct sample_id at;
    union {
        struct record_sample sample;
        struct record_mmap mmap; // also for BUILD_ID
        struct record_task task;
        struct record_note note;
        uint64_t lost;
    };
};

// `bytes` is a whole record, aligned to 8 bytes. A type that we do not know keeps only its header.
// Returns 0, or -EBADMSG if the fields do not fit.
int record_decode(const struct layouts *layouts, const void *bytes, size_t size,
                  struct record *out);

// Turns a record of the other byte order into ours, in place, as far as its fields are known.
void record_swap(const struct layouts *layouts, void *bytes, size_t size);

// One field, for printing.
struct field_value {
    const char *name;
    enum {
        VALUE_DECIMAL,
        VALUE_SIGNED,
        VALUE_HEX,
        VALUE_TEXT,
        VALUE_WORDS,
        VALUE_BYTES
    } kind;
    uint64_t number; // or the number of words or bytes
    const void *data;
};

typedef void field_visitor(void *context, const struct field_value *value);

// Shows each field of a record in turn.
int record_visit(const struct layouts *layouts, const void *bytes, size_t size,
                 field_visitor *visit, void *context);

// As perf names it, or NULL.
const char *record_type_name(uint32_t type);

typedef void record_handler(void *context, const struct record *record);

// One callback for each type of record. A null one skips its type.
struct record_sink {
    void *context;
    record_handler *on[RECORD_TYPES];
};

static inline void record_dispatch(const struct record_sink *sink, const struct record *record)
{
    if (record->type < RECORD_TYPES && sink->on[record->type])
        sink->on[record->type](sink->context, record);
}
