// engine/stat.h: SELFPROF_STAT. The run's first process counts events for itself and for all the
// threads and processes that descend from it. Helper thread only.
#pragma once
#include "engine/event_set.h"
#include "engine/link.h"

struct thread_counts {
    pid_t tid;
    char name[THREAD_NAME_BYTES];
    uint64_t counts[EVENT_MAX];
};

struct stat_counters {
    struct event_set set;
    struct order order;
    bool by_thread;
    bool has_seen_exit;
    struct threads names;
    ARRAY(struct thread_counts) ended;
    struct table by_tid; // into `ended`, from 1
    uint64_t totals[EVENT_MAX];
    double shares[EVENT_MAX];
};

// Opens the counters, disabled. Does nothing if there is nothing to count.
int stat_open(struct stat_counters *stat, const struct link *link, struct collector *collector,
              int epoll, struct error *err);
// Takes in the counts of the threads that have ended.
void stat_drain(struct stat_counters *stat);
// Closes the counters, and replaces `message` with their totals so far.
void stat_close(struct stat_counters *stat, const char *program, struct message *message);
// In the child of a fork, which its parent counts.
void stat_forget(struct stat_counters *stat);
