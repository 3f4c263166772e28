// event/event.h: events as the user names them, in perf's syntax.
#pragma once
#include "base/alloc.h"
#include "base/error.h"

#include <linux/perf_event.h>

#define PERF_ADVICE \
    "allow it with sysctl kernel.perf_event_paranoid=1, and in Docker --cap-add PERFMON"

enum {
    EVENT_MAX = 16
};

enum event_kind {
    EVENT_PERF,
    // Ours, which need no perf events.
    EVENT_CPU,
    EVENT_WALL,
    EVENT_OFFCPU,
};

struct event {
    char *name; // as typed, or from its name= term
    enum event_kind kind;
    // What the text says, as perf would set it. The period is 0 unless a term gave one.
    struct perf_event_attr attr;
    unsigned leader;   // the index of its group's first event, or its own
    bool names_levels; // it has u, k or h, so no level may be left out for lack of rights
    bool names_guest;  // it has G or H
    bool is_syscall;   // a tracepoint on a system call
    bool is_uprobe;
    bool most_precise; // P
    char *pmu;         // if it is bound to one, which may cover only some CPUs
    char *path;        // of a uprobe's file; NULL for any loaded one
    char *symbol;      // that a breakpoint or uprobe is yet to be set on
};

struct event_list {
    ARRAY(struct event) all;
};

// Parses a list such as "page-faults/period=50/,{cycles,instructions}:u". An unknown name gets a
// suggestion. Reads sysfs and tracefs.
int event_list_parse(const char *text, struct event_list *out, struct error *err);
void event_list_clear(struct event_list *list);

// The attributes for one CPU, which differ on a hybrid processor. False if the CPU lacks the event.
bool event_on_cpu(const struct event *event, int cpu, struct perf_event_attr *out);

bool event_is_clock(const struct perf_event_attr *attr);
// Whether it occurs only within the kernel, so that counting user code alone would give 0.
bool event_needs_kernel(const struct event *event);

// Says why an event could not be opened, and what would help. Returns `code`, a negative errno.
int event_explain(const struct event *event, int code, struct error *err);
