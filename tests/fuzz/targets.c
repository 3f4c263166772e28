#include "fuzz/targets.h"

#include "base/lines.h"
#include "output/format.h"
#include "profile/recording.h"

#include <sys/mman.h>

// Reads all that a field points at, so that a sanitizer sees it.
static void touch(void *sum, const struct field_value *value)
{
    size_t size = value->kind == VALUE_TEXT    ? strlen(value->data)
                  : value->kind == VALUE_BYTES ? value->number
                  : value->kind == VALUE_WORDS ? value->number * sizeof(uint64_t)
                                               : 0;
    *(uint64_t *)sum += hash_bytes(value->data, size);
}

bool fuzz_record(const uint8_t *bytes, size_t size)
{
    struct cursor in = cursor_over(bytes, size);
    uint64_t words[6];
    cursor_read(&in, words, sizeof(words));
    struct record_layout layout = {words[0], words[1], words[2],
                                   words[3], words[4], .has_sample_id = words[5] & 1};
    struct layouts layouts = {.usual = &layout};
    AUTO_FREE void *record = must_copy(in.at, in.left);
    if (words[5] & 2)
        record_swap(&layouts, record, in.left);
    return record_visit(&layouts, record, in.left, touch, &(uint64_t){0}) == 0;
}

static int file_of(const uint8_t *bytes, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    write_all(fd, bytes, size);
    lseek(fd, 0, SEEK_SET);
    return fd;
}

bool fuzz_file(const uint8_t *bytes, size_t size)
{
    static struct recording recording;
    static const struct config config;
    AUTO_CLOSE int fd = file_of(bytes, size);
    struct perf_file *file;
    struct error err;
    int rc = perf_file_open(fd, (struct bytes){bytes, 0}, &file, &err);
    if (rc == 0) {
        struct collector *collector = collector_create(&config);
        struct record record;
        struct bytes raw;
        recording_init(&recording, file, collector);
        while ((rc = perf_file_next(file, &record, &raw, &err)) > 0)
            recording_add(&recording, &record, raw);
        recording_finish(&recording);
        recording_clear(&recording);
        collector_destroy(collector);
    }
    perf_file_close(file);
    return rc == 0;
}

bool fuzz_event(const uint8_t *bytes, size_t size)
{
    AUTO_FREE char *text = must_format("%.*s", (int)MIN(size, 1023), (const char *)bytes);
    struct event_list list;
    struct error err;
    int rc = event_list_parse(text, &list, &err);
    event_list_clear(&list);
    return rc == 0;
}

bool fuzz_stacks(const uint8_t *bytes, size_t size)
{
    AUTO_CLOSE int fd = file_of(bytes, size);
    static struct stacks stacks;
    struct error err;
    const struct format *format =
        format_of_start((struct input_stream){fd, (const char *)bytes, size});
    stacks = (struct stacks){.style.has_details = format->has_details};
    int rc = format->read((struct input_stream){fd, "", 0}, &stacks, &err);
    format->write(fd, true,
                  &(struct addition){&stacks.tree, &stacks.names, .about = &stacks.about});
    stacks_clear(&stacks);
    return rc == 0;
}
