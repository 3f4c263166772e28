#include "source/perf.h"

#include "base/sys.h"
#include "event/attr.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

bool perf_leaves_spare_fds(int fd)
{
    const rlim_t spare_fds = 4;
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) < 0 || (rlim_t)fd + spare_fds < limit.rlim_cur;
}

// Fields that an older kernel or a simple PMU refuses, and that we can do without.
enum optional_field {
    INHERIT_THREAD = 1, // from Linux 5.13; without it, records of other processes are skipped
    EXCLUDE_GUEST = 2,
    ALL_OPTIONAL = INHERIT_THREAD | EXCLUDE_GUEST,
};

static int perf_open_in_group(const struct perf_event_attr *wanted, pid_t tid, int cpu, int leader)
{
    int fd = -EINVAL;
    for (unsigned without = 0; without <= ALL_OPTIONAL && (fd == -EINVAL || fd == -EOPNOTSUPP);
         without++) {
        struct perf_event_attr attr = *wanted;
        attr.inherit_thread &= !(without & INHERIT_THREAD);
        attr.exclude_guest &= !(without & EXCLUDE_GUEST);
        fd = (int)SYS(SYS_perf_event_open, &attr, tid, cpu, leader, PERF_FLAG_FD_CLOEXEC);
    }
    if (fd >= 0 && !perf_leaves_spare_fds(fd)) {
        close(fd);
        return -EMFILE;
    }
    return fd;
}

int perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
    return perf_open_in_group(attr, tid, cpu, -1);
}

int perf_open_event(struct event *event, const struct perf_event_attr *attr, pid_t tid, int cpu,
                    int leader)
{
    struct perf_event_attr tried = *attr;
    for (;;) {
        int fd = perf_open_in_group(&tried, tid, cpu, leader);
        if (fd == -EACCES && !tried.exclude_kernel && !event->names_levels &&
            !event_needs_kernel(event)) {
            tried.exclude_kernel = tried.exclude_hv = tried.exclude_callchain_kernel = 1;
            event->attr.exclude_kernel = event->attr.exclude_hv =
                event->attr.exclude_callchain_kernel = 1;
        } else if ((fd == -EINVAL || fd == -EOPNOTSUPP) && event->most_precise &&
                   tried.precise_ip) {
            event->attr.precise_ip = --tried.precise_ip;
        } else {
            return fd;
        }
    }
}

int64_t perf_count(int fd)
{
    int64_t count;
    return read(fd, &count, sizeof(count)) == sizeof(count) ? count : 0;
}

// The kernel puts one control page ahead of the data.
static size_t map_bytes(size_t data_bytes)
{
    return (size_t)getpagesize() + data_bytes;
}

int perf_ring_open(const struct perf_event_attr *attr, pid_t tid, int cpu, size_t data_bytes,
                   struct perf_ring **out)
{
    AUTO_CLOSE int fd = perf_open(attr, tid, cpu);
    if (fd < 0)
        return fd;
    struct perf_event_mmap_page *control =
        mmap(NULL, map_bytes(data_bytes), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (control == MAP_FAILED)
        return -ENOBUFS;

    struct perf_ring *ring = NEW(struct perf_ring);
    ring->ring = (struct ring){
        .layouts = attr_cpu_layouts(),
        .head = (const uint64_t *)&control->data_head,
        .tail = (uint64_t *)&control->data_tail,
        .data = (const uint8_t *)control + getpagesize(),
        .data_bytes = data_bytes,
    };
    ring_init(&ring->ring);
    ring->fd = take_fd(&fd);
    ring->map = control;
    *out = ring;
    return 0;
}

void perf_ring_close(struct perf_ring *ring)
{
    if (!ring)
        return;
    munmap(ring->map, map_bytes(ring->ring.data_bytes));
    close(ring->fd);
    ring_deinit(&ring->ring);
    free(ring);
}

int perf_open_into(const struct perf_ring *ring, const struct perf_event_attr *attr, pid_t tid,
                   int cpu)
{
    AUTO_CLOSE int fd = perf_open(attr, tid, cpu);
    if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0)
        return -errno;
    return take_fd(&fd);
}

void perf_ring_listen(const struct perf_ring *ring, int epoll, pid_t tid)
{
    epoll_ctl(epoll, EPOLL_CTL_ADD, ring->fd,
              &(struct epoll_event){.events = EPOLLIN, .data.u64 = (uint64_t)tid});
}

bool perf_ring_add_to(struct perf_ring *ring, struct order *order, size_t record_bytes)
{
    if (!ring)
        return false;
    order_add(order, &ring->ring.stream);
    return ring_used_bytes(&ring->ring) + record_bytes >= ring->ring.data_bytes;
}
