#include "output/format.h"

#include "base/lines.h"

#include <inttypes.h>

#define FLUSH_BYTES (64 * KIB)

const struct format *format_of_path(const char *path)
{
    static const struct format *const formats[] = {[FILE_FOLDED] = &FOLDED_FORMAT,
                                                   [FILE_HTML] = &HTML_FORMAT,
                                                   [FILE_PPROF] = &PPROF_FORMAT,
                                                   [FILE_PERF_DATA] = &PERF_DATA_FORMAT};
    return formats[file_kind_of(path, NULL)];
}

static bool starts_with(struct input_stream in, const char *magic)
{
    return in.start_bytes >= strlen(magic) && memcmp(in.start, magic, strlen(magic)) == 0;
}

const struct format *format_of_start(struct input_stream in)
{
    return starts_with(in, "\x1f\x8b")          ? &PPROF_FORMAT
           : starts_with(in, "<!DOCTYPE html>") ? &HTML_FORMAT
                                                : &FOLDED_FORMAT;
}

void stacks_clear(struct stacks *stacks)
{
    calltree_clear(&stacks->tree);
    names_clear(&stacks->names);
}

void about_add_note(struct about *about, const char *text, size_t length)
{
    size_t used = strlen(about->notes);
    if (used + length + 2 <= sizeof(about->notes))
        memcpy(mempcpy(about->notes + used, text, length), "\n", 2);
}

void out_put(struct out_buffer *out, const void *bytes, size_t size)
{
    ARRAY_RESERVE(out->bytes, out->bytes.count + size + 1);
    if (size)
        memcpy(out->bytes.items + out->bytes.count, bytes, size);
    out->bytes.count += size;
}

void out_put_count(struct out_buffer *out, uint64_t whole, uint64_t billionths)
{
    char text[sizeof("18446744073709551615.123456789")];
    char *end = text + sizeof("18446744073709551615") - 1;
    char *start = end;
    do
        *--start = (char)('0' + whole % 10);
    while (whole /= 10);
    if (billionths)
        end += snprintf(end, sizeof(".123456789"), ".%09" PRIu64, billionths % 1000000000);
    while (billionths && end[-1] == '0')
        end--;
    out_put(out, start, (size_t)(end - start));
}

static void flush(struct out_buffer *out)
{
    if (out->rc == 0)
        out->rc = write_all(out->fd, out->bytes.items, out->bytes.count);
    out->bytes.count = 0;
}

void out_may_flush(struct out_buffer *out)
{
    if (out->bytes.count >= FLUSH_BYTES)
        flush(out);
}

int out_finish(struct out_buffer *out)
{
    flush(out);
    ARRAY_FREE(out->bytes);
    return out->rc;
}
