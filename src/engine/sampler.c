#include "engine/sampler.h"

#include "base/lines.h"
#include "engine/seccomp_probe.h"

#include <dirent.h>
#include <fcntl.h>

// How much any one thread may compute before a sleeping helper hears of it.
#define TOTAL_ALARM_NS (50 * NS_PER_MS)
#define THREAD_ALARM_NS (4 * NS_PER_MS)
// With records of mappings, an unknown address is nearly always a stray value.
#define SCAN_INTERVAL_NS (100 * NS_PER_MS)

struct watch *sampler_watch(struct sampler *sampler, pid_t tid)
{
    struct thread *thread = threads_get(&sampler->collector->threads, tid);
    if (!thread->watch) {
        thread->watch = NEW(struct watch);
        thread->watch->thread = thread;
        thread->watch->ticker = &thread->watch->own_ticker;
        thread->watch->alarm = -1;
    }
    return thread->watch;
}

static void free_watch(struct sampler *sampler, struct watch *watch)
{
    pid_t tid = watch->thread->tid;
    threads_remove(&sampler->collector->threads, watch->thread);
    // A living thread may be in its signal handler right now, so its ticker has to stay.
    if (!watch->own_ticker.period_ns || clock_thread_ns(tid) < 0)
        free(watch);
}

void sampler_scan_maps(struct sampler *sampler)
{
    maps_scan(&sampler->collector->maps, sampler->maps_fd);
    sampler->has_scanned = true;
    sampler->may_scan_at_ns = clock_now_ns() + SCAN_INTERVAL_NS;
}

static bool look_again(void *context)
{
    struct sampler *sampler = context;
    if (clock_now_ns() < sampler->may_scan_at_ns)
        return false;
    sampler_scan_maps(sampler);
    return true;
}

void sampler_drop_unmapped(struct sampler *sampler)
{
    struct maps *maps = &sampler->collector->maps;
    for (size_t i = maps->sorted.count; i--;) {
        const struct record_mmap *at = &maps->sorted.items[i].at;
        if (at->inode && msync((void *)at->start, 1, MS_ASYNC) < 0)
            collector_unmap(sampler->collector, i);
        i = MIN(i, maps->sorted.count);
    }
}

// Notes how much stack a sample needed, for review.c.
static void note_depth(const struct sampler *sampler, struct watch *watch,
                       const struct record_sample *sample)
{
    const struct stack *stack = &sampler->collector->stack;
    watch->window.samples++;
    watch->deepest_bytes = MAX(watch->deepest_bytes, stack->needed_bytes);
    if (stack->needed_bytes > watch->stack_bytes) {
        // Under a timer, a stack that is still not whole shows that the timer does not help.
        watch->window.deep_samples += stack->is_whole == (watch->coverage == COVER_TIMER);
    } else if (!stack->is_whole && stack->needed_bytes > sample->stack_bytes) {
        // The kernel's copy ends at a page that was never touched. Reading it maps the zero page.
        AUTO_FREE void *scratch = must_alloc(watch->stack_bytes, 1);
        memory_read(stack->sp, scratch, watch->stack_bytes);
    }
}

static void receive_sample(struct sampler *sampler, const struct record *record)
{
    struct watch *watch = sampler_watch(sampler, record->at.tid);
    bool is_from_timer = record->sample.period != 0;
    if (!is_from_timer) {
        // Only inherited events can sample a thread that we have not covered.
        if (watch->coverage == COVER_NONE && !watch->has_ended)
            cover_adopt(sampler, watch, COVER_SHARED);
        if (probe_take(sampler, watch, record) || watch->coverage == COVER_TIMER)
            return;
    }
    record_dispatch(&sampler->collector->sink, record);
    sampler->interrupts++;
    sampler->timer_samples += is_from_timer;
    note_depth(sampler, watch, &record->sample);
}

static void receive_fork(struct sampler *sampler, const struct record *record)
{
    if (record->task.pid != sampler->link->pid)
        return;
    const struct thread *parent =
        threads_find(&sampler->collector->threads, record->task.parent_tid);
    struct watch *child = sampler_watch(sampler, record->task.tid);
    record_dispatch(&sampler->collector->sink, record);
    if (parent && parent->watch && parent->watch->inherits && child->coverage == COVER_NONE &&
        !child->has_ended)
        cover_adopt(sampler, child, COVER_SHARED);
}

