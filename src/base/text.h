// base/text.h: makes names from the profiled program safe to write, and compares typed words.
// Allocates nothing.
#pragma once
#include <stdbool.h>
#include <stddef.h>

// Leaves printable UTF-8 of the same length: control characters and broken sequences become '?',
// and unusual white space becomes '_'.
void text_make_printable(char *text, size_t length);

// The number of single-letter edits between two short words, whatever their case.
size_t text_distance(const char *a, size_t a_length, const char *b, size_t b_length);

// Moves *text past leading white space and returns its length without the trailing.
size_t text_trim(const char **text, size_t length);

// The index of `text`, in any letter case, in a list that ends with NULL; or -1.
int text_choice(const char *text, const char *const *words);

// In any letter case.
bool text_ends_with(const char *text, const char *ending);
