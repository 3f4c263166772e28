#include "engine/sampler.h"
#include "engine/seccomp_probe.h"

#include <fcntl.h>

// How much a thread with its own ring may compute before a sleeping helper hears of it.
#define THREAD_ALARM_NS (4 * NS_PER_MS)

static int64_t process_cpu_ns(void)
{
    int64_t helper_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - helper_ns;
}

int64_t sampler_host_cpu_ns(const struct sampler *sampler)
{
    return MAX(process_cpu_ns() - sampler->process_start_ns, 0);
}

// Finds out what this user may see.
static int try_perf(struct sampler *sampler)
{
    if (sampler->link->perf_would_kill || seccomp_probe_kills_perf())
        return -EPERM;
    // On the helper itself, which is cheap; the host's threads get theirs when sampling starts.
    sampler->sampling.with_kernel = true;
    int rc = totals_open(&sampler->totals, 0, true);
    if (rc == -EACCES) {
        sampler->sampling.with_kernel = false;
        rc = totals_open(&sampler->totals, 0, false);
    }
    totals_close(&sampler->totals);
    return rc;
}

void sampler_set_alarms(struct sampler *sampler, bool on)
{
    totals_set_alarms(&sampler->totals, on);
    // Only a CPU timer notices a thread that stays in the kernel. One that is left over costs a
    // single wake-up, so these are never turned off.
    ARRAY_EACH (entry, sampler->readers) {
        struct watch *watch = *entry;
        if (!on || watch->coverage != COVER_OWN)
            continue;
        if (watch->alarm < 0)
            watch->alarm =
                cpu_timer_create(watch->thread->tid, SIGNAL_WAKE, sampler->link->helper_tid, NULL);
        if (watch->alarm >= 0)
            cpu_timer_set(watch->alarm, THREAD_ALARM_NS, 0);
    }
    sampler->link->is_asleep = on;
}

int sampler_start(struct sampler *sampler, struct link *link, struct events *events, int epoll,
                  struct error *err)
{
    sampler->link = link;
    sampler->events = events;
    sampler->collector = events->collector;
    sampler->epoll = epoll;
    sampler->random = (uint64_t)clock_now_ns();
    sampler->tick_ns = clock_tick_ns();
    sampler->sampling.period_ns = link->config.period_ns;
    // Not /proc/self, whose list is empty once the main thread has ended.
    sampler->maps_fd = open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    sampler->collector->own.maps.look_again = sampler_look_again;
    sampler->collector->own.maps.context = sampler;
    link->covers_threads = link->times_threads = false;

    sampler->perf_refusal = link->config.engine == ENGINE_TIMER ? 0 : try_perf(sampler);
    sampler->has_perf = link->config.engine != ENGINE_TIMER && !sampler->perf_refusal;
    if (!sampler->has_perf && link->config.engine == ENGINE_PERF)
        return error_set(err, -EPERM, CONFIG_PREFIX "ENGINE=perf, but perf_event_open fails: %s",
                         strerrordesc_np(-sampler->perf_refusal));
    sampler_drain(sampler);
    sampler_find_threads(sampler);
    return 0;
}

static void switch_on(struct sampler *sampler)
{
    struct link *link = sampler->link;
    sampler_drain(sampler);
    sampler->has_scanned = false;
    sampler->is_covering = sampler->events->needs_cpu;
    sampler->waits.is_on = sampler->events->needs_waits;
    sampler->waits.since_ns = sampler->waits.due_ns = clock_now_ns();
    cover_plan(sampler);
    sampler->totals.are_complete = sampler->has_perf;
    THREADS_EACH (thread, &sampler->collector->threads) {
        struct watch *watch = sampler_watch(sampler, thread->tid);
        if (watch->has_ended)
            continue;
        if (sampler->has_perf &&
            totals_open(&sampler->totals, thread->tid, sampler->sampling.with_kernel) < 0)
            sampler->totals.are_complete = false;
        watch->start_cpu_ns = watch->cpu_ns = MAX(clock_thread_ns(thread->tid), 0);
        if (sampler->is_covering)
            cover_thread(sampler, watch);
    }
    sampler->known_cpu_ns = sampler->stray_cpu_ns = sampler->stretch.turns.cpu_ns = 0;
    sampler->process_start_ns = process_cpu_ns();
    link->times_threads = sampler->waits.is_on;
    link->covers_threads = sampler->is_covering;
}

static void switch_off(struct sampler *sampler)
{
    sampler->link->covers_threads = sampler->link->times_threads = sampler->link->needs_scan =
        false;
    sampler->is_covering = sampler->waits.is_on = false;
    THREADS_EACH (thread, &sampler->collector->threads) {
        struct watch *watch = sampler_watch(sampler, thread->tid);
        cover_release(sampler, watch);
        waits_settle(sampler, watch, 0);
        watch->inherits = watch->has_shed = watch->is_out_of_reach = false;
        if (watch->slot)
            watch->slot->inherits = false;
    }
    cover_close_shared(sampler, true);
    totals_close(&sampler->totals);
}

void sampler_switch(struct sampler *sampler, bool on)
{
    if (on)
        switch_on(sampler);
    else
        switch_off(sampler);
}

static void free_memory(struct sampler *sampler)
{
    probe_clear_witnesses(sampler);
    order_clear(&sampler->order);
    ARRAY_FREE(sampler->totals.fds);
    ARRAY_FREE(sampler->shared_rings.by_cpu);
    ARRAY_FREE(sampler->shared_events);
    ARRAY_FREE(sampler->readers);
    free(sampler->waits.copy);
}

void sampler_stop(struct sampler *sampler)
{
    switch_off(sampler);
    THREADS_EACH (thread, &sampler->collector->threads) {
        struct slot *slot = thread->watch->slot;
        if (slot) {
            memcpy(slot->name, thread->name, sizeof(thread->name));
            slot->coverage = COVER_NONE;
            slot->probe_odds = 0;
            slot_list_push(&sampler->link->started, LINK_STARTED, slot);
        }
        sampler_free_watch(sampler, thread->watch);
    }
    close_fd(&sampler->maps_fd);
    free_memory(sampler);
    *sampler = (struct sampler){
        .earlier_cpu_ns = sampler->earlier_cpu_ns,
        .interrupts = sampler->interrupts,
        .timer_samples = sampler->timer_samples,
    };
}

void sampler_forget(struct sampler *sampler)
{
    if (sampler->collector) {
        ARRAY_EACH (thread, sampler->collector->threads.all)
            free((*thread)->watch);
    }
    free_memory(sampler);
    *sampler = (struct sampler){0};
}
