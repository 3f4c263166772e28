// engine/outputs.h: this process's share in the files of its run: one for each output and event.
// Helper thread only.
#pragma once
#include "engine/events.h"
#include "engine/link.h"
#include "output/perf_data.h"
#include "output/run_file.h"

struct output {
    struct run_file file;
    unsigned profile;
    // What waits to be written. It is kept after a failed write, for the next try.
    struct calltree unwritten;
    struct perf_data *data; // instead, for perf.data
    struct error failure;
};

struct outputs {
    struct link *link;
    struct events *events;
    char **environment; // a copy, if a name uses it
    unsigned interval;
    struct error stuck; // why the next interval's files could not be opened
    bool was_stuck;
    bool has_warned;
    unsigned count;
    struct output all[CONFIG_MAX_FILES];
    // By profile: all that this process has added in this interval.
    struct calltree kept[EVENT_MAX];
};

// Sets `link->run.number` if this process begins the run, and `link->is_sealed` if the files had
// to be handed to it.
int outputs_open(struct outputs *outputs, struct link *link, struct events *events,
                 struct error *err);

void outputs_pin(struct outputs *outputs, struct handed_fds *out);

// Appends what the collector has gathered.
void outputs_checkpoint(struct outputs *outputs);
// After a checkpoint: leaves each stack once in the files.
void outputs_merge(struct outputs *outputs);
// After a checkpoint: takes this process's stacks out again.
void outputs_withdraw(struct outputs *outputs);
// After a checkpoint: writes this process's stacks to another file.
int outputs_dump(struct outputs *outputs, const char *path);

// After a checkpoint: goes on in another interval's files. If those cannot be opened, it stays in
// the present ones.
void outputs_rotate(struct outputs *outputs, unsigned interval);

// Appends the rest and leaves the files. Returns false, with a warning, if something is missing.
// `notes` are message lines, for a format that shows them.
bool outputs_close(struct outputs *outputs, const char *notes);
