#include "base/lines.h"
#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

bool source_open(const char *path, struct source *out)
{
    bool is_stdin = strcmp(path, "-") == 0;
    *out = (struct source){.name = is_stdin ? "standard input" : path,
                           .fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC)};
    ssize_t got = out->fd < 0 ? -1 : 1;
    while (got > 0 && out->start_bytes < sizeof(out->start)) {
        got = read(out->fd, out->start + out->start_bytes, sizeof(out->start) - out->start_bytes);
        out->start_bytes += got > 0 ? (size_t)got : 0;
    }
    struct stat status;
    if (got < 0 || fstat(out->fd, &status) < 0) {
        complain("cannot read %s: %s", out->name, strerror(errno));
        close_fd(&out->fd);
        return false;
    }
    out->size = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    return true;
}

bool source_is_perf_data(const struct source *source)
{
    return source->start_bytes >= sizeof(uint64_t) && perf_file_has_magic(source->start);
}

// The file form has its features at its end, so one that comes through a pipe is stored first.
static bool make_seekable(struct source *source)
{
    AUTO_FCLOSE FILE *copy = tmpfile();
    char block[64 * KIB];
    ssize_t got = (ssize_t)source->start_bytes;
    memcpy(block, source->start, source->start_bytes);
    while (copy && got > 0 && write_all(fileno(copy), block, (size_t)got) == 0)
        got = read(source->fd, block, sizeof(block));
    if (got != 0 || dup2(fileno(copy), source->fd) < 0) {
        complain("cannot store %s in a temporary file: %s", source->name, strerror(errno));
        return false;
    }
    return true;
}

struct perf_file *source_open_perf_data(struct source *source)
{
    struct bytes start = {(const uint8_t *)source->start, source->start_bytes};
    if (!source->size && source_is_perf_data(source) && !perf_file_is_pipe_form(start) &&
        !make_seekable(source))
        return NULL;
    struct error err;
    struct perf_file *file;
    if (perf_file_open(source->fd, start, &file, &err) == 0)
        return file;
    complain("%s: %s", source->name, err.text);
    perf_file_close(file);
    return NULL;
}