static void receive_lost(struct sampler *sampler, const struct record *record)
{
    // A shared ring cannot tell whose samples it dropped. Their clocks will.
    if (sampler_watch(sampler, record->at.tid)->ring)
        record_dispatch(&sampler->collector->sink, record);
    else
        sampler->shared_lost += record->lost;
    // Records of mappings may be among them.
    sampler->may_scan_at_ns = 0;
}

static void receive(void *context, struct stream *from)
{
    struct sampler *sampler = context;
    const struct record *record = &from->record;
    // Not sooner, since many a forked child ends before its first record.
    if (!sampler->has_scanned)
        sampler_scan_maps(sampler);
    if (record->type == PERF_RECORD_SAMPLE) {
        receive_sample(sampler, record);
    } else if (record->type == PERF_RECORD_FORK) {
        receive_fork(sampler, record);
    } else if (record->type == PERF_RECORD_LOST) {
        receive_lost(sampler, record);
    } else if (record->type == PERF_RECORD_EXIT) {
        struct thread *thread = threads_find(&sampler->collector->threads, record->task.tid);
        if (thread && thread->watch && thread->watch->has_ended)
            free_watch(sampler, thread->watch);
    } else {
        record_dispatch(&sampler->collector->sink, record);
    }
}

// Returns whether the ring was full.
static bool add_ring(struct sampler *sampler, struct perf_ring *ring, uint32_t stack_bytes)
{
    if (!ring)
        return false;
    order_add(&sampler->order, &ring->ring.stream);
    return perf_ring_is_full(ring, stack_bytes + KIB);
}

void sampler_read_rings(struct sampler *sampler)
{
    // A mapping's record is written before any thread can run its code, so every sample up to now
    // finds its mapping among the records that are there now.
    int64_t horizon_ns = clock_now_ns();
    if (sampler->link->needs_scan)
        sampler->may_scan_at_ns = 0;
    ARRAY_EACH (ring, sampler->shared_rings)
        sampler->shared_was_full |= add_ring(sampler, *ring, sampler->shared_stack_bytes);
    ARRAY_EACH (entry, sampler->readers) {
        struct watch *watch = *entry;
        watch->was_full |= add_ring(sampler, watch->ring, watch->stack_bytes);
        if (watch->ticker->reading)
            order_add(&sampler->order, &watch->reader.stream);
    }
    order_flush(&sampler->order, horizon_ns, receive, sampler);
}

static void end_thread(struct sampler *sampler, struct watch *watch)
{
    if (!watch->has_ended)
        review_settle(sampler, watch);
    cover_release(sampler, watch);
    ticker_unmap_rings(watch->ticker);
    watch->has_ended = true;
}

void sampler_bury(struct sampler *sampler, struct watch *watch)
{
    end_thread(sampler, watch);
    free_watch(sampler, watch);
}

static void take_started(struct sampler *sampler, struct slot *slot)
{
    struct watch *watch = sampler_watch(sampler, slot->tid);
    if (watch->has_ended || watch->slot) {
        // The kernel has given an ended thread's id to this one.
        sampler_bury(sampler, watch);
        watch = sampler_watch(sampler, slot->tid);
    }
    if (!watch->thread->name[0])
        thread_rename(watch->thread, slot->name);
    // We may have found the thread before it got to its hook.
    if (slot->coverage == COVER_TIMER || watch->coverage == COVER_TIMER)
        cover_release(sampler, watch);
    watch->slot = slot;
    watch->ticker = &slot->ticker;
    if (slot->coverage == COVER_NONE)
        watch->start_cpu_ns = watch->cpu_ns = MAX(clock_thread_ns(slot->tid), 0);

    if (slot->coverage == COVER_SHARED || slot->coverage == COVER_TIMER)
        cover_adopt(sampler, watch, slot->coverage);
    else if (watch->coverage == COVER_NONE)
        cover_thread(sampler, watch);
    if (slot->probe_odds)
        probe_start(sampler, watch, slot->probe_odds);
    slot->inherits = watch->inherits;
    if (slot->coverage == COVER_OWN || slot->probe_odds)
        futex_publish(&slot->is_covered, true);
}

