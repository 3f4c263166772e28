// engine/totals.h: counters of CPU time that new threads inherit, so that they cover even threads
// we never hear of. They give the total, and wake an idle helper. All zero is an empty set.
#pragma once
#include "base/alloc.h"

#include <sys/types.h>

struct totals {
    ARRAY(int) fds;
    bool are_complete; // set by the owner once every thread has one
};

// Counts a thread and its future threads. Returns 0 or a negative errno.
int totals_open(struct totals *totals, pid_t tid, bool with_kernel);
void totals_close(struct totals *totals);

// In nanoseconds; INT64_MAX unless they are complete.
int64_t totals_read(const struct totals *totals);
// While on, a thread that computes sends SIGNAL_WAKE to the thread that opened the counters.
void totals_set_alarms(const struct totals *totals, bool on);
