#include "base/cursor.h"
#include "base/pace.h"
#include "output/pprof.h"

#include <errno.h>
#include <inttypes.h>
#include <zlib.h>

#define BLOCK_BYTES (64 * KIB)
#define MAX_UNPACKED_BYTES (1024 * MIB)
#define MAX_FIELD 10

struct field {
    unsigned number;
    uint64_t value;
    struct cursor bytes; // empty for a number
    bool is_bytes;
};

struct reader {
    struct stacks *out;
    ARRAY(char *) strings;
    // By id: where each message is in `items`, from 1.
    struct table mappings, functions, locations;
    struct table frames_of; // by location: where its names are in `frames`, from 1
    ARRAY(name_id) frames;  // each location's, innermost first, then a 0
    ARRAY(name_id) stack;
    ARRAY(struct cursor) items;
    bool is_damaged;
};

static bool next_field(struct reader *reader, struct cursor *in, struct field *out)
{
    pace(1);
    if (!in->left)
        return false;
    uint64_t key = cursor_varint(in);
    unsigned wire = key & 7;
    *out = (struct field){.number = (unsigned)(key >> 3), .is_bytes = wire == WIRE_BYTES};
    out->value = wire == WIRE_8_BYTES   ? cursor_u64(in)
                 : wire == WIRE_4_BYTES ? cursor_u32(in)
                                        : cursor_varint(in);
    const void *bytes = out->is_bytes ? cursor_take(in, out->value, 1) : NULL;
    out->bytes = cursor_over(bytes, bytes ? out->value : 0);
    reader->is_damaged |= in->overrun;
    return !in->overrun;
}

// The plain numbers of a message, by field.
struct numbers {
    uint64_t of[MAX_FIELD + 1];
};

static struct numbers numbers_in(struct reader *reader, struct cursor in)
{
    struct numbers numbers = {{0}};
    for (struct field field; next_field(reader, &in, &field);) {
        if (field.number <= MAX_FIELD && !field.is_bytes)
            numbers.of[field.number] = field.value;
    }
    return numbers;
}

static const char *string(struct reader *reader, uint64_t index)
{
    reader->is_damaged |= index >= reader->strings.count;
    return index < reader->strings.count ? reader->strings.items[index] : "";
}

static struct cursor item(const struct reader *reader, const struct table *kind, uint64_t id)
{
    uint64_t number = table_get(kind, id);
    return number ? reader->items.items[number - 1] : (struct cursor){0};
}

static size_t name_location(struct reader *reader, uint64_t id)
{
    struct cursor location = item(reader, &reader->locations, id);
    struct numbers place = numbers_in(reader, location);
    struct numbers mapping =
        numbers_in(reader, item(reader, &reader->mappings, place.of[LOCATION_MAPPING]));
    struct details details = {.module = string(reader, mapping.of[MAPPING_FILE]),
                              .build_id = string(reader, mapping.of[MAPPING_BUILD_ID])};
    size_t first = reader->frames.count;
    for (struct field field; next_field(reader, &location, &field);) {
        if (field.number != LOCATION_LINE)
            continue;
        // All but the last line are inlined.
        details.role = ROLE_INLINED;
        if (details.name)
            ARRAY_PUSH(reader->frames,
                       names_add_described(&reader->out->names, &details, reader->out->style));
        struct numbers line = numbers_in(reader, field.bytes);
        struct numbers function =
            numbers_in(reader, item(reader, &reader->functions, line.of[LINE_FUNCTION]));
        details.name = string(reader, function.of[FUNCTION_NAME]);
        details.file = string(reader, function.of[FUNCTION_FILE]);
        details.line = (unsigned)line.of[LINE_NUMBER];
    }
    AUTO_FREE char *address = must_format("%s+0x%" PRIx64, basename(details.module),
                                          place.of[LOCATION_ADDRESS] - mapping.of[MAPPING_START]);
    details.role = ROLE_CODE;
    details.name = details.name ? details.name : address;
    ARRAY_PUSH(reader->frames,
               names_add_described(&reader->out->names, &details, reader->out->style));
    ARRAY_PUSH(reader->frames, 0);
    table_put(&reader->frames_of, id, first + 1);
    return first + 1;
}

