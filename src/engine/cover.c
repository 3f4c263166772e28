#include "engine/sampler.h"

#include <poll.h>
#include <sys/ioctl.h>

// The kernel charges a ring for the whole stack copy that was asked for, however little it copies.
// Deeper stacks are left to the timer.
#define STACK_BYTES (32 * KIB)
#define MIN_STACK_BYTES (8 * KIB)
// A ring holds this much of one thread's time, and wakes the helper when it is half full.
#define RING_SPAN_NS (30 * NS_PER_MS)
#define RING_SAMPLES 32
#define SHARED_RING_SAMPLES 64
#define MIN_RING_BYTES (256 * KIB)
#define MAX_RING_BYTES (16 * MIB)
// A ring takes time to map. So a thread starts with one this much smaller, gets the usual size
// once it computes, and one this much larger if it keeps on.
#define GROWTH 4
#define MAX_OWN_RINGS 64
// Each new thread copies one inherited event for each CPU. Past this, a timer is far cheaper.
#define MAX_SHARED_CPUS 64
#define NEVER_NS (UINT64_C(1) << 62)

void cover_plan(struct sampler *sampler)
{
    struct link *link = sampler->link;
    // Unpacking a compressed debug file cannot be interrupted to read the rings.
    bool reads_debug_files = link->config.lines || link->config.inlines == TOGGLE_ON;
    int64_t span_ns = RING_SPAN_NS * (reads_debug_files ? 8 : 1);
    size_t samples = MAX((size_t)(span_ns / sampler->sampling.period_ns), RING_SAMPLES);
    sampler->ring_bytes = MIN_RING_BYTES;
    while (sampler->ring_bytes < MIN(samples * STACK_BYTES, MAX_RING_BYTES))
        sampler->ring_bytes *= 2;

    // The shared rings are mapped only when needed, so their room is kept free.
    size_t cpus = cpu_count();
    size_t lockable = cpu_rings_budget() - cpus * sampler->events->set.rings.bytes;
    link->cannot_share = cpus > MAX_SHARED_CPUS;
    size_t kept = MIN(link->cannot_share ? 0 : cpus * 2 * sampler->ring_bytes, lockable / 2);
    link->free_rings = (int)CLAMP((lockable - kept) / sampler->ring_bytes, 1, MAX_OWN_RINGS);
    link->timers_only = link->needs_scan = !sampler->has_perf;
    link->short_life_ns = sampler->sampling.period_ns / 8;
}

bool cover_has_sampling_ring(const struct sampler *sampler)
{
    for (size_t i = 0; sampler->has_perf && i < sampler->readers.count; i++) {
        if (sampler->readers.items[i]->coverage == COVER_OWN)
            return true;
    }
    return sampler->shared_events.count > 0;
}

int64_t cover_ring_patience_ns(const struct sampler *sampler)
{
    return MAX(RING_SPAN_NS, RING_SAMPLES * sampler->sampling.period_ns) / GROWTH / 2;
}

static uint32_t stack_bytes_for(size_t ring_bytes, size_t samples)
{
    // Less the rest of a record, so that a whole number of them fits.
    const size_t header_bytes = 256;
    return (uint32_t)(CLAMP(ring_bytes / samples, MIN_STACK_BYTES, STACK_BYTES) - header_bytes);
}

static int ring_units(const struct sampler *sampler, const struct perf_ring *ring)
{
    return (int)MAX(ring->ring.data_bytes / sampler->ring_bytes, 1);
}

static void add_reader(struct sampler *sampler, struct watch *watch)
{
    ticker_reader_init(&watch->reader, watch->ticker);
    if (!watch->reader_number) {
        ARRAY_PUSH(sampler->readers, watch);
        watch->reader_number = sampler->readers.count;
    }
}

static void remove_reader(struct sampler *sampler, struct watch *watch)
{
    if (!watch->reader_number)
        return;
    struct watch *last = sampler->readers.items[--sampler->readers.count];
    last->reader_number = watch->reader_number;
    sampler->readers.items[last->reader_number - 1] = last;
    watch->reader_number = 0;
    ticker_reader_deinit(&watch->reader);
}

static void set_coverage(struct watch *watch, enum coverage coverage)
{
    watch->coverage = coverage;
    watch->window = (struct window){.start_cpu_ns = watch->cpu_ns};
}

