// output/perf_data.h: writes a profile's samples as perf.data, with their finished call chains.
//
// It uses perf's pipe form, which has no table of contents. So the file is valid after every
// addition, and all processes of a run can add to one.
#pragma once
#include "output/format.h"
#include "profile/collector.h"

struct perf_data;

// `event` and `collector` are borrowed. `feed` says what a count stands for.
struct perf_data *perf_data_create(const struct event *event, const struct feed *feed,
                                   struct collector *collector, pid_t pid);
// Accepts NULL.
void perf_data_destroy(struct perf_data *data);

// Buffers an entry, after any names and mappings that it needs.
void perf_data_add(struct perf_data *data, const struct entry *entry);

// Empties the buffer, once PERF_DATA_FORMAT has written it.
void perf_data_written(struct perf_data *data);
