#include "source/perf_file.h"

#include "source/perf_header.h"

#include <errno.h>
#include <inttypes.h>
#include <zstd.h>

#define MAGIC UINT64_C(0x32454c4946524550) // "PERFILE2"
#define PIPE_HEADER_BYTES 16
#define BLOCK_BYTES (256 * KIB)

bool perf_file_has_magic(const void *start)
{
    uint64_t magic;
    memcpy(&magic, start, sizeof(magic));
    return magic == MAGIC || magic == __builtin_bswap64(MAGIC);
}

bool perf_file_is_pipe_form(struct bytes start)
{
    struct cursor in = cursor_over(start.items, start.count);
    cursor_u64(&in);
    uint64_t size = cursor_u64(&in);
    return size == PIPE_HEADER_BYTES || size == __builtin_bswap64(PIPE_HEADER_BYTES);
}

static size_t available(const struct input *input)
{
    return input->bytes.count - input->used;
}

// Drops what was used, and returns where a block can be added.
static uint8_t *make_room(struct input *input)
{
    size_t kept = available(input);
    ARRAY_RESERVE(input->bytes, kept + BLOCK_BYTES);
    memmove(input->bytes.items, input->bytes.items + input->used, kept);
    input->bytes.count = kept;
    input->used = 0;
    return input->bytes.items + kept;
}

static bool read_more(struct perf_file *file)
{
    ssize_t got = read(file->fd, make_room(&file->plain), BLOCK_BYTES);
    file->plain.bytes.count += got > 0 ? (size_t)got : 0;
    return got > 0;
}

// One compressed stream runs through all of the blocks, and records may straddle them.
static bool unpack_more(struct perf_file *file)
{
    if (!file->may_unpack_more)
        return false;
    ZSTD_inBuffer in = {file->packed.items, file->packed.count, file->packed_used};
    ZSTD_outBuffer out = {make_room(&file->unpacked), BLOCK_BYTES, 0};
    file->has_bad_block = !file->zstd || ZSTD_isError(ZSTD_decompressStream(file->zstd, &out, &in));
    file->packed_used = in.pos;
    file->unpacked.bytes.count += out.pos;
    file->may_unpack_more = !file->has_bad_block && (in.pos < in.size || out.pos == out.size);
    return true;
}

static void start_unpacking(struct perf_file *file, struct bytes block)
{
    if (!file->zstd)
        file->zstd = ZSTD_createDCtx();
    ARRAY_RESERVE(file->packed, block.count + 1);
    memcpy(file->packed.items, block.items, block.count);
    file->packed.count = block.count;
    file->packed_used = 0;
    file->may_unpack_more = true;
}

static bool fill(struct perf_file *file, struct input *input, size_t wanted)
{
    while (available(input) < wanted) {
        if (!(input == &file->plain ? read_more(file) : unpack_more(file)))
            return false;
    }
    return true;
}

// Moves a record to `current`. Returns its size; 0 if the input ends first, and -1 if it has none.
static long cut_record(struct perf_file *file, struct input *input)
{
    struct perf_event_header header;
    if (!fill(file, input, sizeof(header)))
        return 0;
    memcpy(&header, input->bytes.items + input->used, sizeof(header));
    size_t size = file->is_swapped ? __builtin_bswap16(header.size) : header.size;
    if (size < sizeof(header))
        return -1;
    if (!fill(file, input, size))
        return 0;
    memcpy(file->current, input->bytes.items + input->used, size);
    input->used += size;
    return (long)size;
}

// For a trace or tracing data, which follows its record.
static bool skip(struct perf_file *file, uint64_t bytes)
{
    while (bytes && fill(file, &file->plain, 1)) {
        size_t step = MIN(bytes, available(&file->plain));
        file->plain.used += step;
        file->offset += step;
        bytes -= step;
    }
    return bytes == 0;
}

int perf_file_open(int fd, struct bytes start, struct perf_file **out, struct error *err)
{
    struct perf_file *file = *out = NEW(struct perf_file);
    file->fd = fd;
    memcpy(make_room(&file->plain), start.items, start.count);
    file->plain.bytes.count = start.count;
    if (!fill(file, &file->plain, PIPE_HEADER_BYTES) ||
        !perf_file_has_magic(file->plain.bytes.items))
        return error_set(err, -EBADMSG, "it has no perf.data header at offset 0");

    file->is_swapped = memcmp(file->plain.bytes.items, &(uint64_t){MAGIC}, sizeof(uint64_t)) != 0;
    file->is_pipe =
        perf_file_is_pipe_form((struct bytes){file->plain.bytes.items, PIPE_HEADER_BYTES});
    file->offset = PIPE_HEADER_BYTES;
    file->data_end = UINT64_MAX;
    file->plain.used = file->is_pipe ? PIPE_HEADER_BYTES : file->plain.bytes.count;
    return file->is_pipe ? 0 : perf_header_read(file, err);
}

void perf_file_close(struct perf_file *file)
{
    perf_header_clear(file);
    ARRAY_FREE(file->plain.bytes);
    ARRAY_FREE(file->unpacked.bytes);
    ARRAY_FREE(file->packed);
    ZSTD_freeDCtx(file->zstd);
    free(file);
}

static int at_end(const struct perf_file *file, struct error *err)
{
    bool is_cut =
        file->data_end == UINT64_MAX ? available(&file->plain) : file->offset < file->data_end;
    if (is_cut || available(&file->unpacked))
        return error_set(err, -EBADMSG, "it is cut short in the record at offset %" PRIu64,
                         file->offset);
    return file->flaw.text[0] ? error_set(err, -EBADMSG, "%s", file->flaw.text) : 0;
}

int perf_file_next(struct perf_file *file, struct record *out, struct bytes *raw, struct error *err)
{
    long size = cut_record(file, &file->unpacked);
    bool is_plain = size == 0 && !file->has_bad_block;
    if (is_plain) {
        file->record_offset = file->offset;
        if (file->offset >= file->data_end || (size = cut_record(file, &file->plain)) == 0)
            return at_end(file, err);
        file->offset += (uint64_t)size;
    }
    *raw = (struct bytes){(const uint8_t *)file->current, (size_t)MAX(size, 0)};
    if (file->is_swapped)
        record_swap(&file->layouts, file->current, raw->count);
    if (record_decode(&file->layouts, raw->items, raw->count, out) < 0 ||
        !perf_header_note(file, out))
        return error_set(err, -EBADMSG, "the record at offset %" PRIu64 " is damaged",
                         file->record_offset);

    if (is_plain && (out->type == RECORD_COMPRESSED || out->type == RECORD_COMPRESSED2))
        start_unpacking(file, out->note.rest);
    bool has_payload = out->type == RECORD_AUXTRACE || out->type == RECORD_TRACING_DATA;
    if (is_plain && has_payload && !skip(file, out->note.payload_bytes))
        return error_set(err, -EBADMSG, "it is cut short at offset %" PRIu64, file->offset);
    return 1;
}
