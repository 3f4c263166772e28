#include "source/perf_header.h"

#include "event/catalog.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#define MAX_EVENTS 4096
#define MAX_SECTION_BYTES (256 * MIB)
#define FEATURE_WORDS 4

struct section {
    uint64_t offset;
    uint64_t size;
};

// A compiler for the other byte order fills each byte of the flags from its other end.
static void reverse_flag_bits(uint8_t *flags)
{
    for (size_t i = 0; i < sizeof(uint64_t); i++) {
        uint8_t reversed = 0;
        for (int bit = 0; bit < 8; bit++)
            reversed |= (uint8_t)((flags[i] >> bit & 1) << (7 - bit));
        flags[i] = reversed;
    }
}

// Reads an attribute of any age. Its second word is its size.
static void read_attr(struct cursor *in, struct perf_event_attr *attr)
{
    // The widths of its members; 0 is the flags.
    static const uint8_t widths[] = {4, 4, 8, 8, 8, 8, 0, 4, 4, 8, 8, 8, 8, 4, 4, 8};
    uint32_t size = 0;
    if (in->left >= 2 * sizeof(size))
        memcpy(&size, in->at + sizeof(size), sizeof(size));
    size = MAX(in->swaps ? __builtin_bswap32(size) : size, PERF_ATTR_SIZE_VER0);
    const void *bytes = cursor_take(in, size, 1);
    *attr = (struct perf_event_attr){0};
    if (bytes)
        memcpy(attr, bytes, MIN(size, sizeof(*attr)));

    struct cursor members = cursor_swapping(attr, sizeof(*attr), true);
    for (size_t i = 0; in->swaps && i < COUNT_OF(widths); i++) {
        if (widths[i])
            cursor_number(&members, widths[i]);
        else
            reverse_flag_bits((uint8_t *)cursor_take(&members, 1, sizeof(uint64_t)));
    }
}

static struct file_event *add_event(struct perf_file *file, struct cursor *in)
{
    struct perf_event_attr attr;
    read_attr(in, &attr);
    if (in->overrun || file->events.count == MAX_EVENTS)
        return NULL;
    struct file_event *event = NEW(struct file_event);
    *event = (struct file_event){attr, record_layout_of(&attr, (unsigned)file->events.count),
                                 catalog_name_of(&attr)};
    ARRAY_PUSH(file->events, event);
    file->layouts.usual = &file->events.items[0]->layout;
    return event;
}

static void add_ids(struct perf_file *file, const struct file_event *event, struct cursor ids)
{
    while (ids.left >= sizeof(uint64_t))
        table_put(&file->layouts.by_id, cursor_u64(&ids), (uintptr_t)&event->layout);
}

static void rename_event(struct file_event *event, const char *name, size_t room)
{
    if (!room || !name[0])
        return;
    free(event->name);
    event->name = must_format("%.*s", (int)MIN(room, 1024), name);
}

// A length, then that many bytes, padded with NULs.
static char *read_string(struct cursor *in)
{
    uint32_t size = cursor_u32(in);
    const char *text = cursor_take(in, size, 1);
    return must_format("%.*s", text ? (int)MIN(size, 64 * KIB) : 0, text ? text : "");
}

static char *read_string_list(struct cursor *in)
{
    char *joined = NULL;
    size_t size;
    FILE *out = open_memstream(&joined, &size);
    for (uint32_t left = cursor_u32(in); out && left && !in->overrun; left--) {
        AUTO_FREE char *word = read_string(in);
        fprintf(out, left > 1 ? "%s " : "%s", word);
    }
    if (out)
        fclose(out);
    return joined;
}

static void read_event_names(struct perf_file *file, struct cursor *in)
{
    uint32_t count = cursor_u32(in);
    uint32_t attr_bytes = cursor_u32(in);
    for (size_t i = 0; i < MIN(count, file->events.count) && !in->overrun; i++) {
        cursor_take(in, attr_bytes, 1);
        uint32_t ids = cursor_u32(in);
        AUTO_FREE char *name = read_string(in);
        rename_event(file->events.items[i], name, strlen(name));
        cursor_take(in, ids, sizeof(uint64_t));
    }
}