static void take_ended(struct sampler *sampler, struct slot *slot)
{
    struct watch *watch = sampler_watch(sampler, slot->tid);
    if (watch->slot == slot) {
        struct link *link = sampler->link;
        review_note_cpu(sampler, watch, slot->end_cpu_ns);
        if (watch->coverage == COVER_SHARED)
            link->short_life_ns +=
                (MIN(watch->cpu_ns, sampler->sampling.period_ns) - link->short_life_ns) / 16;
        end_thread(sampler, watch);
        watch->slot = NULL;
        watch->ticker = &watch->own_ticker;
        // While it lingers it has to stay known, or it would be found and counted again.
        if (clock_thread_ns(slot->tid) < 0)
            free_watch(sampler, watch);
    }
    ticker_stop(&slot->ticker);
    slot_list_push(&sampler->link->spare, LINK_ENDED, slot);
}

void sampler_drain(struct sampler *sampler)
{
    // In this order, a thread that has ended has also started, and its records are all there.
    struct slot *ended = slot_list_take(&sampler->link->ended, LINK_ENDED);
    struct slot *started = slot_list_take(&sampler->link->started, LINK_STARTED);
    for (; started; started = started->next[LINK_STARTED])
        take_started(sampler, started);
    sampler_read_rings(sampler);
    for (struct slot *next; ended; ended = next) {
        next = ended->next[LINK_ENDED];
        take_ended(sampler, ended);
    }
    cover_check_sharing(sampler);
}

static void read_name(struct thread *thread)
{
    AUTO_FREE char *path = must_format("/proc/self/task/%d/comm", thread->tid);
    char name[THREAD_NAME_BYTES + 1];
    size_t length = read_small_file(path, name, sizeof(name));
    if (length > 0) {
        name[length - 1] = '\0';
        thread_rename(thread, name);
    }
}

bool sampler_find_threads(struct sampler *sampler)
{
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        return false;
    size_t known = sampler->collector->threads.all.count;
    for (const struct dirent *entry; (entry = readdir(tasks));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        // The clock also shows that the id is ours: /proc may belong to another pid namespace.
        if (tid > 0 && tid != sampler->link->helper_tid &&
            !threads_find(&sampler->collector->threads, tid) && clock_thread_ns(tid) >= 0)
            read_name(sampler_watch(sampler, tid)->thread);
    }
    closedir(tasks);
    return sampler->collector->threads.all.count > known;
}

static int64_t process_cpu_ns(void)
{
    int64_t helper_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - helper_ns;
}

int64_t sampler_host_cpu_ns(const struct sampler *sampler)
{
    return MAX(process_cpu_ns() - sampler->process_start_ns, 0);
}

void sampler_hang_up(struct sampler *sampler, pid_t tid)
{
    sampler_drain(sampler);
    struct thread *thread = threads_find(&sampler->collector->threads, tid);
    if (thread && thread->watch && thread->watch->ring)
        sampler_bury(sampler, thread->watch);
}

static int open_total(struct sampler *sampler, pid_t tid)
{
    struct perf_event_attr attr = attr_total(TOTAL_ALARM_NS, sampler->sampling.with_kernel);
    int fd = perf_open(&attr, tid, PERF_ANY_CPU);
    if (fd < 0)
        return fd;
    fcntl(fd, F_SETSIG, SIGNAL_WAKE);
    fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, sampler->link->helper_tid});
    ARRAY_PUSH(sampler->totals, fd);
    return 0;
}

// The first counter also finds out what this user may see.
static int start_perf(struct sampler *sampler, pid_t tid)
{
    if (sampler->link->perf_would_kill || seccomp_probe_kills_perf())
        return -EPERM;
    sampler->sampling.with_kernel = true;
    int rc = open_total(sampler, tid);
    if (rc == -EACCES) {
        sampler->sampling.with_kernel = false;
        rc = open_total(sampler, tid);
    }
    return rc;
}

