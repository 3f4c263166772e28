#include "engine/sleep.h"

#include "base/clock.h"
#include "base/macros.h"

#include <limits.h>

#define STRETCH_NS (50 * NS_PER_MS)
// Polling hides whether the signals still come, so after this long we listen again.
#define POLLING_NS NS_PER_S

// Looking at the descriptors by the clock pays if signals wake us twice as often as that would.
static bool should_poll(struct sleeper *sleeper, int64_t now_ns, int64_t patience_ns)
{
    if (!patience_ns || patience_ns == SLEEP_FOREVER)
        return patience_ns != 0;
    if (now_ns - sleeper->since_ns >= STRETCH_NS) {
        int64_t switches = clock_switches(RUSAGE_THREAD);
        int64_t needless = switches - sleeper->switches_before - sleeper->sleeps;
        if (needless > 2 * (now_ns - sleeper->since_ns) / patience_ns + 2)
            sleeper->polls_until_ns = now_ns + POLLING_NS;
        sleeper->since_ns = now_ns;
        sleeper->switches_before = switches;
        sleeper->sleeps = 0;
    }
    return now_ns < sleeper->polls_until_ns;
}

// Returns the signal's number, -EAGAIN at the end of the time, or another negative errno.
static long await_signal(int timeout_ms)
{
    uint64_t wake = SIGNAL_BIT(SIGNAL_WAKE);
    struct timespec timeout = ns_timespec(timeout_ms * NS_PER_MS);
    return SYS(SYS_rt_sigtimedwait, &wake, NULL, timeout_ms < 0 ? NULL : &timeout, sizeof(wake));
}

void sleep_until(struct sleeper *sleeper, int64_t due_ns, int64_t patience_ns, struct waking *out)
{
    int64_t now_ns = clock_now_ns();
    bool polls = should_poll(sleeper, now_ns, patience_ns);
    if (polls && patience_ns != SLEEP_FOREVER)
        due_ns = MIN(due_ns, now_ns + patience_ns - NS_PER_MS / 2);
    int timeout_ms =
        due_ns == SLEEP_FOREVER ? -1 : (int)CLAMP((due_ns - now_ns) / NS_PER_MS + 1, 0, INT_MAX);

    long rc = polls ? await_signal(timeout_ms) : -ENOTSUP;
    bool has_slept = rc > 0 || rc == -EAGAIN || rc == -EINTR;
    out->count =
        epoll_wait(sleeper->epoll, out->events, COUNT_OF(out->events), has_slept ? 0 : timeout_ms);
    out->timed_out = (rc == -EAGAIN || !has_slept) && out->count == 0;
    sleeper->sleeps++;
}