static void add_build(struct perf_file *file, const struct record *record)
{
    ARRAY_PUSH(file->builds,
               (struct known_build){must_format("%s", record->mmap.path), record->mmap.build_id});
}

// BUILD_ID records, whose type is left 0.
static void read_builds(struct perf_file *file, struct cursor *in)
{
    for (struct perf_event_header header; in->left >= sizeof(header);) {
        memcpy(&header, in->at, sizeof(header));
        size_t size = in->swaps ? __builtin_bswap16(header.size) : header.size;
        uint8_t *bytes = (uint8_t *)cursor_take(in, MAX(size, sizeof(header)), 1);
        struct record record;
        if (!bytes)
            return;
        header.type = in->swaps ? __builtin_bswap32(RECORD_BUILD_ID) : RECORD_BUILD_ID;
        memcpy(bytes, &header, sizeof(header));
        if (in->swaps)
            record_swap(&file->layouts, bytes, size);
        if (record_decode(&file->layouts, bytes, size, &record) == 0)
            add_build(file, &record);
    }
}

static void add_feature(struct perf_file *file, uint64_t id, struct cursor in)
{
    struct feature feature = {.id = id, .size = in.left};
    if (id == FEATURE_BUILD_ID) {
        read_builds(file, &in);
    } else if (id == FEATURE_EVENT_DESC) {
        read_event_names(file, &in);
    } else if (id == FEATURE_CMDLINE) {
        feature.text = read_string_list(&in);
    } else if (id == FEATURE_TOTAL_MEM) {
        feature.text = must_format("%" PRIu64 " kB", cursor_u64(&in));
    } else if (id == FEATURE_NRCPUS) {
        uint32_t available = cursor_u32(&in);
        feature.text = must_format("%u available, %u online", available, cursor_u32(&in));
    } else if (id >= FEATURE_HOSTNAME && id <= FEATURE_CPUID) {
        feature.text = read_string(&in);
    }
    ARRAY_PUSH(file->features, feature);
}

bool perf_header_note(struct perf_file *file, const struct record *record)
{
    const struct record_note *note = &record->note;
    if (record->type == RECORD_ATTR || record->type == RECORD_FEATURE) {
        struct cursor in =
            cursor_swapping((void *)note->rest.items, note->rest.count, file->is_swapped);
        const struct file_event *event = record->type == RECORD_ATTR ? add_event(file, &in) : NULL;
        if (event)
            add_ids(file, event, in);
        else if (record->type == RECORD_FEATURE)
            add_feature(file, note->kind, in);
        return event || record->type == RECORD_FEATURE;
    }
    if (record->type == RECORD_BUILD_ID)
        add_build(file, record);
    if (record->type == RECORD_EVENT_UPDATE && note->kind == UPDATE_NAME) {
        const struct record_layout *layout = (void *)table_get(&file->layouts.by_id, note->id);
        if (layout)
            rename_event(file->events.items[layout->feed], (const char *)note->rest.items,
                         note->rest.count);
    }
    if (record->type == RECORD_EVENT_TYPE) {
        ARRAY_EACH (event, file->events) {
            if ((*event)->attr.config == note->id && (*event)->attr.type == PERF_TYPE_TRACEPOINT)
                rename_event(*event, note->text, strlen(note->text));
        }
    }
    return true;
}

static struct section read_place(struct cursor *in)
{
    uint64_t offset = cursor_u64(in);
    return (struct section){offset, cursor_u64(in)};
}

// Returns the bytes, which the caller frees, or NULL if the file does not hold them.
static void *load(const struct perf_file *file, struct section section, struct cursor *out)
{
    struct stat status;
    if (section.size > MAX_SECTION_BYTES || fstat(file->fd, &status) < 0 ||
        section.offset > (uint64_t)status.st_size ||
        section.size > (uint64_t)status.st_size - section.offset)
        return NULL;
    void *bytes = must_alloc(section.size, 1);
    ssize_t got = pread(file->fd, bytes, section.size, (off_t)section.offset);
    *out = cursor_swapping(bytes, got < 0 ? 0 : (size_t)got, file->is_swapped);
    return bytes;
}

