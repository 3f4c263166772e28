// engine/events.h: SELFPROF_EVENT. Each event has a profile; this leads samples to them, and takes
// the samples of perf's own events. Helper thread only.
#pragma once
#include "engine/event_set.h"

struct events {
    struct event_set set;
    struct collector *collector;
    bool has_perf_events;
    bool needs_cpu; // samples of CPU time, which the waits need too
    bool needs_waits;
    bool names_data;
    bool was_full;
    uint64_t earlier[EVENT_MAX]; // what the feeds had counted when the events were opened
};

// Reads the list and sets up the collector's feeds. Once for each program.
int events_plan(struct events *events, const struct config *config, struct collector *collector,
                struct error *err);

// Opens perf's events, disabled.
int events_open(struct events *events, int epoll, struct error *err);
void events_add_rings(struct events *events, struct order *order);

// After a drain: marks what the counters have seen and the kernel's samples have not.
// `readings` are from before the drain.
void events_read(const struct events *events, struct reading readings[EVENT_MAX]);
void events_account(struct events *events, const struct reading readings[EVENT_MAX]);

// The feed that says what a count in an event's profile stands for.
const struct feed *events_feed(const struct events *events, size_t index);
