// base/clock.h: clocks, in nanoseconds. Async-signal-safe.
#pragma once
#include "base/sys.h"

#include <sys/resource.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

static inline int64_t timespec_ns(struct timespec time)
{
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

static inline struct timespec ns_timespec(int64_t ns)
{
    return (struct timespec){ns / NS_PER_S, ns % NS_PER_S};
}

// Negative if the clock does not exist, as for a thread that has ended.
static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec time = {0};
    return SYS(SYS_clock_gettime, clock, &time) < 0 ? -1 : timespec_ns(time);
}

// The clock that records are stamped with.
static inline int64_t clock_now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

// The length of the kernel's scheduler tick.
static inline int64_t clock_tick_ns(void)
{
    struct timespec resolution = {0};
    SYS(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &resolution);
    return timespec_ns(resolution);
}

enum thread_clock {
    THREAD_CLOCK_TICKS = 0,      // user and kernel time, counted in ticks
    THREAD_CLOCK_USER_TICKS = 1, // user time, counted in ticks
    THREAD_CLOCK_EXACT = 2,      // user and kernel time, as CLOCK_THREAD_CPUTIME_ID
};

// A CPU clock of any thread of this process, encoded as by the kernel's MAKE_THREAD_CPUCLOCK.
static inline clockid_t clock_of_thread(pid_t tid, enum thread_clock kind)
{
    const unsigned per_thread = 4;
    return (clockid_t)(~(unsigned)tid << 3 | per_thread | kind);
}

static inline int64_t clock_thread_ns(pid_t tid)
{
    return clock_ns(clock_of_thread(tid, THREAD_CLOCK_EXACT));
}

// How often RUSAGE_SELF or RUSAGE_THREAD has left a CPU.
static inline int64_t clock_switches(int who)
{
    struct rusage usage = {0};
    SYS(SYS_getrusage, who, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}
