// engine/timeline.h: SELFPROF_DELAY, _DURATION and _INTERVAL, as times on the monotonic clock. They
// count from the run's start, so all of its processes agree.
#pragma once
#include "config/run.h"

#define TIMELINE_NEVER INT64_MAX

// When sampling begins, unless the program starts or stops it itself.
int64_t timeline_start_ns(const struct config *config, const struct run *run);
// When the profile is finished for good.
int64_t timeline_end_ns(const struct config *config, const struct run *run);

// The interval that a time is in, from 1.
unsigned timeline_interval(const struct config *config, const struct run *run, int64_t now_ns);
// When an interval begins. Without intervals, the second never does.
int64_t timeline_interval_start_ns(const struct config *config, const struct run *run,
                                   unsigned interval);