static void push_location(struct reader *reader, uint64_t id)
{
    size_t number = table_get(&reader->frames_of, id);
    for (size_t at = (number ? number : name_location(reader, id)) - 1; reader->frames.items[at];
         at++)
        ARRAY_PUSH(reader->stack, reader->frames.items[at]);
}

static node_id add_label(struct reader *reader, node_id parent, struct numbers label)
{
    const char *key = string(reader, label.of[LABEL_KEY]);
    const char *value = string(reader, label.of[LABEL_TEXT]);
    bool is_thread = !parent && strcmp(key, THREAD_LABEL) == 0;
    AUTO_FREE char *pair = must_format("%s=%s", key, value);
    struct details details = {.role = is_thread ? ROLE_THREAD : ROLE_LABEL,
                              .name = is_thread ? value : pair};
    // Further fields make it a number, such as an allocation's size.
    return label.of[LABEL_TEXT + 1]
               ? parent
               : calltree_child(
                     &reader->out->tree, parent,
                     names_add_described(&reader->out->names, &details, reader->out->style));
}

static void read_sample(struct reader *reader, struct cursor in)
{
    node_id node = 0;
    int64_t count = 0;
    bool has_count = false;
    reader->stack.count = 0;
    // A repeated number may come packed or one by one.
    for (struct field field; next_field(reader, &in, &field);) {
        if (field.number == SAMPLE_LOCATION && !field.is_bytes)
            push_location(reader, field.value);
        while (field.number == SAMPLE_LOCATION && field.bytes.left)
            push_location(reader, cursor_varint(&field.bytes));
        if (field.number == SAMPLE_VALUE && !has_count)
            count = (int64_t)(field.is_bytes ? cursor_varint(&field.bytes) : field.value);
        has_count |= field.number == SAMPLE_VALUE;
        if (field.number == SAMPLE_LABEL)
            node = add_label(reader, node, numbers_in(reader, field.bytes));
    }
    while (reader->stack.count)
        node = calltree_child(&reader->out->tree, node, reader->stack.items[--reader->stack.count]);
    if (node && count > 0)
        calltree_node(&reader->out->tree, node)->count += (uint64_t)count;
}

static void index_profile(struct reader *reader, struct cursor in)
{
    for (struct field field; next_field(reader, &in, &field);) {
        struct table *kind = field.number == PROFILE_MAPPING    ? &reader->mappings
                             : field.number == PROFILE_FUNCTION ? &reader->functions
                             : field.number == PROFILE_LOCATION ? &reader->locations
                                                                : NULL;
        if (field.number == PROFILE_STRING)
            ARRAY_PUSH(reader->strings,
                       must_format("%.*s", (int)field.bytes.left,
                                   field.bytes.left ? (const char *)field.bytes.at : ""));
        if (kind) {
            ARRAY_PUSH(reader->items, field.bytes);
            table_put(kind, numbers_in(reader, field.bytes).of[ITEM_ID], reader->items.count);
        }
    }
}