static int open_own_ring(struct sampler *sampler, struct watch *watch, size_t bytes)
{
    struct sampling sampling = sampler->sampling;
    sampling.stack_bytes = stack_bytes_for(sampler->ring_bytes, RING_SAMPLES);
    // The largest ring leaves the helper more time to come even so.
    sampling.wake_bytes = (uint32_t)(bytes > sampler->ring_bytes ? bytes / 16 * 11 : bytes / 2);
    struct perf_event_attr attr = attr_sampler(&sampling);
    int rc = perf_ring_open(&attr, watch->thread->tid, PERF_ANY_CPU, bytes, &watch->ring);
    if (rc < 0)
        return rc;
    sampler->link->free_rings -= ring_units(sampler, watch->ring);
    watch->stack_bytes = sampling.stack_bytes;
    perf_ring_listen(watch->ring, sampler->epoll, watch->thread->tid);
    return 0;
}

static void give_back_ring(struct sampler *sampler, struct perf_ring *ring)
{
    sampler->link->free_rings += ring ? ring_units(sampler, ring) : 0;
    perf_ring_close(ring);
}

static bool cover_by_own_ring(struct sampler *sampler, struct watch *watch)
{
    if (open_own_ring(sampler, watch, sampler->ring_bytes / GROWTH) < 0)
        return false;
    add_reader(sampler, watch);
    set_coverage(watch, COVER_OWN);
    probe_start(sampler, watch, 1);
    return true;
}

void cover_grow_ring(struct sampler *sampler, struct watch *watch, bool to_largest)
{
    struct perf_ring *small = watch->ring;
    size_t bytes = MIN(sampler->ring_bytes * (to_largest ? GROWTH : 1), MAX_RING_BYTES);
    if (bytes <= watch->asked_ring_bytes || (to_largest && sampler->link->free_rings < GROWTH))
        return;
    watch->asked_ring_bytes = bytes;
    while (bytes > small->ring.data_bytes && open_own_ring(sampler, watch, bytes) < 0)
        bytes /= 2;
    if (watch->ring == small)
        return;
    // Its last records may tell of mappings.
    ioctl(small->fd, PERF_EVENT_IOC_DISABLE, 0);
    order_add(&sampler->order, &small->ring.stream);
    sampler_read_rings(sampler);
    give_back_ring(sampler, small);
}

static void close_own_ring(struct sampler *sampler, struct watch *watch)
{
    probe_discard(sampler, watch);
    if (watch->alarm >= 0)
        cpu_timer_delete(watch->alarm);
    watch->alarm = -1;
    give_back_ring(sampler, watch->ring);
    watch->asked_ring_bytes = 0;
    watch->ring = NULL;
}

static int open_shared_rings(struct sampler *sampler)
{
    struct ring_wish wish = {2 * sampler->ring_bytes, MIN_RING_BYTES, 2, attr_cpu_layouts(),
                             sampler->epoll};
    int rc = cpu_rings_open(&sampler->shared_rings, &wish);
    sampler->shared_stack_bytes = stack_bytes_for(sampler->shared_rings.bytes, SHARED_RING_SAMPLES);
    return rc;
}

static int open_shared_events(struct sampler *sampler, pid_t tid)
{
    struct sampling sampling = sampler->sampling;
    sampling.stack_bytes = sampler->shared_stack_bytes;
    struct perf_event_attr attr = attr_sampler(&sampling);
    attr_inherit(&attr);
    size_t before = sampler->shared_events.count;
    for (size_t cpu = 0; cpu < sampler->shared_rings.by_cpu.count; cpu++) {
        if (!sampler->shared_rings.by_cpu.items[cpu])
            continue;
        int fd = perf_open_into(sampler->shared_rings.by_cpu.items[cpu], &attr, tid, (int)cpu);
        if (fd < 0) {
            while (sampler->shared_events.count > before)
                close(sampler->shared_events.items[--sampler->shared_events.count]);
            return fd;
        }
        ARRAY_PUSH(sampler->shared_events, fd);
    }
    return 0;
}

void cover_close_shared(struct sampler *sampler, bool all)
{
    for (size_t i = sampler->shared_events.count; i--;) {
        int *fd = &sampler->shared_events.items[i];
        if (all || poll(&(struct pollfd){.fd = *fd}, 1, 0) > 0) {
            close(*fd);
            *fd = sampler->shared_events.items[--sampler->shared_events.count];
        }
    }
    if (all)
        cpu_rings_close(&sampler->shared_rings);
}

