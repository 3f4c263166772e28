// engine/schedule.h: when the helper reviews its threads and writes a checkpoint.
//
// A wake-up costs more than unwinding a whole batch. So the work rides on the wake-ups that rings
// cause, a timeout steps in only when those stay away, and there is none while the host idles.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum duty {
    DUTY_DRAIN,
    DUTY_REVIEW,
    DUTY_CHECKPOINT, // includes a review
};

struct findings {
    int64_t host_cpu_ns;
    size_t threads;
    bool wants_look;
    bool has_new_samples;
    bool has_unwritten;
};

struct schedule {
    int64_t started_ns;
    int64_t woken_ns;
    int64_t reviewed_ns;
    int64_t review_interval_ns;
    int64_t checkpoint_due_ns;
    int64_t host_cpu_ns; // at the last review
    bool is_idle;
    bool has_unwritten;
};

void schedule_start(struct schedule *schedule, int64_t now_ns);

// Call once for each wake-up.
enum duty schedule_duty(struct schedule *schedule, int64_t now_ns);
// After a review or a checkpoint.
void schedule_done(struct schedule *schedule, enum duty duty, int64_t now_ns,
                   const struct findings *findings);

// When to wake if no ring has; INT64_MAX if nothing is due until the host stirs.
int64_t schedule_due_ns(const struct schedule *schedule);
// After a sleep that began idle.
void schedule_wake(struct schedule *schedule, int64_t now_ns, bool timed_out);