static void read_profile(struct reader *reader, struct cursor in)
{
    struct about *about = &reader->out->about;
    int64_t period = 0;
    int64_t start_ns = 0;
    int64_t duration_ns = 0;
    size_t types = 0;
    bool is_clock = false;
    for (struct field field; next_field(reader, &in, &field);) {
        if (field.number == PROFILE_SAMPLE)
            read_sample(reader, field.bytes);
        // Samples followed by their time are a clock's. Anything else is counted by its first
        // value.
        if (field.number == PROFILE_SAMPLE_TYPE && types++ < 2) {
            struct numbers type = numbers_in(reader, field.bytes);
            is_clock = types == 2 && strcmp(about->event, "samples") == 0 &&
                       strcmp(string(reader, type.of[VALUE_UNIT]), "nanoseconds") == 0;
            if (types == 1 || is_clock)
                snprintf(about->event, sizeof(about->event), "%s",
                         string(reader, type.of[VALUE_TYPE]));
        }
        int64_t value = (int64_t)(field.value & INT64_MAX / 4);
        period = field.number == PROFILE_PERIOD ? value : period;
        start_ns = field.number == PROFILE_TIME ? value : start_ns;
        duration_ns = field.number == PROFILE_DURATION ? value : duration_ns;
    }
    about->clock_ns = is_clock ? period : 0;
    about->period = (uint64_t)period;
    // Of several files, the span from the first start to the last end.
    int64_t end_ns = MAX(about->start_ns + about->duration_ns, start_ns + duration_ns);
    about->start_ns = about->start_ns && about->start_ns < start_ns ? about->start_ns : start_ns;
    about->duration_ns = end_ns - about->start_ns;
}

// Returns whether the stream was whole.
static bool unpack(struct input_stream in, struct out_buffer *plain, uint64_t *offset)
{
    uint8_t block[BLOCK_BYTES];
    z_stream gzip = {.next_in = (Bytef *)in.start, .avail_in = (uInt)in.start_bytes};
    int rc = inflateInit2(&gzip, GZIP_WINDOW_BITS);
    for (ssize_t got;
         (rc == Z_OK || rc == Z_STREAM_END) && plain->bytes.count < MAX_UNPACKED_BYTES;) {
        if (!gzip.avail_in) {
            if ((got = read(in.fd, block, sizeof(block))) <= 0)
                break;
            gzip.next_in = block;
            gzip.avail_in = (uInt)got;
        }
        pace(BLOCK_BYTES / 64);
        if (rc == Z_STREAM_END)
            inflateReset(&gzip);
        ARRAY_RESERVE(plain->bytes, plain->bytes.count + BLOCK_BYTES);
        gzip.next_out = (Bytef *)plain->bytes.items + plain->bytes.count;
        gzip.avail_out = BLOCK_BYTES;
        *offset += gzip.avail_in;
        rc = inflate(&gzip, Z_NO_FLUSH);
        *offset -= gzip.avail_in;
        plain->bytes.count += BLOCK_BYTES - gzip.avail_out;
    }
    inflateEnd(&gzip);
    return rc == Z_STREAM_END && !gzip.avail_in;
}

int pprof_read(struct input_stream in, struct stacks *out, struct error *err)
{
    struct out_buffer plain = {0};
    struct reader reader = {.out = out};
    uint64_t offset = 0;
    bool is_whole = unpack(in, &plain, &offset);
    struct cursor all = cursor_over(plain.bytes.items, plain.bytes.count);
    index_profile(&reader, all);
    // Every profile's first string is the empty one.
    bool is_profile = reader.strings.count && !reader.strings.items[0][0];
    if (is_profile)
        read_profile(&reader, all);

    ARRAY_EACH (text, reader.strings)
        free(*text);
    ARRAY_FREE(reader.strings);
    ARRAY_FREE(reader.frames);
    ARRAY_FREE(reader.stack);
    ARRAY_FREE(reader.items);
    ARRAY_FREE(plain.bytes);
    table_clear(&reader.mappings);
    table_clear(&reader.functions);
    table_clear(&reader.locations);
    table_clear(&reader.frames_of);
    if (!is_profile)
        return error_set(err, -EBADMSG, "it is gzipped but no pprof profile; unpack it first");
    if (!is_whole || reader.is_damaged)
        return error_set(err, -EBADMSG,
                         "it is damaged, cut short or over 1 GiB unpacked, by offset %" PRIu64,
                         offset);
    return 0;
}
