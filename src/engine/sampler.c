#include "engine/sampler.h"

#include "base/lines.h"

#include <dirent.h>
#include <fcntl.h>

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

void sampler_free_watch(struct sampler *sampler, struct watch *watch)
{
    pid_t tid = watch->thread->tid;
    threads_remove(&sampler->collector->threads, watch->thread);
    // A living thread may be in its signal handler right now, so its ticker has to stay.
    if (!watch->own_ticker.period_ns || clock_thread_ns(tid) < 0)
        free(watch);
}

// An ended thread has to stay known while it lingers, or it would be found and counted again.
static void free_if_gone(struct sampler *sampler, struct watch *watch)
{
    if (clock_thread_ns(watch->thread->tid) < 0)
        sampler_free_watch(sampler, watch);
}

void sampler_scan_maps(struct sampler *sampler)
{
    maps_scan(&sampler->collector->own.maps, sampler->maps_fd);
    if (sampler->events->names_data)
        maps_scan(&sampler->collector->data_maps, sampler->maps_fd);
    sampler->has_scanned = true;
    sampler->may_scan_at_ns = clock_now_ns() + SCAN_INTERVAL_NS;
}

bool sampler_look_again(void *context)
{
    struct sampler *sampler = context;
    if (clock_now_ns() < sampler->may_scan_at_ns)
        return false;
    sampler_scan_maps(sampler);
    return true;
}

void sampler_drop_unmapped(struct sampler *sampler)
{
    struct maps *maps = &sampler->collector->own.maps;
    sampler->unloaded_ns = clock_now_ns();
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
        watch->window.deep_samples += watch->coverage != COVER_TIMER || stack->is_whole;
    } else if (!stack->is_whole && stack->needed_bytes > sample->stack.count) {
        // The kernel's copy ends at a page that was never touched. Reading it maps the zero page.
        AUTO_FREE void *scratch = must_reserve(watch->stack_bytes);
        memory_read(stack->sp, scratch, watch->stack_bytes);
    }
}

static void receive_sample(struct sampler *sampler, const struct record *record)
{
    struct watch *watch = sampler_watch(sampler, record->at.tid);
    bool is_from_timer = record->layout->id_is_label;
    if (record->layout->feed != FEED_CPU) {
        record_dispatch(&sampler->collector->sink, record);
        return;
    }
    if (!is_from_timer) {
        // Only inherited events can sample a thread that we have not covered.
        if (watch->coverage == COVER_NONE && !watch->has_ended)
            cover_adopt(sampler, watch, COVER_SHARED);
        bool is_timed =
            watch->coverage == COVER_TIMER && record->at.time_ns >= watch->ticker->started_ns;
        if (probe_take(sampler, watch, record) || is_timed)
            return;
    }
    record_dispatch(&sampler->collector->sink, record);
    sampler->interrupts++;
    sampler->timer_samples += is_from_timer;
    note_depth(sampler, watch, &record->sample);
    waits_note_sample(sampler, watch);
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
    if (record->layout->feed != FEED_CPU || sampler_watch(sampler, record->at.tid)->ring)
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
    // Only a kernel that is too old to keep events from child processes writes theirs here.
    if (record->at.pid != sampler->link->pid && record->at.pid > 0)
        return;
    if (record->type == PERF_RECORD_SAMPLE) {
        receive_sample(sampler, record);
    } else if (record->type == PERF_RECORD_FORK) {
        receive_fork(sampler, record);
    } else if (record->type == PERF_RECORD_LOST) {
        receive_lost(sampler, record);
    } else if (record->type == PERF_RECORD_EXIT) {
        struct thread *thread = threads_find(&sampler->collector->threads, record->task.tid);
        if (thread && thread->watch && thread->watch->has_ended)
            free_if_gone(sampler, thread->watch);
    } else {
        record_dispatch(&sampler->collector->sink, record);
    }
}

void sampler_read_rings(struct sampler *sampler)
{
    // A mapping's record is written before any thread can run its code, so every sample up to now
    // finds its mapping among the records that are there now.
    int64_t horizon_ns = clock_now_ns();
    if (sampler->link->needs_scan)
        sampler->may_scan_at_ns = 0;
    events_add_rings(sampler->events, &sampler->order);
    if (cpu_rings_add_to(&sampler->shared_rings, &sampler->order,
                         sampler->shared_stack_bytes + KIB))
        sampler->shared_full_ns = horizon_ns;
    ARRAY_EACH (entry, sampler->readers) {
        struct watch *watch = *entry;
        watch->was_full |= perf_ring_add_to(watch->ring, &sampler->order, watch->stack_bytes + KIB);
        if (watch->ticker->reading)
            order_add(&sampler->order, &watch->reader.stream);
    }
    order_flush(&sampler->order, horizon_ns, receive, sampler);
}

static void end_thread(struct sampler *sampler, struct watch *watch)
{
    if (!watch->has_ended) {
        sampler->stretch.ended_threads++;
        waits_settle(sampler, watch, watch->slot ? watch->slot->end_ns : 0);
        review_settle(sampler, watch);
    }
    cover_release(sampler, watch);
    ticker_unmap_rings(watch->ticker);
    watch->has_ended = true;
}

void sampler_bury(struct sampler *sampler, struct watch *watch)
{
    end_thread(sampler, watch);
    sampler_free_watch(sampler, watch);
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
    watch->is_out_of_reach = false;
    watch->ticker = &slot->ticker;
    watch->thread->label_place = &slot->ticker.label_place;
    if (slot->coverage == COVER_NONE && watch->coverage == COVER_NONE)
        watch->start_cpu_ns = watch->cpu_ns = MAX(clock_thread_ns(slot->tid), 0);

    if (!sampler->is_covering)
        ticker_stop(&slot->ticker);
    else if (slot->coverage == COVER_SHARED || slot->coverage == COVER_TIMER)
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
        watch->thread->label_place = NULL;
        free_if_gone(sampler, watch);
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
    if (crowd_outruns_helper(sampler))
        crowd_stop_sharing(sampler);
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

void sampler_hang_up(struct sampler *sampler, pid_t tid)
{
    sampler_drain(sampler);
    struct thread *thread = threads_find(&sampler->collector->threads, tid);
    if (thread && thread->watch && thread->watch->ring) {
        end_thread(sampler, thread->watch);
        free_if_gone(sampler, thread->watch);
    }
}
