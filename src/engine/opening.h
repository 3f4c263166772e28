// engine/opening.h: opens all the files of one interval, or none: one for each output and event.
#pragma once
#include "engine/link.h"
#include "event/event.h"
#include "output/run_file.h"

struct opening {
    // In.
    const struct link *link;
    const struct event_list *events;
    char **environment;
    unsigned interval;
    bool begins_run;
    // In and out: descriptors from a process that could open the files, if this one cannot.
    struct handed_fds handed;
    // Out, with the events of one output side by side.
    unsigned count;
    struct run_file files[CONFIG_MAX_FILES];
};

// -EEXIST if the run has to take another number.
int opening_run(struct opening *opening, struct error *err);
