// engine/event_set.h: the user's events, opened on each CPU and inherited by every new thread, so
// that no hook is needed to follow them. Helper thread only.
#pragma once
#include "profile/collector.h"
#include "source/cpu_rings.h"

struct opened_event {
    ARRAY(int) fds;
    size_t cpus; // that it is open on, for each thread
    int file;    // a uprobe's, if it has a path
    char file_path[64];
    struct record_layout layout;
};

struct event_set {
    struct event_list list;
    struct opened_event opened[EVENT_MAX];
    struct layouts layouts;
    pid_t first_tid;
    struct cpu_rings rings; // the events write to them if they are open
};

// Sets breakpoints and uprobes on their symbols. Returns -ESRCH if this program lacks one.
int event_set_resolve(struct event_set *set, struct collector *collector, struct error *err);

// Opens the events, disabled, on each thread that there is. Event i's records go to feed
// FEED_FIRST_EVENT + i.
int event_set_open(struct event_set *set, const struct threads *threads, struct error *err);
void event_set_enable(const struct event_set *set, bool on);

struct reading {
    uint64_t count;
    double share; // of its time that the event had a counter
};

struct reading event_set_read(const struct event_set *set, size_t index);

// Each new thread sets its uprobes anew, and cannot be created if that fails. So they have to go
// before the process loses its privileges. Returns whether there were any.
bool event_set_close_uprobes(struct event_set *set);
// `were_inherited` is true in the child of a fork, where only the memory is left to free.
void event_set_close(struct event_set *set, bool were_inherited);
