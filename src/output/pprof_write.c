#include "output/pprof.h"

#include "base/pace.h"

#include <errno.h>
#include <zlib.h>

#define DEFLATE_BYTES (64 * KIB)
// An empty deflate block, and the checksum and length of nothing.
#define EMPTY_END "\x03\0\0\0\0\0\0\0\0"

struct trailer {
    uint8_t header[16]; // gzip's, with an extra field "sp" of 8 bytes
    uint32_t strings;
    uint32_t ids;
    uint8_t end[sizeof(EMPTY_END)];
} __attribute__((packed));

// What a name needs to stand in a sample or a location.
struct frame {
    enum frame_role role;
    uint64_t first;  // a label's key, or the function's id; 0 until known
    uint64_t second; // its text, or the line
    uint64_t mapping;
};

struct writer {
    const struct addition *addition;
    struct out_buffer file;
    z_stream gzip;
    struct out_buffer profile, message, part;
    struct trailer before;
    uint32_t ids;
    struct names strings;
    struct table functions; // by name and file
    struct table mappings;  // by file and build id
    struct frame *frames;   // by name
    // A location is a function and the calls inlined into it, which is a path in this tree.
    struct calltree groups;
    node_id *group_of;      // by node of the profile
    struct table locations; // by group
};

static void put_varint(struct out_buffer *out, uint64_t value)
{
    uint8_t bytes[10];
    size_t count = 0;
    for (; value > 0x7f; value >>= 7)
        bytes[count++] = (uint8_t)(value | 0x80);
    bytes[count++] = (uint8_t)value;
    out_put(out, bytes, count);
}

static void put_number(struct out_buffer *out, unsigned field, uint64_t value)
{
    if (!value)
        return;
    put_varint(out, field << 3 | WIRE_NUMBER);
    put_varint(out, value);
}

static void put_bytes(struct out_buffer *out, unsigned field, const void *bytes, size_t size)
{
    put_varint(out, field << 3 | WIRE_BYTES);
    put_varint(out, size);
    out_put(out, bytes, size);
}

// Makes `inner` a field of `out`, and empties it.
static void nest(struct out_buffer *out, unsigned field, struct out_buffer *inner)
{
    put_bytes(out, field, inner->bytes.items, inner->bytes.count);
    inner->bytes.count = 0;
}

static void nest_pair(struct writer *writer, struct out_buffer *out, unsigned field, uint64_t first,
                      uint64_t second)
{
    put_number(&writer->part, 1, first);
    put_number(&writer->part, 2, second);
    nest(out, field, &writer->part);
}

static void compress_profile(struct writer *writer, int flush)
{
    uint8_t block[DEFLATE_BYTES];
    z_stream *gzip = &writer->gzip;
    gzip->next_in = (Bytef *)writer->profile.bytes.items;
    gzip->avail_in = (uInt)writer->profile.bytes.count;
    do {
        gzip->next_out = block;
        gzip->avail_out = sizeof(block);
        deflate(gzip, flush);
        out_put(&writer->file, block, sizeof(block) - gzip->avail_out);
        out_may_flush(&writer->file);
    } while (gzip->avail_out == 0);
    writer->profile.bytes.count = 0;
}

static uint64_t string_of(struct writer *writer, const char *text, size_t length)
{
    size_t known = writer->strings.all.count;
    name_id id = names_intern(&writer->strings, text, length);
    if (id > known)
        put_bytes(&writer->profile, PROFILE_STRING, text, length);
    return length ? writer->before.strings + id - 1 : 0;
}

static uint64_t string(struct writer *writer, const char *text)
{
    return string_of(writer, text, strlen(text));
}

// The id for a pair of strings. If it is new, `message` has been begun with it.
static uint64_t id_for(struct writer *writer, struct table *known, uint64_t first, uint64_t second)
{
    uint64_t id = table_get(known, first << 32 | second);
    if (!id) {
        table_put(known, first << 32 | second, id = ++writer->ids);
        put_number(&writer->message, ITEM_ID, id);
    }
    return id;
}

