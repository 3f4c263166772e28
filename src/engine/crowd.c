#include "engine/sampler.h"

#include "base/lines.h"

// So many threads may be the cause of a full ring, and so many busy ones are sure to be.
#define CROWD_PER_CPU 16
#define MOB_PER_CPU 64
#define MAX_MOB 2000
#define MOVE_READ_NS (2 * NS_PER_MS)

// Among hundreds of busy threads, the helper's fair share of a CPU is too small for the full rate.
// Timers take fewer samples, and their rings grow while they wait.
bool crowd_outruns_helper(const struct sampler *sampler)
{
    size_t threads = sampler->collector->threads.all.count;
    if (!sampler->shared_events.count || threads < CROWD_PER_CPU * cpu_count())
        return false;
    // "0.1 0.2 0.3 RUNNABLE/ALL LAST_PID"
    char load[128];
    read_small_file("/proc/loadavg", load, sizeof(load));
    *strchrnul(load, '/') = '\0';
    const char *runnable = strrchr(load, ' ');
    // With thousands of threads, the change itself would cost more samples than a rush does.
    return sampler_shared_was_full(sampler) ||
           (threads < MAX_MOB && runnable &&
            MIN(strtoul(runnable, NULL, 10), threads) > MOB_PER_CPU * cpu_count());
}

// This is long work, and the crowd may hold us up in the middle of it. So the rings are read on
// the way.
static void move_to_timers(struct sampler *sampler)
{
    int64_t read_at_ns = 0;
    THREADS_EACH (thread, &sampler->collector->threads) {
        pid_t tid = thread->tid;
        struct watch *watch = sampler_watch(sampler, tid);
        if (watch->slot)
            watch->slot->inherits = false;
        watch->has_shed |= watch->inherits;
        watch->inherits = false;
        if (watch->coverage != COVER_SHARED)
            continue;
        review_note_cpu(sampler, watch, clock_thread_ns(tid));
        if (clock_now_ns() >= read_at_ns) {
            sampler_read_rings(sampler);
            read_at_ns = clock_now_ns() + MOVE_READ_NS;
        }
        // One that has just ended is settled as what it was.
        if (!cover_by_timer(sampler, watch) && clock_thread_ns(tid) >= 0)
            cover_thread(sampler, watch);
    }
}

void crowd_stop_sharing(struct sampler *sampler)
{
    sampler->link->cannot_share = sampler->link->needs_scan = true;
    move_to_timers(sampler);
    sampler_read_rings(sampler);
    cover_close_shared(sampler, true);
    // Those that we heard of meanwhile.
    move_to_timers(sampler);
}
