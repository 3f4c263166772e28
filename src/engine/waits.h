// engine/waits.h: the time that threads spend off the CPU, for the wall and offcpu profiles.
// Helper thread only.
//
// The amounts are exact: elapsed time, less the CPU clock, less the kernel's count of the wait for
// a CPU, is time blocked. The stacks are sampled: the helper looks at each thread, and reads a
// blocked one's stack where it lies. No thread is ever disturbed, and no perf event is needed.
#pragma once
#include "profile/collector.h"

// One thread's account. All zero until its first look.
struct waiter {
    int64_t looked_ns;
    int64_t moved_ns;
    int64_t cpu_ns;
    int64_t queued_ns;       // the kernel's count
    int64_t blocked_owed_ns; // not in the profile yet; can be negative
    int64_t queued_owed_ns;
    bool is_blocked;    // at `stack`, as of the last look
    struct stack stack; // where it was last seen blocked
    int files[2];       // in /proc, plus 1; 0 if they are not kept open
};

struct sampler;
struct watch;

struct waits {
    bool is_on;
    int64_t since_ns;
    int64_t due_ns;
    int64_t crumbs_ns; // what ended threads have left, each less than a period
    unsigned kept_files;
    uint8_t *copy;
};

// Looks at the threads whose turn it is, and sets `due_ns`.
void waits_look(struct sampler *sampler);
// A thread has just been sampled on the CPU, which is where it had been waiting to go on.
void waits_note_sample(struct sampler *sampler, struct watch *watch);
// Puts what is owed to a blocked thread in the profile.
void waits_pay(struct sampler *sampler, struct watch *watch);
// Closes a thread's account, as of when it ended or sampling stopped.
void waits_settle(struct sampler *sampler, struct watch *watch, int64_t at_ns);
