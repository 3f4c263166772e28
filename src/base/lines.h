// base/lines.h: reads and writes files without stdio's locks and copies.
#pragma once
#include <stddef.h>
#include <sys/types.h>

// `line` has no line end, is NUL-terminated and may be changed.
typedef void line_reader(void *context, char *line, size_t length);

// Reads the whole lines from *offset on and moves *offset past them, so a growing file can be read
// again later. A last line without its newline is left. Returns 0 or a negative errno.
int lines_read(int fd, off_t *offset, line_reader *reader, void *context);

// Reads to the end of any file or pipe, after the `start_bytes` that were read from it already.
// A last line needs no newline. It stops early, with -EFBIG, at a line of over 64 MiB.
int lines_read_stream(int fd, const char *start, size_t start_bytes, line_reader *reader,
                      void *context);

// For the files of /proc and /sys. Leaves a string, which is empty on failure, and returns its
// length.
size_t read_small_file(const char *path, char *text, size_t size);

// Returns 0 or a negative errno.
int write_all(int fd, const void *bytes, size_t size);
