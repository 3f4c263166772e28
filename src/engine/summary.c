#include "engine/summary.h"

#include "engine/message.h"

#include <inttypes.h>

// Fewer than this many samples are no evidence of anything.
#define MIN_WARNED_SAMPLES 20

#define ALLOW_PERF "sysctl kernel.perf_event_paranoid=1, and in Docker --cap-add PERFMON"

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 100;
}

static void warn_of_gaps(struct message *warnings, const struct tally *tally)
{
    const struct {
        uint64_t count;
        double tolerated_percent;
        const char *mark;
        const char *advice;
    } flaws[] = {
        {tally->gaps[GAP_LOST], 1, "[lost]", "lower SELFPROF_FREQ or raise `ulimit -l`"},
        {tally->gaps[GAP_THROTTLED], 1, "[throttled]",
         "lower SELFPROF_FREQ or raise kernel.perf_event_max_sample_rate"},
        {tally->gaps[GAP_KERNEL], 20, "[kernel], with no stack", "allow more with " ALLOW_PERF},
        {tally->gaps[GAP_UNSAMPLED], 20, "[unsampled]",
         "it is in threads that end too soon, or that only perf events can reach"},
        {tally->truncated, 10, "[truncated]",
         "some code has neither unwind tables nor frame pointers (for Java, "
         "-XX:+PreserveFramePointer)"},
    };
    for (size_t i = 0; i < COUNT_OF(flaws); i++) {
        double share = percent(flaws[i].count, tally->samples);
        if (flaws[i].count >= MIN_WARNED_SAMPLES && share > flaws[i].tolerated_percent)
            message_add(warnings, "%.0f%% of the profile is %s: %s", share, flaws[i].mark,
                        flaws[i].advice);
    }
}

static const char *engine_name(const struct sampler *sampler)
{
    return !sampler->has_perf       ? "timer engine"
           : sampler->timer_samples ? "perf engine with timers on some threads"
                                    : "perf engine";
}

void summary_compose(struct link *link, const struct sampler *sampler, const char *path)
{
    const struct tally *tally = &sampler->collector->tally;
    double cpu_s = (double)sampler->earlier_cpu_ns / NS_PER_S;
    int64_t period_ns = link->config.period_ns;
    // Over a short time the count says less than the clock that drives it.
    double hz =
        sampler->timer_samples && cpu_s > 0.2
            ? (double)sampler->interrupts / cpu_s
            : (double)NS_PER_S / (double)MAX(period_ns, sampler->has_perf ? 0 : sampler->tick_ns);

    link->summary.length = 0;
    message_add(&link->summary, "wrote %s", path);
    message_add(&link->summary,
                "%s: %" PRIu64
                " samples for %.2f s of CPU time, %.1f%% whole stacks, %s at %.0f Hz",
                link->program, tally->samples, cpu_s,
                percent(tally->whole, tally->whole + tally->truncated), engine_name(sampler), hz);
    bool is_users_rate =
        period_ns != NS_PER_S / CONFIG_DEFAULT_HZ && link->pid == link->run.first_pid;
    if (sampler->perf_refusal && period_ns < sampler->tick_ns)
        message_add(is_users_rate ? &link->warnings : &link->summary,
                    "perf_event_open fails (%s), so samples come only at the kernel's tick and "
                    "count several times; allow it with " ALLOW_PERF,
                    strerrordesc_np(-sampler->perf_refusal));
    if (link->pid == link->run.first_pid)
        warn_of_gaps(&link->warnings, tally);
}
