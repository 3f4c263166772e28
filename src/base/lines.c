#include "base/lines.h"

#include "base/alloc.h"

#include <errno.h>
#include <fcntl.h>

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

int lines_read(int fd, off_t *offset, line_reader *reader, void *context)
{
    ARRAY(char) text = {0};
    ssize_t got;
    for (;;) {
        ARRAY_RESERVE(text, text.count + 32 * KIB);
        got = pread(fd, text.items + text.count, text.capacity - text.count,
                    *offset + (off_t)text.count);
        if (got <= 0)
            break;
        text.count += (size_t)got;
        size_t used = deliver(text.items, text.count, reader, context);
        text.count -= used;
        *offset += (off_t)used;
        memmove(text.items, text.items + used, text.count);
    }
    int rc = got < 0 ? -errno : 0;
    ARRAY_FREE(text);
    return rc;
}

size_t read_small_file(const char *path, char *text, size_t size)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? 0 : read(fd, text, size - 1);
    size_t length = got < 0 ? 0 : (size_t)got;
    text[length] = '\0';
    return length;
}
