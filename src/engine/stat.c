#include "engine/stat.h"

#include "engine/message.h"

#include <inttypes.h>

#define RING_BYTES (128 * KIB)
#define SHOWN_THREADS 50
#define MAX_KEPT_THREADS 65536

static int plan(struct stat_counters *stat, const struct config *config, struct error *err)
{
    struct error why;
    if (event_list_parse(config->stat, &stat->set.list, &why) < 0)
        return error_set(err, -EINVAL, CONFIG_PREFIX "STAT: %.700s", why.text);
    stat->by_thread = config->threads;
    ARRAY_EACH (event, stat->set.list.all) {
        struct perf_event_attr *attr = &event->attr;
        if (event->kind != EVENT_PERF)
            return error_set(err, -EINVAL,
                             CONFIG_PREFIX "STAT counts perf's events, so use task-clock for %s",
                             event->name);
        attr->sample_period = attr->freq = 0;
        // The kernel reports each thread's counts as it ends.
        attr->inherit_stat = attr->sample_id_all = stat->by_thread;
        attr->comm = attr->task = stat->by_thread && event == stat->set.list.all.items;
        attr->sample_type =
            stat->by_thread ? PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME : 0;
    }
    return 0;
}

int stat_open(struct stat_counters *stat, const struct link *link, struct collector *collector,
              int epoll, struct error *err)
{
    struct event_set *set = &stat->set;
    if (!link->config.stat[0] || link->pid != link->run.first_pid)
        return 0;
    int rc = set->list.all.count ? 0 : plan(stat, &link->config, err);
    if (rc == 0)
        rc = event_set_resolve(set, collector, err);
    if (rc == 0 && stat->by_thread &&
        (rc = cpu_rings_open(&set->rings, &(struct ring_wish){RING_BYTES, RING_BYTES / 8, 4,
                                                              &set->layouts, epoll})) < 0)
        return event_explain(set->list.all.items, rc, err);
    ARRAY_EACH (thread, collector->threads.all)
        thread_rename(threads_get(&stat->names, (*thread)->tid), (*thread)->name);
    return rc < 0 ? rc : event_set_open(set, &collector->threads, err);
}

static void add_counts(struct stat_counters *stat, const struct thread *thread,
                       const struct record *record)
{
    size_t number = table_get(&stat->by_tid, (uint64_t)thread->tid);
    if (!number && stat->ended.count < MAX_KEPT_THREADS) {
        ARRAY_PUSH(stat->ended, (struct thread_counts){.tid = thread->tid});
        table_put(&stat->by_tid, (uint64_t)thread->tid, number = stat->ended.count);
    }
    if (!number || !record->task.counts.count)
        return;
    struct thread_counts *counts = &stat->ended.items[number - 1];
    memcpy(counts->name, thread->name, sizeof(counts->name));
    counts->counts[record->layout->feed - FEED_FIRST_EVENT] += record->task.counts.items[0];
}

static void receive(void *context, struct stream *from)
{
    struct stat_counters *stat = context;
    const struct record *record = &from->record;
    const struct record_task *task = &record->task;
    if (record->type == PERF_RECORD_READ)
        add_counts(stat, threads_get(&stat->names, task->tid), record);
    else if (record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_FORK)
        threads_note(&stat->names, record);
    stat->has_seen_exit |= record->type == PERF_RECORD_EXIT;
}

void stat_drain(struct stat_counters *stat)
{
    cpu_rings_add_to(&stat->set.rings, &stat->order, 0);
    order_flush(&stat->order, INT64_MAX, receive, stat);
}

static void add_line(struct message *message, const struct event *event, uint64_t count,
                     double share, const char *whose)
{
    // As perf does, this says so if the kernel was left out for lack of rights.
    const char *level = event->attr.exclude_kernel && !event->names_levels ? ":u" : "";
    double scaled = share > 0 ? (double)count / share : 0;
    AUTO_FREE char *note =
        share < 1 ? must_format("  (scaled from %.0f%% of the time)", 100 * share) : NULL;
    if (event_is_clock(&event->attr))
        message_add(message, "%15.2f ms %s%s", scaled / NS_PER_MS, event->name, whose);
    else if (share > 0)
        message_add(message, "%18" PRIu64 " %s%s%s%s", share < 1 ? (uint64_t)scaled : count,
                    event->name, level, whose, note ? note : "");
    else
        message_add(message, "%18s %s%s", "not counted", event->name, whose);
}

static int by_first_count(const void *a, const void *b)
{
    return COMPARE(((const struct thread_counts *)b)->counts[0],
                   ((const struct thread_counts *)a)->counts[0]);
}

static void add_thread_lines(const struct stat_counters *stat, size_t index,
                             struct message *message)
{
    const struct event *event = &stat->set.list.all.items[index];
    size_t shown = MIN(stat->ended.count, SHOWN_THREADS);
    uint64_t rest = stat->totals[index];
    for (const struct thread_counts *thread = stat->ended.items; shown--; thread++) {
        AUTO_FREE char *whose = must_format("  in %s-%d", thread->name, thread->tid);
        add_line(message, event, thread->counts[index], stat->shares[index], whose);
        rest -= MIN(rest, thread->counts[index]);
    }
    add_line(message, event, rest, stat->shares[index], "  in the main thread and any others");
}

void stat_close(struct stat_counters *stat, const char *program, struct message *message)
{
    size_t count = stat->set.list.all.count;
    if (!count)
        return;
    stat_drain(stat);
    ARRAY_SORT(stat->ended, by_first_count);
    for (size_t i = 0; i < stat->ended.count; i++)
        table_put(&stat->by_tid, (uint64_t)stat->ended.items[i].tid, i + 1);

    message->length = 0;
    message_add(message, "counts for %s and its children:", program);
    for (size_t i = 0; i < count; i++) {
        struct reading reading = event_set_read(&stat->set, i);
        stat->totals[i] += reading.count;
        stat->shares[i] = reading.share;
        add_line(message, &stat->set.list.all.items[i], stat->totals[i], reading.share, "");
    }
    // By a kernel bug, as in Linux 6.1, a thread's end can come without its READ record.
    bool is_mute = stat->has_seen_exit && !stat->ended.count;
    if (is_mute)
        message_add(message, "this kernel does not report the counts of each thread");
    for (size_t i = 0; stat->by_thread && !is_mute && i < count; i++)
        add_thread_lines(stat, i, message);
    event_set_close(&stat->set, false);
}

void stat_forget(struct stat_counters *stat)
{
    event_set_close(&stat->set, true);
    event_list_clear(&stat->set.list);
}
