// engine/helper_state.h: what the helper thread's three files share.
//
//   helper.c    the loop: sleep, then do what is due
//   profiling.c start, switch on and off, checkpoint, finish
//   requests.c  what the hooks and the API ask for
#pragma once
#include "engine/outputs.h"
#include "engine/sampler.h"
#include "engine/schedule.h"
#include "engine/sleep.h"
#include "engine/stat.h"

struct helper {
    struct link *link;
    struct collector *collector;
    struct sampler sampler;
    struct events events;
    struct stat_counters stat;
    struct outputs outputs;
    struct schedule schedule;
    struct sleeper sleeper;
    int handover; // -1 unless children may need the files

    bool is_watching; // the sampler follows the threads, even while it is off
    bool is_on;
    // The program has started or stopped sampling itself, so SELFPROF_DELAY no longer does.
    bool is_overruled;
    bool should_be_on;
    struct tally at_reset;
    int64_t cpu_at_reset_ns;

    int64_t paced_at_ns;
    struct request *stop;
    int orphan_status; // the host's exit status, if its threads are all gone; else -1
};

// What an epoll event is about, if not a ring. Those have a thread id or 0.
#define SIGNAL_EVENT (UINT64_C(1) << 32)
#define HANDOVER_EVENT (UINT64_C(2) << 32)

int profiling_start(struct helper *helper, struct error *err);
void profiling_switch(struct helper *helper, bool on);
void profiling_checkpoint(struct helper *helper);
// Switches on, or goes on to the next interval, if it is time to. Returns when it next will be.
int64_t profiling_follow_timeline(struct helper *helper);
// The files may be out of reach from now on.
void profiling_seal(struct helper *helper);
// These two take the helper, to run under a guard.
void profiling_finish(void *context);
void profiling_release(void *context);

// Stops at REQUEST_STOP, which it leaves in `helper->stop`.
void requests_serve(struct helper *helper);
