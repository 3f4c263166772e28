#include "base/lines.h"

#include "base/alloc.h"

#include <errno.h>
#include <fcntl.h>

#define BLOCK_BYTES (64 * KIB)
#define MAX_LINE_BYTES (64 * MIB)

// Returns the bytes that whole lines took up.
static size_t deliver(char *text, size_t size, line_reader *reader, void *context)
{
    char *line = text;
    for (char *end; (end = memchr(line, '\n', size - (size_t)(line - text))); line = end + 1) {
        size_t length = (size_t)(end - line) - (end > line && end[-1] == '\r');
        line[length] = '\0';
        reader(context, line, length);
    }
    return (size_t)(line - text);
}

// `offset` is NULL for a stream.
static int read_lines(int fd, off_t *offset, const char *start, size_t start_bytes,
                      line_reader *reader, void *context)
{
    ARRAY(char) text = {0};
    text.items = array_grow(NULL, 1, start_bytes + BLOCK_BYTES, &text.capacity);
    memcpy(text.items, start, start_bytes);
    ssize_t got = (ssize_t)start_bytes;
    do {
        text.count += (size_t)got;
        size_t used = deliver(text.items, text.count, reader, context);
        text.count -= used;
        memmove(text.items, text.items + used, text.count);
        ARRAY_RESERVE(text, text.count + BLOCK_BYTES);
        char *end = text.items + text.count;
        size_t room = text.capacity - text.count;
        got = offset ? pread(fd, end, room, (*offset += (off_t)used) + (off_t)text.count)
                     : read(fd, end, room);
    } while (got > 0 && text.count <= MAX_LINE_BYTES);

    int rc = got < 0 ? -errno : got > 0 ? -EFBIG : 0;
    if (!offset && rc == 0 && text.count) {
        text.items[text.count] = '\n';
        deliver(text.items, text.count + 1, reader, context);
    }
    ARRAY_FREE(text);
    return rc;
}

int lines_read(int fd, off_t *offset, line_reader *reader, void *context)
{
    return read_lines(fd, offset, "", 0, reader, context);
}

int lines_read_stream(int fd, const char *start, size_t start_bytes, line_reader *reader,
                      void *context)
{
    return read_lines(fd, NULL, start, start_bytes, reader, context);
}

size_t read_small_file(const char *path, char *text, size_t size)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? 0 : read(fd, text, size - 1);
    size_t length = got < 0 ? 0 : (size_t)got;
    text[length] = '\0';
    return length;
}

int write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return -errno;
        done += written < 0 ? 0 : (size_t)written;
    }
    return 0;
}
