// base/lines.h: reads a file line by line, without stdio's locks and copies.
#pragma once
#include <stddef.h>
#include <sys/types.h>

// `line` has no line end, is NUL-terminated and may be changed.
typedef void line_reader(void *context, char *line, size_t length);

// Reads the whole lines from *offset on and moves *offset past them, so a growing file can be read
// again later. A last line without its newline is left. Returns 0 or a negative errno.
int lines_read(int fd, off_t *offset, line_reader *reader, void *context);

// For the files of /proc and /sys. Leaves a string, which is empty on failure, and returns its
// length.
size_t read_small_file(const char *path, char *text, size_t size);
