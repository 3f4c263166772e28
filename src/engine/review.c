#include "engine/sampler.h"

// A thread that no hook has announced gets this long to reach one.
#define STRANGER_NS (500 * NS_PER_US)

// The thread's time that nothing in the profile stands for. It can be negative.
static int64_t rest_ns(const struct sampler *sampler, const struct watch *watch)
{
    return watch->cpu_ns - watch->start_cpu_ns -
           (int64_t)watch->thread->counted * sampler->sampling.period_ns;
}

// How many samples may be missing by chance alone.
static int64_t slack(const struct sampler *sampler, const struct watch *watch)
{
    if (watch->coverage == COVER_TIMER)
        return 2 * sampler->tick_ns / sampler->sampling.period_ns + 1;
    if (watch->coverage != COVER_SHARED || sampler_shared_was_full(sampler))
        return 0;
    // Each CPU's event is partway through a period, and the kernel swaps inherited events between
    // threads that take turns. That noise grows as a square root.
    int bits = 64 - __builtin_clzll(watch->thread->counted | 1);
    return (int64_t)sampler->shared_rings.by_cpu.count + (INT64_C(1) << bits / 2);
}

static void add_gap(struct sampler *sampler, struct watch *watch, enum mark gap, uint64_t count)
{
    collector_add_gap(sampler->collector, FEED_CPU, watch->thread, gap, count);
    watch->thread->counted += count;
    watch->window.kernel_gaps += gap == MARK_KERNEL ? count : 0;
}

// The clock says how much is missing, and the records say why.
static void explain(struct sampler *sampler, struct watch *watch, int64_t missing)
{
    if (missing <= 0)
        return;
    struct thread *thread = watch->thread;
    int64_t period_ns = sampler->sampling.period_ns;
    bool is_shared = watch->coverage == COVER_SHARED;
    uint64_t left = (uint64_t)missing;

    uint64_t *reported = is_shared ? &sampler->shared_lost : &thread->lost;
    uint64_t lost = (is_shared ? sampler_shared_was_full(sampler) : watch->was_full)
                        ? left
                        : MIN(left, *reported);
    *reported -= MIN(lost, *reported);
    add_gap(sampler, watch, MARK_LOST, lost);

    uint64_t throttled = MIN(left - lost, (uint64_t)(thread->throttled_ns / period_ns));
    thread->throttled_ns -= (int64_t)throttled * period_ns;
    add_gap(sampler, watch, MARK_THROTTLED, throttled);

    bool is_on_perf = is_shared || watch->coverage == COVER_OWN;
    add_gap(sampler, watch, is_on_perf ? sampler_silence(sampler) : MARK_UNSAMPLED,
            left - lost - throttled);
}

static int64_t missing(const struct sampler *sampler, const struct watch *watch)
{
    return rest_ns(sampler, watch) / sampler->sampling.period_ns - slack(sampler, watch);
}

void review_settle(struct sampler *sampler, struct watch *watch)
{
    if (!sampler->is_covering)
        return;
    explain(sampler, watch, missing(sampler, watch));
    int64_t rest = rest_ns(sampler, watch);
    probe_finish(sampler, watch, rest);
    if (watch->coverage == COVER_SHARED)
        sampler->short_ns += rest;
    // The next cover starts with a clean account.
    watch->start_cpu_ns = watch->cpu_ns;
    watch->thread->counted = 0;
}

static bool review_thread(struct sampler *sampler, struct watch *watch)
{
    if (watch->coverage == COVER_NONE) {
        if (!watch->is_out_of_reach && watch->cpu_ns - watch->start_cpu_ns >= STRANGER_NS)
            cover_thread(sampler, watch);
        else
            explain(sampler, watch, missing(sampler, watch));
        return false;
    }
    if (watch->coverage == COVER_TIMER) {
        // Time that a timer has not seen yet will come with its next sample, as overruns.
        uint64_t lost_ns = atomic_exchange(&watch->ticker->lost_ns, 0);
        add_gap(sampler, watch, MARK_LOST, lost_ns / (uint64_t)sampler->sampling.period_ns);
        judge_timer(sampler, watch);
        return false;
    }
    // One period is left, for a sample that is due this moment.
    explain(sampler, watch, missing(sampler, watch) - 1);
    watch->was_full = false;
    if (watch->probe && watch->coverage == COVER_SHARED &&
        watch->cpu_ns > 4 * sampler->sampling.period_ns)
        probe_discard(sampler, watch);
    return judge_perf(sampler, watch);
}

void review_note_cpu(struct sampler *sampler, struct watch *watch, int64_t cpu_ns)
{
    sampler->known_cpu_ns += MAX(cpu_ns - watch->cpu_ns, 0);
    watch->cpu_ns = MAX(cpu_ns, watch->cpu_ns);
}