static bool read_events(struct perf_file *file, struct section attrs, uint64_t entry_bytes)
{
    struct cursor in;
    AUTO_FREE void *bytes = load(file, attrs, &in);
    while (bytes && entry_bytes && in.left >= entry_bytes) {
        struct cursor entry = in;
        entry.left = entry_bytes;
        cursor_take(&in, entry_bytes, 1);
        const struct file_event *event = add_event(file, &entry);
        struct cursor ids;
        AUTO_FREE void *id_bytes = event ? load(file, read_place(&entry), &ids) : NULL;
        if (!id_bytes)
            return false;
        add_ids(file, event, ids);
    }
    return file->events.count > 0;
}

// The places of the features that are present follow the records.
static void read_features(struct perf_file *file, const uint64_t present[FEATURE_WORDS])
{
    uint64_t offset = file->data_end;
    for (uint64_t id = 0; id < (uint64_t)FEATURE_WORDS * 64; id++) {
        if (!(present[id / 64] >> id % 64 & 1))
            continue;
        struct cursor in;
        AUTO_FREE void *place = load(file, (struct section){offset, sizeof(struct section)}, &in);
        AUTO_FREE void *bytes = place ? load(file, read_place(&in), &in) : NULL;
        if (bytes)
            add_feature(file, id, in);
        else if (!file->flaw.text[0])
            error_set(&file->flaw, 0, "a feature that is listed at offset %" PRIu64 " is missing",
                      offset);
        offset += sizeof(struct section);
    }
}

int perf_header_read(struct perf_file *file, struct error *err)
{
    struct cursor in;
    const struct section rest = {2 * sizeof(uint64_t), 11 * sizeof(uint64_t)};
    AUTO_FREE void *header = load(file, rest, &in);
    if (!header)
        return error_set(err, -EBADMSG, "it ends within its header, before offset %" PRIu64,
                         rest.offset + rest.size);
    uint64_t entry_bytes = cursor_u64(&in);
    struct section attrs = read_place(&in);
    struct section data = read_place(&in);
    read_place(&in); // event types, long unused
    uint64_t present[FEATURE_WORDS];
    for (int i = 0; i < FEATURE_WORDS; i++)
        present[i] = cursor_u64(&in);
    // A 32-bit machine of the other order wrote these as half words. Every file names its host.
    for (int i = file->is_swapped && !(present[0] >> FEATURE_HOSTNAME & 1) ? 0 : FEATURE_WORDS;
         i < FEATURE_WORDS; i++)
        present[i] = present[i] >> 32 | present[i] << 32;

    if (!read_events(file, attrs, entry_bytes))
        return error_set(err, -EBADMSG, "its list of events at offset %" PRIu64 " is damaged",
                         attrs.offset);
    if (data.offset > INT64_MAX || data.size > INT64_MAX ||
        lseek(file->fd, (off_t)data.offset, SEEK_SET) < 0)
        return error_set(err, -EBADMSG, "its header is damaged at offset 40");
    file->offset = data.offset;
    file->data_end = data.size ? data.offset + data.size : UINT64_MAX;
    if (data.size)
        read_features(file, present);
    else
        error_set(&file->flaw, 0, "perf did not finish it: the size at offset 48 is 0");
    return 0;
}

const char *perf_file_feature(const struct perf_file *file, enum feature_id id)
{
    ARRAY_EACH (feature, file->features) {
        if (feature->id == id)
            return feature->text;
    }
    return NULL;
}

void perf_header_clear(struct perf_file *file)
{
    ARRAY_EACH (event, file->events) {
        free((*event)->name);
        free(*event);
    }
    ARRAY_EACH (feature, file->features)
        free(feature->text);
    ARRAY_EACH (build, file->builds)
        free(build->path);
    ARRAY_FREE(file->events);
    ARRAY_FREE(file->features);
    ARRAY_FREE(file->builds);
    table_clear(&file->layouts.by_id);
}
