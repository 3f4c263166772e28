#include "source/perf.h"

#include "base/sys.h"
#include "event/attr.h"

#include <sys/ioctl.h>
#include <sys/resource.h>

int perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
    const rlim_t spare_fds = 4;
    int fd = (int)SYS(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    struct rlimit limit;
    if (fd >= 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
        (rlim_t)fd + spare_fds >= limit.rlim_cur) {
        close(fd);
        return -EMFILE;
    }
    return fd;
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
        .layout = {ATTR_SAMPLE_FIELDS, attr_register_mask()},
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

bool perf_ring_is_full(const struct perf_ring *ring, size_t record_bytes)
{
    return ring_used_bytes(&ring->ring) + record_bytes >= ring->ring.data_bytes;
}
