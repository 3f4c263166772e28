#include "engine/summary.h"

#include "engine/message.h"

#include <inttypes.h>

// Fewer than this many samples are no evidence of anything.
#define MIN_WARNED_SAMPLES 20

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 100;
}

static void warn_of_gaps(struct message *warnings, const struct tally *tally, bool counts_events)
{
    const struct {
        enum mark mark;
        double tolerated_percent;
        const char *advice;
    } flaws[] = {
        {MARK_LOST, 1,
         counts_events ? "raise SELFPROF_PERIOD or `ulimit -l`"
                       : "lower SELFPROF_FREQ or raise `ulimit -l`"},
        {MARK_THROTTLED, counts_events ? 0 : 1,
         "sample less often or raise kernel.perf_event_max_sample_rate"},
        {MARK_KERNEL, 20, "this user may not sample there; " PERF_ADVICE},
        {MARK_UNSAMPLED, 20,
         "those threads end too soon, switch too often, or are out of a timer's reach"},
        {MARK_OFF_CPU, 20,
         "those threads end too soon, or /proc/self/task/*/syscall cannot be read"},
        {MARK_TRUNCATED, 10,
         counts_events ? "those stacks are deeper than 32 KiB, or have code without unwind tables"
                       : "some code has neither unwind tables nor frame pointers (for Java, "
                         "-XX:+PreserveFramePointer)"},
    };
    for (size_t i = 0; i < COUNT_OF(flaws); i++) {
        uint64_t count = tally->marked[flaws[i].mark];
        double share = percent(count, tally->total);
        if (count >= MIN_WARNED_SAMPLES && share > flaws[i].tolerated_percent)
            message_add(warnings, "%.0f%% of the profile is %s: %s", share,
                        MARK_NAMES[flaws[i].mark], flaws[i].advice);
    }
}

static double percent_whole(const struct tally *tally)
{
    return percent(tally->whole, tally->whole + tally->marked[MARK_TRUNCATED]);
}

static void describe_cpu(struct link *link, const struct sampler *sampler)
{
    const struct tally *tally = &collector_feed(sampler->collector, FEED_CPU)->tally;
    double cpu_s = (double)sampler->earlier_cpu_ns / NS_PER_S;
    int64_t period_ns = link->config.period_ns;
    // Over a short time the count says less than the clock that drives it.
    double hz =
        sampler->timer_samples && cpu_s > 0.2
            ? (double)sampler->interrupts / cpu_s
            : (double)NS_PER_S / (double)MAX(period_ns, sampler->has_perf ? 0 : sampler->tick_ns);
    const char *engine = !sampler->has_perf       ? "timer engine"
                         : sampler->timer_samples ? "perf engine with timers on some threads"
                                                  : "perf engine";
    message_add(&link->summary,
                "%s: %" PRIu64
                " samples for %.2f s of CPU time, %.1f%% whole stacks, %s at %.0f Hz",
                link->program, tally->total, cpu_s, percent_whole(tally), engine, hz);

    bool is_users_rate =
        period_ns != NS_PER_S / CONFIG_DEFAULT_HZ && link->pid == link->run.first_pid;
    if (sampler->perf_refusal && period_ns < sampler->tick_ns)
        message_add(is_users_rate ? &link->warnings : &link->summary,
                    "perf_event_open fails (%s), so samples come only at the kernel's tick and "
                    "count several times; " PERF_ADVICE,
                    strerrordesc_np(-sampler->perf_refusal));
}

void summary_compose(struct link *link, const struct sampler *sampler)
{
    const struct events *events = sampler->events;
    const struct tally *waits = &collector_feed(sampler->collector, FEED_WAITS)->tally;
    if (events->needs_cpu)
        describe_cpu(link, sampler);
    if (events->needs_waits)
        message_add(
            &link->summary, "%s: %" PRIu64 " samples for %.2f s off the CPU, %.1f%% whole stacks",
            link->program, waits->total,
            (double)waits->total * (double)link->config.period_ns / NS_PER_S, percent_whole(waits));
    for (size_t i = 0; i < events->set.list.all.count; i++) {
        const struct event *event = &events->set.list.all.items[i];
        const struct tally *tally = &events_feed(events, i)->tally;
        if (event->kind == EVENT_PERF)
            message_add(&link->summary,
                        "%s: %" PRIu64 " %s%s in %" PRIu64 " samples, %.1f%% whole stacks",
                        link->program, tally->total, event->name,
                        event->attr.exclude_kernel && !event->names_levels ? " of user code" : "",
                        tally->samples, percent_whole(tally));
    }
    ARRAY_EACH (feed, sampler->collector->feeds) {
        if (feed->profiles && link->pid == link->run.first_pid)
            warn_of_gaps(&link->warnings, &feed->tally,
                         feed - sampler->collector->feeds.items >= FEED_FIRST_EVENT);
    }
}