void cover_adopt(struct sampler *sampler, struct watch *watch, enum coverage coverage)
{
    // It was created just as sharing stopped.
    if (coverage == COVER_SHARED && !sampler->shared_events.count) {
        if (watch->coverage == COVER_NONE && watch->slot)
            cover_by_timer(sampler, watch);
        return;
    }
    if (coverage == COVER_SHARED) {
        watch->inherits = true;
        watch->stack_bytes = sampler->shared_stack_bytes;
    } else {
        add_reader(sampler, watch);
        sampler->link->needs_scan |= !watch->ring && !watch->inherits;
    }
    set_coverage(watch, coverage);
}

// A thread of glibc's has a robust list, in the descriptor at the top of its stack. Any other is a
// raw clone, whose stack may have no room for a signal.
static bool find_stack(struct watch *watch)
{
    const uintptr_t usual_stack_bytes = 8 * MIB;
    uintptr_t list = 0;
    size_t size;
    if (SYS(SYS_get_robust_list, watch->thread->tid, &list, &size) < 0 || list < usual_stack_bytes)
        return false;
    watch->ticker->stack_top = list;
    watch->ticker->stack_bottom = list - usual_stack_bytes;
    return true;
}

static void set_own_period(const struct watch *watch, uint64_t period_ns)
{
    if (watch->ring)
        ioctl(watch->ring->fd, PERF_EVENT_IOC_PERIOD, &period_ns);
}

bool cover_by_timer(struct sampler *sampler, struct watch *watch)
{
    sampler->link->claim_tick_signal();
    if ((!watch->slot && !find_stack(watch)) ||
        ticker_start(watch->ticker, watch->thread->tid, sampler->sampling.period_ns) < 0)
        return false;
    review_settle(sampler, watch);
    // Disabling the event would stop its records of mappings too.
    set_own_period(watch, NEVER_NS);
    cover_adopt(sampler, watch, COVER_TIMER);
    return true;
}

void cover_by_timer_alone(struct sampler *sampler, struct watch *watch)
{
    if (watch->coverage != COVER_TIMER && !cover_by_timer(sampler, watch))
        return;
    sampler->link->needs_scan = true;
    sampler_read_rings(sampler);
    close_own_ring(sampler, watch);
    watch->has_shed = true;
}

void cover_by_perf_again(struct sampler *sampler, struct watch *watch)
{
    bool needs_ring = !watch->ring && !watch->inherits;
    if (needs_ring && (sampler->link->free_rings <= 0 ||
                       open_own_ring(sampler, watch, sampler->ring_bytes / GROWTH) < 0))
        return;
    watch->has_shed = false;
    ticker_stop(watch->ticker);
    review_settle(sampler, watch);
    set_own_period(watch, (uint64_t)sampler->sampling.period_ns);
    set_coverage(watch, watch->ring ? COVER_OWN : COVER_SHARED);
}

int cover_share(struct sampler *sampler, struct watch *watch)
{
    if (watch->inherits)
        return 0;
    if (!sampler->is_covering || !sampler->has_perf || sampler->link->cannot_share)
        return -ENOTSUP;

    // With both, it would be sampled twice; and its ring may be just the room that is needed.
    enum coverage before = watch->coverage;
    if (before == COVER_OWN) {
        review_note_cpu(sampler, watch, clock_thread_ns(watch->thread->tid));
        sampler_read_rings(sampler);
        review_settle(sampler, watch);
    }
    close_own_ring(sampler, watch);
    int rc = open_shared_rings(sampler);
    if (rc == 0)
        rc = open_shared_events(sampler, watch->thread->tid);
    if (rc == 0) {
        cover_adopt(sampler, watch, COVER_SHARED);
        watch->coverage = before == COVER_TIMER ? COVER_TIMER : COVER_SHARED;
        if (watch->slot)
            watch->slot->inherits = true;
    } else if (rc != -ESRCH) {
        sampler->link->cannot_share = sampler->link->needs_scan = true;
        if (before == COVER_OWN)
            cover_thread(sampler, watch);
    }
    return rc;
}

void cover_thread(struct sampler *sampler, struct watch *watch)
{
    watch->coverage = COVER_NONE;
    review_note_cpu(sampler, watch, clock_thread_ns(watch->thread->tid));
    review_settle(sampler, watch);
    if (sampler->has_perf && sampler->link->free_rings > 0 && cover_by_own_ring(sampler, watch))
        return;
    if (cover_share(sampler, watch) < 0 && !cover_by_timer(sampler, watch))
        watch->is_out_of_reach = true;
}

void cover_release(struct sampler *sampler, struct watch *watch)
{
    close_own_ring(sampler, watch);
    ticker_stop(watch->ticker);
    remove_reader(sampler, watch);
    watch->coverage = COVER_NONE;
}
