// output/folded.h: folded stacks, "outermost;...;leaf count" on each line. The two halves of
// FOLDED_FORMAT.
#pragma once
#include "output/format.h"

// Each stack once, in byte order, and whole lines in every write(). A baseline comes as a first
// count, which is how flamegraph.pl takes two profiles.
int folded_write(int fd, bool is_first, const struct addition *addition);

// From any tool or editor. Reads on past a bad line, and describes the first.
int folded_read(struct input_stream in, struct stacks *out, struct error *err);

// "12", "12.5" or, as some tools print them, "1.25e+06".
bool folded_read_count(const char *text, uint64_t *whole, uint64_t *billionths);
// For a count that is not negative.
void folded_put_baseline(struct out_buffer *out, double count);