static uint64_t function_id(struct writer *writer, const struct details *details)
{
    uint64_t name = string(writer, details->name);
    uint64_t file = string(writer, details->file);
    uint64_t id = id_for(writer, &writer->functions, name, file);
    // With no system name, pprof leaves the name as it is.
    if (writer->message.bytes.count) {
        put_number(&writer->message, FUNCTION_NAME, name);
        put_number(&writer->message, FUNCTION_FILE, file);
        nest(&writer->profile, PROFILE_FUNCTION, &writer->message);
    }
    return id;
}

static uint64_t mapping_id(struct writer *writer, const struct details *details)
{
    uint64_t file = string(writer, details->module);
    uint64_t build_id = string(writer, details->build_id);
    uint64_t id = file ? id_for(writer, &writer->mappings, file, build_id) : 0;
    // Processes load a module at different places, so no addresses are given, and the flags say
    // that nothing is left to look up.
    if (writer->message.bytes.count) {
        put_number(&writer->message, MAPPING_FILE, file);
        put_number(&writer->message, MAPPING_BUILD_ID, build_id);
        for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINE_FRAMES; flag++)
            put_number(&writer->message, flag, true);
        nest(&writer->profile, PROFILE_MAPPING, &writer->message);
    }
    return id;
}

static const struct frame *frame_of(struct writer *writer, name_id name)
{
    struct frame *frame = &writer->frames[name];
    if (frame->first)
        return frame;
    struct details details;
    AUTO_FREE char *text = details_of(names_get(writer->addition->names, name), &details);
    size_t key_length = strcspn(details.name, "=");
    frame->role = details.role;
    if (details.role == ROLE_THREAD) {
        frame->first = string(writer, THREAD_LABEL);
        frame->second = string(writer, details.name);
    } else if (details.role == ROLE_LABEL) {
        frame->first = string_of(writer, details.name, key_length);
        frame->second =
            string(writer, details.name + key_length + (details.name[key_length] != '\0'));
    } else {
        *frame = (struct frame){details.role, function_id(writer, &details), details.line, 0};
        frame->mapping = mapping_id(writer, &details);
    }
    return frame;
}

static uint64_t location_id(struct writer *writer, node_id group)
{
    uint64_t id = id_for(writer, &writer->locations, 0, group);
    if (!writer->message.bytes.count)
        return id;
    put_number(&writer->message, LOCATION_MAPPING,
               writer->frames[calltree_node(&writer->groups, group)->key].mapping);
    for (; group; group = calltree_node(&writer->groups, group)->parent) {
        const struct frame *frame = &writer->frames[calltree_node(&writer->groups, group)->key];
        nest_pair(writer, &writer->message, LOCATION_LINE, frame->first, frame->second);
    }
    nest(&writer->profile, PROFILE_LOCATION, &writer->message);
    return id;
}

static void put_sample(struct writer *writer, node_id leaf, uint64_t count)
{
    const struct calltree *tree = writer->addition->tree;
    struct out_buffer stack = {0};
    ARRAY(const struct frame *) labels = {0};
    for (node_id id = leaf; id; id = calltree_node(tree, id)->parent) {
        node_id group = writer->group_of[id];
        if (!group) {
            ARRAY_PUSH(labels, &writer->frames[calltree_node(tree, id)->key]);
            continue;
        }
        put_varint(&stack, location_id(writer, group));
        while ((group = calltree_node(&writer->groups, group)->parent))
            id = calltree_node(tree, id)->parent;
    }
    nest(&writer->message, SAMPLE_LOCATION, &stack);
    put_varint(&stack, count);
    if (writer->addition->about->clock_ns)
        put_varint(&stack, count * (uint64_t)writer->addition->about->clock_ns);
    nest(&writer->message, SAMPLE_VALUE, &stack);
    while (labels.count--)
        nest_pair(writer, &writer->message, SAMPLE_LABEL, labels.items[labels.count]->first,
                  labels.items[labels.count]->second);
    nest(&writer->profile, PROFILE_SAMPLE, &writer->message);
    ARRAY_FREE(stack.bytes);
    ARRAY_FREE(labels);
}

