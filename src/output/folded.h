// output/folded.h: folded stacks, "outermost;...;leaf count" on each line, from and to a call tree
// whose keys are names.
#pragma once
#include "base/names.h"
#include "profile/calltree.h"

// Writes each stack once, in byte order, at the descriptor's position. Every write() holds whole
// lines. Returns 0 or a negative errno.
int folded_write(int fd, const struct calltree *tree, const struct names *names);

// Adds the lines of a file that we wrote. One that was cut short is left out.
int folded_read(int fd, struct calltree *tree, struct names *names);
