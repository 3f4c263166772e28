#include "engine/timeline.h"

// Under manual control, intervals and the duration count from the run's start.
static int64_t origin_ns(const struct config *config, const struct run *run)
{
    return run->start_monotonic_ns + (config->delay_ns == CONFIG_MANUAL ? 0 : config->delay_ns);
}

int64_t timeline_start_ns(const struct config *config, const struct run *run)
{
    return config->delay_ns == CONFIG_MANUAL ? TIMELINE_NEVER
           : config->delay_ns                ? origin_ns(config, run)
                                             : 0;
}

int64_t timeline_end_ns(const struct config *config, const struct run *run)
{
    return config->duration_ns ? origin_ns(config, run) + config->duration_ns : TIMELINE_NEVER;
}

unsigned timeline_interval(const struct config *config, const struct run *run, int64_t now_ns)
{
    int64_t elapsed_ns = MIN(now_ns, timeline_end_ns(config, run) - 1) - origin_ns(config, run);
    return 1 + (config->interval_ns && elapsed_ns > 0 ? (unsigned)(elapsed_ns / config->interval_ns)
                                                      : 0);
}

int64_t timeline_interval_start_ns(const struct config *config, const struct run *run,
                                   unsigned interval)
{
    if (interval > 1 && !config->interval_ns)
        return TIMELINE_NEVER;
    return origin_ns(config, run) + (interval - 1) * config->interval_ns;
}
