// output/folded.h: folded stacks, "outermost;...;leaf count" on each line, from and to a call tree
// whose keys are names.
#pragma once
#include "base/error.h"
#include "profile/calltree.h"

// Writes each stack once, in byte order, at the descriptor's position. Every write() holds whole
// lines. Returns 0 or a negative errno.
int folded_write(int fd, const struct calltree *tree, const struct names *names);

// Adds the lines of a run's file. One that was cut short is left out.
int folded_read(int fd, struct calltree *tree, struct names *names);

// Adds the lines of a file or pipe from any tool or editor, after the `start_bytes` that were read
// from it already. Reads on past a bad line, and describes the first.
int folded_import(int fd, const char *start, size_t start_bytes, struct calltree *tree,
                  struct names *names, struct error *err);
