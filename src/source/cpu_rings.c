#include "source/cpu_rings.h"

#include "event/attr.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

// What any user may lock for each CPU beyond RLIMIT_MEMLOCK, by default.
#define FREE_BYTES_PER_CPU (512 * KIB)

size_t cpu_count(void)
{
    static size_t count;
    if (!count)
        count = (size_t)get_nprocs_conf();
    return count;
}

size_t cpu_rings_budget(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (geteuid() == 0 || limit.rlim_cur == RLIM_INFINITY)
        return SIZE_MAX;
    return limit.rlim_cur + cpu_count() * FREE_BYTES_PER_CPU;
}

static int open_of_size(struct cpu_rings *rings, const struct ring_wish *wish, size_t bytes)
{
    struct perf_event_attr attr = attr_ring_owner((uint32_t)(bytes / wish->wakes_per_ring));
    for (size_t cpu = 0; cpu < cpu_count(); cpu++) {
        struct perf_ring *ring = NULL;
        int rc = perf_ring_open(&attr, 0, (int)cpu, bytes, &ring);
        if (rc < 0 && rc != -ENODEV) {
            cpu_rings_close(rings);
            return rc;
        }
        ARRAY_PUSH(rings->by_cpu, ring);
        if (ring) {
            ring->ring.layouts = wish->layouts;
            perf_ring_listen(ring, wish->epoll, 0);
        }
    }
    rings->bytes = bytes;
    return 0;
}

int cpu_rings_open(struct cpu_rings *rings, const struct ring_wish *wish)
{
    int rc = rings->by_cpu.count ? 0 : -ENOBUFS;
    for (size_t bytes = wish->most_bytes; rc == -ENOBUFS && bytes >= wish->least_bytes; bytes /= 2)
        rc = open_of_size(rings, wish, bytes);
    return rc;
}

void cpu_rings_close(struct cpu_rings *rings)
{
    ARRAY_EACH (ring, rings->by_cpu)
        perf_ring_close(*ring);
    ARRAY_FREE(rings->by_cpu);
}

bool cpu_rings_add_to(const struct cpu_rings *rings, struct order *order, size_t record_bytes)
{
    bool is_full = false;
    ARRAY_EACH (ring, rings->by_cpu)
        is_full |= perf_ring_add_to(*ring, order, record_bytes);
    return is_full;
}
