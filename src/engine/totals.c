#include "engine/totals.h"

#include "base/clock.h"
#include "event/attr.h"
#include "source/perf.h"

#include <fcntl.h>

// How much any one thread may compute before a sleeping helper hears of it.
#define ALARM_NS (50 * NS_PER_MS)

int totals_open(struct totals *totals, pid_t tid, bool with_kernel)
{
    struct perf_event_attr attr = attr_total(ALARM_NS, with_kernel);
    int fd = perf_open(&attr, tid, PERF_ANY_CPU);
    if (fd < 0)
        return fd;
    fcntl(fd, F_SETSIG, SIGNAL_WAKE);
    fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()});
    ARRAY_PUSH(totals->fds, fd);
    return 0;
}

void totals_close(struct totals *totals)
{
    while (totals->fds.count)
        close(totals->fds.items[--totals->fds.count]);
    totals->are_complete = false;
}

int64_t totals_read(const struct totals *totals)
{
    if (!totals->are_complete)
        return INT64_MAX;
    int64_t counted_ns = 0;
    ARRAY_EACH (fd, totals->fds)
        counted_ns += perf_count(*fd);
    return counted_ns;
}

void totals_set_alarms(const struct totals *totals, bool on)
{
    ARRAY_EACH (fd, totals->fds)
        fcntl(*fd, F_SETFL, on ? O_ASYNC : 0);
}
