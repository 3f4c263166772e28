#include "base/cursor.h"
#include "record/record.h"

#include <errno.h>

static const uint64_t SAMPLE_ID_FIELDS = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                         PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                                         PERF_SAMPLE_IDENTIFIER;

// The fields that a sample and a sample id have in the same order.
static void read_id(struct cursor *in, uint64_t fields, struct sample_id *at)
{
    if (fields & PERF_SAMPLE_TID) {
        at->pid = (pid_t)cursor_u32(in);
        at->tid = (pid_t)cursor_u32(in);
    }
    if (fields & PERF_SAMPLE_TIME)
        at->time_ns = (int64_t)cursor_u64(in);
    if (fields & PERF_SAMPLE_ADDR)
        cursor_u64(in);
    if (fields & PERF_SAMPLE_ID)
        at->id = cursor_u64(in);
    if (fields & PERF_SAMPLE_STREAM_ID)
        at->stream_id = cursor_u64(in);
    if (fields & PERF_SAMPLE_CPU)
        at->cpu = (uint32_t)cursor_u64(in);
}

// Reads the sample id at the end of a record, and leaves `in` with what comes before it.
static void cut_id(struct cursor *in, uint64_t fields, struct sample_id *at)
{
    fields &= SAMPLE_ID_FIELDS;
    size_t size = (size_t)__builtin_popcountll(fields) * sizeof(uint64_t);
    if (size > in->left) {
        in->overrun = true;
        return;
    }
    in->left -= size;
    struct cursor tail = cursor_over(in->at + in->left, size);
    read_id(&tail, fields, at);
    if (fields & PERF_SAMPLE_IDENTIFIER)
        at->id = cursor_u64(&tail);
}

static void read_stack(struct cursor *in, struct record_sample *sample)
{
    uint64_t reserved = cursor_u64(in);
    sample->stack = cursor_take(in, reserved, 1);
    sample->stack_bytes = reserved ? cursor_u64(in) : 0;
    in->overrun |= sample->stack_bytes > reserved;
}

static void read_sample(struct cursor *in, const struct record_layout *layout, struct record *out)
{
    uint64_t fields = layout->sample_type;
    struct record_sample *sample = &out->sample;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        out->at.id = cursor_u64(in);
    if (fields & PERF_SAMPLE_IP)
        cursor_u64(in);
    read_id(in, fields, &out->at);
    if (fields & PERF_SAMPLE_PERIOD)
        sample->period = cursor_u64(in);
    if (fields & PERF_SAMPLE_CALLCHAIN) {
        sample->chain_length = cursor_u64(in);
        sample->chain = cursor_take(in, sample->chain_length, sizeof(uint64_t));
    }
    if ((fields & PERF_SAMPLE_REGS_USER) && cursor_u64(in) != PERF_SAMPLE_REGS_ABI_NONE) {
        sample->register_mask = layout->register_mask;
        sample->registers = cursor_take(in, (uint64_t)__builtin_popcountll(layout->register_mask),
                                        sizeof(uint64_t));
    }
    if (fields & PERF_SAMPLE_STACK_USER)
        read_stack(in, sample);
}

static void read_mmap2(struct cursor *in, struct record_mmap *mmap)
{
    cursor_u64(in); // pid and tid
    mmap->start = cursor_u64(in);
    mmap->length = cursor_u64(in);
    mmap->file_offset = cursor_u64(in);
    cursor_u64(in); // device
    mmap->inode = cursor_u64(in);
    cursor_take(in, 2, sizeof(uint64_t)); // generation, protection and flags
    mmap->path = cursor_string(in);
}

static void read_body(struct cursor *in, struct record *out)
{
    switch (out->type) {
    case PERF_RECORD_MMAP2:
        read_mmap2(in, &out->mmap);
        break;
    case PERF_RECORD_COMM:
        out->task.pid = (pid_t)cursor_u32(in);
        out->task.tid = (pid_t)cursor_u32(in);
        out->task.name = cursor_string(in);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        out->task.pid = (pid_t)cursor_u32(in);
        cursor_u32(in); // the parent's pid
        out->task.tid = (pid_t)cursor_u32(in);
        out->task.parent_tid = (pid_t)cursor_u32(in);
        break;
    case PERF_RECORD_LOST:
        out->at.id = cursor_u64(in);
        out->lost = cursor_u64(in);
        break;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        out->at.time_ns = (int64_t)cursor_u64(in);
        out->at.id = cursor_u64(in);
        out->at.stream_id = cursor_u64(in);
        break;
    default:
        break;
    }
}

int record_decode(const struct record_layout *layout, const void *bytes, size_t size,
                  struct record *out)
{
    struct cursor in = cursor_over(bytes, size);
    struct perf_event_header header;
    cursor_read(&in, &header, sizeof(header));
    memset(out, 0, sizeof(*out));
    out->type = header.type;
    out->misc = header.misc;
    if (header.type == PERF_RECORD_SAMPLE) {
        read_sample(&in, layout, out);
    } else {
        cut_id(&in, layout->sample_type, &out->at);
        read_body(&in, out);
    }
    return in.overrun ? -EBADMSG : 0;
}
