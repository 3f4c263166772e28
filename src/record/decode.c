// One walk over the tables of record/fields.c decodes a record, shows its fields or swaps them.
#include "base/cursor.h"
#include "base/macros.h"
#include "record/fields.h"

#include <errno.h>

#define WORD sizeof(uint64_t)
#define BRANCH_WORDS 3
#define BRANCH_COUNTERS (1U << 19) // PERF_SAMPLE_BRANCH_COUNTERS, from Linux 6.8

struct walk {
    struct cursor in;
    struct record *out;
    field_visitor *visit;
    void *context;
};

struct record_layout record_layout_of(const struct perf_event_attr *attr, unsigned feed)
{
    return (struct record_layout){
        .sample_type = attr->sample_type,
        .read_format = attr->read_format,
        .branch_sample_type = attr->branch_sample_type,
        .register_mask = attr->sample_regs_user,
        .interrupt_register_mask = attr->sample_regs_intr,
        .has_sample_id = attr->sample_id_all,
        .feed = feed,
    };
}

static size_t bits(uint64_t mask)
{
    return (size_t)__builtin_popcountll(mask);
}

static struct field_value take_words(struct cursor *in, uint64_t count, size_t words_each)
{
    const void *first = in->at;
    struct cursor words = *in;
    size_t total = cursor_take(in, count, words_each * WORD) ? count * words_each : 0;
    for (size_t i = 0; in->swaps && i < total; i++)
        cursor_u64(&words);
    return (struct field_value){.kind = VALUE_WORDS, .number = total, .data = first};
}

static struct field_value take_bytes(struct cursor *in, uint64_t count)
{
    const void *first = cursor_take(in, count, 1);
    return (struct field_value){.kind = VALUE_BYTES, .number = first ? count : 0, .data = first};
}

// For a field whose first word says how many follow. That word stays part of it.
static struct field_value take_counted(struct cursor *in, size_t fixed_words, size_t words_each)
{
    const uint8_t *first = in->at;
    uint64_t count = cursor_u64(in);
    take_words(in, fixed_words, 1);
    take_words(in, count, words_each);
    return (struct field_value){
        .kind = VALUE_WORDS, .number = (size_t)(in->at - first) / WORD, .data = first};
}