// The host's CPU time that no thread's clock has shown, since we last looked for its owner.
static int64_t new_stray_ns(const struct sampler *sampler, int64_t host_cpu_ns)
{
    return host_cpu_ns - sampler->known_cpu_ns - sampler->stray_cpu_ns;
}

// Such time points to a thread that no hook or record has shown us.
static bool find_strangers(struct sampler *sampler, int64_t host_cpu_ns)
{
    int64_t growth_ns = new_stray_ns(sampler, host_cpu_ns);
    if (growth_ns >= 0 && growth_ns < STRANGER_NS)
        return false;
    sampler->stray_cpu_ns += growth_ns;
    return growth_ns > 0 && sampler_find_threads(sampler);
}

static void read_clocks(struct sampler *sampler, bool of_dormant)
{
    THREADS_EACH (thread, &sampler->collector->threads) {
        struct watch *watch = sampler_watch(sampler, thread->tid);
        if (watch->is_dormant != of_dormant)
            continue;
        int64_t cpu_ns = clock_thread_ns(thread->tid);
        watch->is_gone = cpu_ns < 0;
        watch->is_dormant = cpu_ns == watch->cpu_ns;
        review_note_cpu(sampler, watch, cpu_ns);
    }
}

bool review_threads(struct sampler *sampler, int64_t host_cpu_ns)
{
    // The clocks are read before the rings, so no sample of the time that they show is still due.
    struct threads *threads = &sampler->collector->threads;
    int64_t began_ns = clock_now_ns();
    read_clocks(sampler, false);
    if (new_stray_ns(sampler, host_cpu_ns) >= STRANGER_NS)
        read_clocks(sampler, true);
    sampler_drain(sampler);
    if (find_strangers(sampler, host_cpu_ns)) {
        THREADS_EACH (thread, threads) {
            if (thread->watch && thread->watch->coverage == COVER_NONE)
                review_note_cpu(sampler, thread->watch, clock_thread_ns(thread->tid));
        }
    }

    if (sampler->link->needs_scan || sampler->timer_samples)
        sampler->link->claim_tick_signal();

    bool wants_look = false;
    THREADS_EACH (thread, threads) {
        struct watch *watch = sampler_watch(sampler, thread->tid);
        if (watch->is_gone)
            sampler_bury(sampler, watch);
        else if (!watch->has_ended && sampler->is_covering)
            wants_look |= review_thread(sampler, watch);
    }
    sampler->reviewed_ns = began_ns;
    return wants_look;
}

void review_process(struct sampler *sampler, bool is_final)
{
    struct collector *collector = sampler->collector;
    int64_t period_ns = sampler->sampling.period_ns;
    int64_t host_cpu_ns = sampler_host_cpu_ns(sampler);
    // The counters also run while a virtual CPU is held up, which the CPU clocks leave out.
    int64_t cpu_ns = sampler->earlier_cpu_ns + MIN(totals_read(&sampler->totals), host_cpu_ns);
    cover_close_shared(sampler, false);
    // Every thread that has a part in that total must be known before the clocks are read.
    sampler_drain(sampler);
    if (is_final)
        read_clocks(sampler, true);
    review_threads(sampler, host_cpu_ns);

    if (sampler->waits.is_on)
        waits_look(sampler);
    int64_t now_ns = clock_now_ns();
    int64_t waiting_ns = 0; // known time that will be accounted for later
    THREADS_EACH (thread, &collector->threads) {
        struct watch *watch = sampler_watch(sampler, thread->tid);
        if (is_final && !watch->has_ended) {
            waits_settle(sampler, watch, now_ns);
            review_settle(sampler, watch);
        }
        // Or its sample would turn up in the interval in which the thread ends.
        if (watch->ring && probe_has_sample(watch))
            probe_finish(sampler, watch, rest_ns(sampler, watch) % period_ns);
        waits_pay(sampler, watch);
        waiting_ns += MAX(rest_ns(sampler, watch), 0);
    }
    probe_share_out(sampler, is_final);
    waiting_ns += is_final ? 0 : MAX(sampler->short_ns, 0);

    int64_t unknown_ns =
        cpu_ns - waiting_ns - (int64_t)collector_feed(collector, FEED_CPU)->tally.total * period_ns;
    int64_t noise_ns =
        cpu_ns / 50 +
        2 * MAX(period_ns, sampler->timer_samples || !sampler->has_perf ? sampler->tick_ns : 0);
    if (unknown_ns > noise_ns && sampler->is_covering)
        collector_add_gap(collector, FEED_CPU, &collector->program, MARK_UNSAMPLED,
                          (uint64_t)(unknown_ns / period_ns));
    if (is_final)
        sampler->earlier_cpu_ns = cpu_ns;
}
