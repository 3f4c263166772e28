// engine/outputs.h: this process's share in the files of its run. Helper thread only.
#pragma once
#include "engine/link.h"
#include "output/run_file.h"
#include "profile/collector.h"

struct output {
    struct run_file file;
    struct calltree unwritten; // kept after a failed write, for the next try
    struct error failure;
};

struct outputs {
    struct link *link;
    struct collector *collector;
    unsigned count;
    struct output all[CONFIG_MAX_OUTPUTS];
};

// Sets `link->run.number` if this process begins the run, and `link->is_sealed` if the files had
// to be handed to it.
int outputs_open(struct outputs *outputs, struct link *link, struct collector *collector,
                 struct error *err);

void outputs_pin(struct outputs *outputs, struct handed_fds *out);

// Appends what the collector has gathered.
void outputs_checkpoint(struct outputs *outputs);

// Appends the rest and leaves the files. Returns false, with a warning, if something is missing.
bool outputs_close(struct outputs *outputs);