static struct field_value take_counts(struct cursor *in, uint64_t format)
{
    const uint64_t lost = 1U << 4; // PERF_FORMAT_LOST, from Linux 6.0
    size_t times = bits(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    size_t each = 1 + bits(format & (PERF_FORMAT_ID | lost));
    return format & PERF_FORMAT_GROUP ? take_counted(in, times, each)
                                      : take_words(in, times + each, 1);
}

static struct field_value take_user_registers(struct walk *walk)
{
    struct record_sample *sample = &walk->out->sample;
    uint64_t abi = cursor_u64(&walk->in);
    sample->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
    sample->register_mask = abi ? walk->out->layout->register_mask : 0;
    return take_words(&walk->in, bits(sample->register_mask), 1);
}

static struct field_value take_stack(struct cursor *in)
{
    struct field_value value = take_bytes(in, cursor_u64(in));
    uint64_t copied = value.number ? cursor_u64(in) : 0;
    in->overrun |= copied > value.number;
    value.number = MIN(copied, value.number);
    return value;
}

// A BUILD_ID record has its length behind it, if a flag says so. An MMAP2 record has given it.
static struct field_value take_build_id(struct walk *walk, size_t trailing_bytes)
{
    const unsigned has_size = 1U << 15; // PERF_RECORD_MISC_BUILD_ID_SIZE
    struct build_id *id = &walk->out->mmap.build_id;
    cursor_read(&walk->in, id->bytes, sizeof(id->bytes));
    const uint8_t *trailer = cursor_take(&walk->in, trailing_bytes, 1);
    if (trailing_bytes)
        id->size = trailer && (walk->out->misc & has_size) ? *trailer : sizeof(id->bytes);
    id->size = MIN(id->size, sizeof(id->bytes));
    return (struct field_value){.kind = VALUE_BYTES, .number = id->size, .data = id->bytes};
}

static struct field_value take(struct walk *walk, const struct field *field)
{
    struct cursor *in = &walk->in;
    const struct record_layout *layout = walk->out->layout;
    switch (field->kind) {
    case FIELD_BYTES:
        return take_bytes(in, field->size ? field->size : in->left);
    case FIELD_TEXT:
        return (struct field_value){.kind = VALUE_TEXT, .data = cursor_string(in)};
    case FIELD_WORDS:
        return take_words(in, in->left / WORD, 1);
    case FIELD_LIST:
        return take_words(in, cursor_u64(in), field->size);
    case FIELD_BLOB:
        return take_bytes(in, cursor_number(in, field->size));
    case FIELD_COUNTS:
        return take_counts(in, layout->read_format);
    case FIELD_BRANCHES:
        return take_counted(in, bits(layout->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX),
                            BRANCH_WORDS + bits(layout->branch_sample_type & BRANCH_COUNTERS));
    case FIELD_USER_REGISTERS:
        return take_user_registers(walk);
    case FIELD_INTERRUPT_REGISTERS:
        return take_words(in, cursor_u64(in) ? bits(layout->interrupt_register_mask) : 0, 1);
    case FIELD_STACK:
        return take_stack(in);
    case FIELD_BUILD_ID:
        return take_build_id(walk, field->size);
    default:
        return (struct field_value){.kind = field->kind == FIELD_HEX      ? VALUE_HEX
                                            : field->kind == FIELD_SIGNED ? VALUE_SIGNED
                                                                          : VALUE_DECIMAL,
                                    .number = cursor_number(in, field->size)};
    }
}

// Both CPU families are little-endian, so a narrow number may be kept in a wider member.
static void keep(void *to, const struct field *field, const struct field_value *value)
{
    if (value->kind == VALUE_TEXT)
        *(const char **)to = value->data;
    else if (value->kind == VALUE_WORDS)
        *(struct words *)to = (struct words){value->data, value->number};
    else if (value->kind == VALUE_BYTES)
        *(struct bytes *)to = (struct bytes){value->data, value->number};
    else
        memcpy(to, &value->number, field->size);
}

static void walk_field(struct walk *walk, const struct field *field)
{
    struct field_value value = take(walk, field);
    value.name = field->name;
    if (field->to)
        keep((char *)walk->out + field->to, field, &value);
    if (walk->visit && field->name && !walk->in.overrun)
        walk->visit(walk->context, &value);
}

static void walk_fields(struct walk *walk, const struct field *field)
{
    for (uint64_t present = walk->out->layout->sample_type; field->kind != FIELD_END; field++) {
        if (field->kind == FIELD_IDENTITY) {
            bool has_id = walk->out->misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
            for (const struct field *part = IDENTITY_FIELDS[has_id]; part->kind != FIELD_END;
                 part++)
                walk_field(walk, part);
        } else if (!field->when || (field->when & present)) {
            walk_field(walk, field);
        }
    }
}

static size_t sample_id_words(const struct record_layout *layout)
{
    const uint64_t fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                            PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    return layout->has_sample_id ? bits(layout->sample_type & fields) : 0;
}

// The event's id has to be found before the fields around it can be read.
static const struct record_layout *find_layout(const struct layouts *layouts, uint32_t type,
                                               const struct cursor *body)
{
    static const struct record_layout none;
    const struct record_layout *usual = layouts->usual ? layouts->usual : &none;
    uint64_t fields = usual->sample_type;
    bool is_fixed = fields & PERF_SAMPLE_IDENTIFIER;
    if (!layouts->by_id.count || type >= RECORD_ATTR || !(is_fixed || (fields & PERF_SAMPLE_ID)) ||
        (type != PERF_RECORD_SAMPLE && !usual->has_sample_id))
        return usual;

    const uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    const uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    size_t words = body->left / WORD;
    size_t index = type == PERF_RECORD_SAMPLE ? bits(is_fixed ? 0 : fields & before)
                                              : words - 1 - bits(is_fixed ? 0 : fields & after);
    uint64_t id = 0;
    if (index < words)
        memcpy(&id, body->at + index * WORD, WORD);
    uint64_t found = table_get(&layouts->by_id, body->swaps ? __builtin_bswap64(id) : id);
    return found ? (const struct record_layout *)found : usual;
}

static int walk_record(const struct layouts *layouts, struct walk *walk)
{
    struct record *out = walk->out;
    memset(out, 0, sizeof(*out));
    out->type = cursor_u32(&walk->in);
    out->misc = (uint16_t)cursor_number(&walk->in, sizeof(out->misc));
    cursor_number(&walk->in, sizeof(uint16_t)); // the size
    out->layout = find_layout(layouts, out->type, &walk->in);
    if (record_type_name(out->type))
        walk_fields(walk, RECORD_TYPE_TABLE[out->type].fields);

    // Old versions of perf leave the sample id off the records that they make up.
    size_t id_bytes = sample_id_words(out->layout) * WORD;
    if (out->type != PERF_RECORD_SAMPLE && out->type < RECORD_ATTR && id_bytes &&
        id_bytes <= walk->in.left) {
        cursor_take(&walk->in, walk->in.left - id_bytes, 1);
        walk_fields(walk, SAMPLE_ID_FIELDS);
    }
    return walk->in.overrun ? -EBADMSG : 0;
}

int record_decode(const struct layouts *layouts, const void *bytes, size_t size, struct record *out)
{
    return walk_record(layouts, &(struct walk){.in = cursor_over(bytes, size), .out = out});
}

int record_visit(const struct layouts *layouts, const void *bytes, size_t size,
                 field_visitor *visit, void *context)
{
    struct record record;
    return walk_record(layouts, &(struct walk){cursor_over(bytes, size), &record, visit, context});
}

void record_swap(const struct layouts *layouts, void *bytes, size_t size)
{
    struct record record;
    walk_record(layouts, &(struct walk){.in = cursor_swapping(bytes, size, true), .out = &record});
}