void sampler_set_alarms(struct sampler *sampler, bool on)
{
    ARRAY_EACH (fd, sampler->totals)
        fcntl(*fd, F_SETFL, on ? O_ASYNC : 0);
    // Only a CPU timer notices a thread that stays in the kernel. One that is left over costs a
    // single wake-up, so these are never turned off.
    ARRAY_EACH (entry, sampler->readers) {
        struct watch *watch = *entry;
        if (!on || watch->coverage != COVER_OWN)
            continue;
        if (watch->alarm < 0)
            watch->alarm =
                cpu_timer_create(watch->thread->tid, SIGNAL_WAKE, sampler->link->helper_tid, NULL);
        if (watch->alarm >= 0)
            cpu_timer_set(watch->alarm, THREAD_ALARM_NS, 0);
    }
    sampler->link->is_asleep = on;
}

static void start_existing_threads(struct sampler *sampler, pid_t counted)
{
    sampler_drain(sampler);
    sampler_find_threads(sampler);
    THREADS_EACH (thread, &sampler->collector->threads) {
        struct watch *watch = sampler_watch(sampler, thread->tid);
        if (sampler->has_perf && thread->tid != counted)
            open_total(sampler, thread->tid);
        if (watch->coverage == COVER_NONE && !watch->slot && !watch->has_ended) {
            watch->start_cpu_ns = watch->cpu_ns = MAX(clock_thread_ns(thread->tid), 0);
            cover_thread(sampler, watch);
        }
    }
}

int sampler_choose_engine(struct sampler *sampler, struct link *link, struct collector *collector,
                          int epoll, struct error *err)
{
    sampler->link = link;
    sampler->collector = collector;
    sampler->epoll = epoll;
    sampler->maps_fd = -1;
    sampler->random = (uint64_t)clock_now_ns();
    sampler->tick_ns = clock_tick_ns();
    sampler->sampling.period_ns = link->config.period_ns;
    sampler->perf_refusal =
        link->config.engine == ENGINE_TIMER ? 0 : start_perf(sampler, link->starter_tid);
    sampler->has_perf = sampler->totals.count > 0;
    if (!sampler->has_perf && link->config.engine == ENGINE_PERF)
        return error_set(err, sampler->perf_refusal,
                         CONFIG_PREFIX "ENGINE=perf, but perf_event_open fails: %s",
                         strerrordesc_np(-sampler->perf_refusal));
    return 0;
}

void sampler_start(struct sampler *sampler)
{
    struct collector *collector = sampler->collector;
    cover_plan(sampler);
    // Not /proc/self, whose list is empty once the main thread has ended.
    sampler->maps_fd = open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    collector->maps.look_again = look_again;
    collector->maps.context = sampler;
    start_existing_threads(sampler, sampler->link->starter_tid);
    sampler->process_start_ns = process_cpu_ns();
}

static void free_memory(struct sampler *sampler)
{
    probe_clear_witnesses(sampler);
    order_clear(&sampler->order);
    ARRAY_FREE(sampler->totals);
    ARRAY_FREE(sampler->shared_rings);
    ARRAY_FREE(sampler->shared_events);
    ARRAY_FREE(sampler->readers);
}

void sampler_stop(struct sampler *sampler)
{
    THREADS_EACH (thread, &sampler->collector->threads) {
        struct watch *watch = sampler_watch(sampler, thread->tid);
        cover_release(sampler, watch);
        if (watch->slot) {
            memcpy(watch->slot->name, thread->name, sizeof(thread->name));
            watch->slot->coverage = COVER_NONE;
            watch->slot->probe_odds = 0;
            watch->slot->inherits = false;
            slot_list_push(&sampler->link->started, LINK_STARTED, watch->slot);
        }
        free_watch(sampler, watch);
    }
    cover_close_shared(sampler, true);
    ARRAY_EACH (fd, sampler->totals)
        close(*fd);
    close_fd(&sampler->maps_fd);
    free_memory(sampler);
    *sampler = (struct sampler){
        .earlier_cpu_ns = sampler->earlier_cpu_ns,
        .interrupts = sampler->interrupts,
        .timer_samples = sampler->timer_samples,
    };
}

void sampler_forget(struct sampler *sampler)
{
    if (sampler->collector) {
        ARRAY_EACH (thread, sampler->collector->threads.all)
            free((*thread)->watch);
    }
    free_memory(sampler);
    *sampler = (struct sampler){0};
}
