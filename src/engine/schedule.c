#include "engine/schedule.h"

#include "base/clock.h"
#include "base/macros.h"

// Early reviews come soon, so that a thread which needs a timer loses little before it has one.
#define MIN_REVIEW_NS (3 * NS_PER_MS)
#define MAX_REVIEW_NS (60 * NS_PER_MS)
// A review may read each thread's clock. This keeps that under 1% of a CPU.
#define REVIEW_NS_PER_THREAD (100 * NS_PER_US)
// We promise to lose at most 0.2 s or a tenth of the run, and never more than 5 s.
#define MIN_CHECKPOINT_NS (190 * NS_PER_MS)
#define MAX_CHECKPOINT_NS (4 * NS_PER_S)
#define CHECKPOINTS_PER_RUN 12
// Less CPU time than this between two reviews is idleness.
#define IDLE_NS (500 * NS_PER_US)

static void plan_checkpoint(struct schedule *schedule, int64_t now_ns)
{
    int64_t share_ns = (now_ns - schedule->started_ns) / CHECKPOINTS_PER_RUN;
    schedule->checkpoint_due_ns = now_ns + CLAMP(share_ns, MIN_CHECKPOINT_NS, MAX_CHECKPOINT_NS);
}

void schedule_start(struct schedule *schedule, int64_t now_ns)
{
    *schedule = (struct schedule){.started_ns = now_ns,
                                  .woken_ns = now_ns,
                                  .reviewed_ns = now_ns,
                                  .review_interval_ns = MIN_REVIEW_NS};
    plan_checkpoint(schedule, now_ns);
}

enum duty schedule_duty(struct schedule *schedule, int64_t now_ns)
{
    // If the next wake-up of this kind would come too late, it is better done now than on its own.
    int64_t next_ns = now_ns + MIN(now_ns - schedule->woken_ns, MIN_CHECKPOINT_NS / 2);
    schedule->woken_ns = now_ns;
    if (next_ns >= schedule->checkpoint_due_ns)
        return DUTY_CHECKPOINT;
    return now_ns - schedule->reviewed_ns >= schedule->review_interval_ns ? DUTY_REVIEW
                                                                          : DUTY_DRAIN;
}

void schedule_done(struct schedule *schedule, enum duty duty, int64_t now_ns,
                   const struct findings *findings)
{
    int64_t interval_ns =
        findings->wants_look ? MIN_REVIEW_NS : MIN(2 * schedule->review_interval_ns, MAX_REVIEW_NS);
    // A checkpoint may come right after a review, which is no time to judge idleness by.
    bool is_telling = now_ns - schedule->reviewed_ns >= MIN_REVIEW_NS;
    schedule->is_idle = is_telling && !findings->has_new_samples &&
                        findings->host_cpu_ns - schedule->host_cpu_ns < IDLE_NS;
    schedule->review_interval_ns =
        MAX(interval_ns, (int64_t)findings->threads * REVIEW_NS_PER_THREAD);
    schedule->reviewed_ns = now_ns;
    schedule->host_cpu_ns = findings->host_cpu_ns;
    schedule->has_unwritten = findings->has_unwritten;
    if (duty == DUTY_CHECKPOINT)
        plan_checkpoint(schedule, now_ns);
}

int64_t schedule_due_ns(const struct schedule *schedule)
{
    if (schedule->is_idle)
        return schedule->has_unwritten ? schedule->checkpoint_due_ns : INT64_MAX;
    return MIN(schedule->checkpoint_due_ns,
               schedule->reviewed_ns + 2 * schedule->review_interval_ns);
}

void schedule_wake(struct schedule *schedule, int64_t now_ns, bool timed_out)
{
    schedule->is_idle = false;
    if (timed_out)
        return;
    schedule->reviewed_ns = now_ns;
    schedule->review_interval_ns = MAX(schedule->review_interval_ns / 4, MIN_REVIEW_NS);
    if (!schedule->has_unwritten)
        plan_checkpoint(schedule, now_ns);
}
