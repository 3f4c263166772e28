// engine/sleep.h: how the helper waits for its descriptors and for SIGNAL_WAKE.
//
// A signalfd joins the two, but the kernel wakes whoever polls one for every signal in the process,
// the host's and our own ticks alike. So the helper waits for the signal alone where it can, and
// looks at its descriptors afterwards.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>

#define SLEEP_FOREVER INT64_MAX

struct sleeper {
    int epoll;
    int signals; // the signalfd, which is in `epoll`

    // The stretch of time in which needless wake-ups are being counted.
    int64_t since_ns;
    int64_t switches_before;
    int64_t sleeps;
    int64_t polls_until_ns;
};

struct waking {
    struct epoll_event events[16];
    int count;
    bool timed_out;
};

// `patience_ns` is how long the descriptors can do without a look: from 0 to SLEEP_FOREVER.
void sleep_until(struct sleeper *sleeper, int64_t due_ns, int64_t patience_ns, struct waking *out);
