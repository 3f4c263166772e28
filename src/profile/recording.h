// profile/recording.h: replays a perf.data file into the collector, following each of its
// processes.
#pragma once
#include "profile/collector.h"
#include "record/queue.h"
#include "source/perf_file.h"

struct recording {
    struct perf_file *file;
    struct collector *collector;
    struct queue queue;
    struct record_sink sink;
    struct table processes; // by pid
    // The threads that have ended most recently. They can still be sampled on their way out.
    pid_t exited[1024];
    size_t exits;
    struct record_mmap kernel; // its own mapping, without a path
    char kernel_anchor[32];    // the symbol whose address is that mapping's offset

    // Set by the owner before the first record.
    const char *wanted_event; // NULL for the first that has samples
    // Fetches a file by build id into debuginfod's cache. May be NULL.
    char *(*fetch)(const struct build_id *id, bool is_debug_file);

    // The results.
    size_t chosen;                 // an index into the file's events
    struct calltree named;         // its stacks, with their names in the collector
    ARRAY(uint64_t) sample_counts; // by event
};

#define RECORDING_NO_EVENT SIZE_MAX

void recording_init(struct recording *recording, struct perf_file *file,
                    struct collector *collector);
// Takes the file's next record.
void recording_add(struct recording *recording, const struct record *record, struct bytes raw);
// Replays what is still queued.
void recording_finish(struct recording *recording);
void recording_clear(struct recording *recording);
