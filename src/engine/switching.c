// The kernel stops and starts a thread's perf events at each context switch. In a virtual machine
// that takes ten microseconds for one that samples, and one for any other, while a timer costs
// nothing. So threads that take short turns go to timers, and give up their events.
//
// That costs resolution and kernel frames. It is done only if the events also miss a tenth of the
// process's time: the kernel's part, or their own stopping and starting.
#include "engine/sampler.h"

#include "base/lines.h"

#define STRETCH_NS (50 * NS_PER_MS)
// Some steps cannot be undone, so they wait until this is more than a start on cold caches.
#define LASTING_STRETCHES 3
#define SHORT_TURN_NS (200 * NS_PER_US)
#define ENOUGH_TURNS 16
// So many of the threads on inherited events speak for all of them.
#define MAX_ASKED 16
// Starting and joining a thread takes a few turns, and probes are made for those.
#define TURNS_PER_THREAD 16
// Without records, each unloading of a library would cost two readings of the maps.
#define UNLOADING_NS (100 * NS_PER_MS)

static bool are_short(struct turns turns)
{
    return turns.count >= ENOUGH_TURNS && turns.count * SHORT_TURN_NS > turns.cpu_ns;
}

// Since they were last enough to judge by.
static struct turns new_turns(struct watch *watch)
{
    // "time on the CPU, time waiting for it, turns"
    char text[128];
    AUTO_FREE char *path = must_format("/proc/self/task/%d/schedstat", watch->thread->tid);
    read_small_file(path, text, sizeof(text));
    const char *last = strrchr(text, ' ');
    struct turns all = {last ? strtoll(last, NULL, 10) : 0, watch->cpu_ns};
    struct turns turns = {all.count - watch->turns.count, all.cpu_ns - watch->turns.cpu_ns};
    if (turns.count >= ENOUGH_TURNS)
        watch->turns = all;
    return turns;
}

bool switching_is_frequent(struct watch *watch)
{
    return are_short(new_turns(watch));
}

// Ends a stretch of the process's time, and returns whether switching may have been costly in it.
static bool end_stretch(struct sampler *sampler, int64_t host_cpu_ns)
{
    struct stretch before = sampler->stretch;
    struct stretch now = sampler->stretch = (struct stretch){
        .turns = {clock_switches(RUSAGE_SELF) - clock_switches(RUSAGE_THREAD), host_cpu_ns},
        .perf_samples = sampler->interrupts - sampler->timer_samples,
    };
    struct turns turns = {now.turns.count - before.turns.count -
                              before.ended_threads * TURNS_PER_THREAD,
                          now.turns.cpu_ns - before.turns.cpu_ns};
    int64_t seen_ns =
        (int64_t)(now.perf_samples - before.perf_samples) * sampler->sampling.period_ns;
    return are_short(turns) && seen_ns + sampler->sampling.period_ns < turns.cpu_ns / 10 * 9;
}

static void relieve_own_rings(struct sampler *sampler)
{
    THREADS_EACH (thread, &sampler->collector->threads) {
        struct watch *watch = sampler_watch(sampler, thread->tid);
        if (watch->ring && !watch->is_dormant && switching_is_frequent(watch))
            cover_by_timer_alone(sampler, watch);
    }
}

static void close_inherited_events(struct sampler *sampler)
{
    struct turns sum = {0};
    int asked = 0;
    THREADS_EACH (thread, &sampler->collector->threads) {
        struct watch *watch = sampler_watch(sampler, thread->tid);
        if (watch->inherits && !watch->is_dormant && !watch->has_ended && asked++ < MAX_ASKED) {
            struct turns turns = new_turns(watch);
            sum = (struct turns){sum.count + turns.count, sum.cpu_ns + turns.cpu_ns};
        }
    }
    if (are_short(sum))
        crowd_stop_sharing(sampler);
    // Threads on inherited events need the counters, to wake an idle helper.
    if (!sampler->shared_events.count) {
        sampler->link->cannot_share = true;
        totals_close(&sampler->totals);
    }
}

void switching_check(struct sampler *sampler, int64_t host_cpu_ns)
{
    if (!sampler->is_covering || !sampler->has_perf ||
        sampler->link->config.engine == ENGINE_PERF ||
        host_cpu_ns - sampler->stretch.turns.cpu_ns < STRETCH_NS)
        return;
    bool is_costly =
        end_stretch(sampler, host_cpu_ns) && clock_now_ns() - sampler->unloaded_ns >= UNLOADING_NS;
    sampler->costly_stretches = is_costly ? sampler->costly_stretches + 1 : 0;
    if (is_costly)
        relieve_own_rings(sampler);
    if (sampler->costly_stretches >= LASTING_STRETCHES)
        close_inherited_events(sampler);
}