static void put_samples(struct writer *writer)
{
    const struct calltree *tree = writer->addition->tree;
    for (node_id id = 1; id <= tree->nodes.count; id++) {
        pace(16);
        const struct node *node = calltree_node(tree, id);
        enum frame_role role = frame_of(writer, node->key)->role;
        if (role <= ROLE_INLINED)
            writer->group_of[id] = calltree_child(
                &writer->groups, role == ROLE_INLINED ? writer->group_of[node->parent] : 0,
                node->key);
        uint64_t count = node->count + (table_get(&tree->billionths, id) >= 500000000);
        if (count)
            put_sample(writer, id, count);
        if (writer->profile.bytes.count >= DEFLATE_BYTES)
            compress_profile(writer, Z_NO_FLUSH);
    }
}

static void put_about(struct writer *writer, bool is_first)
{
    const struct about *about = writer->addition->about;
    string(writer, "");
    if (is_first) {
        uint64_t event = string(writer, about->event[0] ? about->event : "samples");
        uint64_t unit = string(writer, about->clock_ns ? "nanoseconds" : "count");
        if (about->clock_ns) {
            uint64_t samples = string(writer, "samples");
            nest_pair(writer, &writer->profile, PROFILE_SAMPLE_TYPE, samples,
                      string(writer, "count"));
        }
        nest_pair(writer, &writer->profile, PROFILE_SAMPLE_TYPE, event, unit);
        nest_pair(writer, &writer->profile, PROFILE_PERIOD_TYPE, event, unit);
        put_number(&writer->profile, PROFILE_PERIOD,
                   about->clock_ns ? (uint64_t)about->clock_ns : about->period);
        // pprof takes a second start time for two files that were joined by mistake.
        put_number(&writer->profile, PROFILE_TIME, (uint64_t)about->start_ns);
    }
    put_number(&writer->profile, PROFILE_DURATION, (uint64_t)about->duration_ns);
}

static int pprof_write(int fd, bool is_first, const struct addition *addition)
{
    AUTO_FREE struct frame *frames = must_alloc(addition->names->all.count + 1, sizeof(*frames));
    AUTO_FREE node_id *group_of = must_alloc(addition->tree->nodes.count + 1, sizeof(*group_of));
    struct writer writer = {
        .addition = addition, .file.fd = fd, .frames = frames, .group_of = group_of};
    const ssize_t size = sizeof(writer.before);
    if (!is_first && pread(fd, &writer.before, (size_t)size, lseek(fd, 0, SEEK_CUR) - size) != size)
        return -EBADMSG;
    writer.ids = writer.before.ids;
    if (deflateInit2(&writer.gzip, 3, Z_DEFLATED, GZIP_WINDOW_BITS, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        return -ENOMEM;

    put_about(&writer, is_first);
    put_samples(&writer);
    compress_profile(&writer, Z_FINISH);
    struct trailer trailer = {{0x1f, 0x8b, Z_DEFLATED, 4, 0, 0, 0, 0, 0, 3, 12, 0, 's', 'p', 8, 0},
                              writer.before.strings + (uint32_t)writer.strings.all.count,
                              writer.ids,
                              EMPTY_END};
    out_put(&writer.file, &trailer, sizeof(trailer));

    deflateEnd(&writer.gzip);
    ARRAY_FREE(writer.profile.bytes);
    ARRAY_FREE(writer.message.bytes);
    ARRAY_FREE(writer.part.bytes);
    names_clear(&writer.strings);
    table_clear(&writer.functions);
    table_clear(&writer.mappings);
    table_clear(&writer.locations);
    calltree_clear(&writer.groups);
    return out_finish(&writer.file);
}

const struct format PPROF_FORMAT = {
    pprof_write, {(const uint8_t *)EMPTY_END, sizeof(EMPTY_END)}, pprof_read, true};
