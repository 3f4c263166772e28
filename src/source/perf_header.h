// source/perf_header.h: what a perf.data file says about itself: its events and features, whether
// from its header or from a pipe's records. Private to the reader.
#pragma once
#include "source/perf_file.h"

// Reads the rest of a file-form header, and sets where the records are.
int perf_header_read(struct perf_file *file, struct error *err);

// Takes in a record that describes the file. Returns false if it is damaged.
bool perf_header_note(struct perf_file *file, const struct record *record);

void perf_header_clear(struct perf_file *file);
