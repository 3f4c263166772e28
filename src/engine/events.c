#include "engine/events.h"

#include "base/clock.h"
#include "event/attr.h"

// Events come in bursts, such as a page fault every microsecond, so their rings are large and wake
// the helper early.
#define MOST_RING_BYTES (8 * MIB)
#define LEAST_RING_BYTES (128 * KIB)
#define ALL_RINGS_BYTES (128 * MIB)
#define WAKES_PER_RING 16
#define STACK_BYTES (32 * KIB)

// As perf does: a tracepoint or breakpoint is sampled each time, and a counter at a steady rate.
static void set_rate(struct event *event, const struct config *config)
{
    struct perf_event_attr *attr = &event->attr;
    bool is_rare = attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT ||
                   event->is_uprobe;
    if (!attr->sample_period && (config->event_period || is_rare)) {
        attr->sample_period = MAX(config->event_period, 1);
    } else if (!attr->sample_period) {
        attr->freq = 1;
        attr->sample_freq = (uint64_t)((NS_PER_S + config->period_ns / 2) / config->period_ns);
    }
    // With a fixed period, this would make the kernel sample every software event.
    attr->sample_type |= attr->freq ? PERF_SAMPLE_PERIOD : 0;
}

int events_plan(struct events *events, const struct config *config, struct collector *collector,
                struct error *err)
{
    struct error why;
    if (event_list_parse(config->events, &events->set.list, &why) < 0)
        return error_set(err, -EINVAL, CONFIG_PREFIX "EVENT: %.700s", why.text);
    events->collector = collector;
    uint32_t profile = 1;
    ARRAY_EACH (event, events->set.list.all) {
        if (event->kind == EVENT_PERF)
            set_rate(event, config);
        ARRAY_PUSH(collector->feeds,
                   feed_for_event(&event->attr, event->kind == EVENT_PERF ? profile : 0));
        collector->feeds.items[collector->feeds.count - 1].names_data = event->attr.mmap_data;
        if (event->kind == EVENT_CPU || event->kind == EVENT_WALL)
            collector_feed(collector, FEED_CPU)->profiles |= profile;
        if (event->kind == EVENT_OFFCPU || event->kind == EVENT_WALL)
            collector_feed(collector, FEED_WAITS)->profiles |= profile;
        events->has_perf_events |= event->kind == EVENT_PERF;
        events->needs_cpu |= event->kind != EVENT_PERF;
        events->names_data |= event->attr.mmap_data;
        profile <<= 1;
    }
    events->needs_waits = collector_feed(collector, FEED_WAITS)->profiles != 0;
    return 0;
}

static struct feed *own_feed(const struct events *events, size_t index)
{
    return collector_feed(events->collector, FEED_FIRST_EVENT + (unsigned)index);
}

const struct feed *events_feed(const struct events *events, size_t index)
{
    bool is_perfs = events->set.list.all.items[index].kind == EVENT_PERF;
    return is_perfs ? own_feed(events, index) : collector_feed(events->collector, FEED_CPU);
}

static int open_rings(struct events *events, int epoll)
{
    size_t room =
        MIN(cpu_rings_budget() / (events->needs_cpu ? 2 : 1), ALL_RINGS_BYTES) / cpu_count();
    struct ring_wish wish = {MOST_RING_BYTES, LEAST_RING_BYTES, WAKES_PER_RING,
                             &events->set.layouts, epoll};
    while (wish.most_bytes > MAX(room, LEAST_RING_BYTES))
        wish.most_bytes /= 2;
    return cpu_rings_open(&events->set.rings, &wish);
}

int events_open(struct events *events, int epoll, struct error *err)
{
    struct event_set *set = &events->set;
    if (!events->has_perf_events)
        return 0;
    int rc = event_set_resolve(set, events->collector, err);
    if (rc < 0)
        return rc;
    int rings_rc = open_rings(events, epoll);
    bool has_reports = false;
    for (size_t i = 0; i < set->list.all.count; i++) {
        struct event *event = &set->list.all.items[i];
        if (event->kind != EVENT_PERF)
            continue;
        if (rings_rc < 0)
            return event_explain(event, rings_rc, err);
        attr_add_samples(
            &event->attr,
            (uint32_t)(CLAMP(set->rings.bytes / 64, STACK_BYTES / 4, STACK_BYTES) - KIB / 2));
        attr_inherit(&event->attr);
        // One event's reports are enough, unless it is missing on some CPUs.
        if (!has_reports || event->attr.mmap_data)
            attr_add_reports(&event->attr);
        has_reports |= !event->pmu;
        events->earlier[i] = own_feed(events, i)->tally.total;
    }
    return event_set_open(set, &events->collector->threads, err);
}

void events_add_rings(struct events *events, struct order *order)
{
    events->was_full |= cpu_rings_add_to(&events->set.rings, order, STACK_BYTES);
}

void events_read(const struct events *events, struct reading readings[EVENT_MAX])
{
    for (size_t i = 0; i < events->set.list.all.count; i++)
        readings[i] = event_set_read(&events->set, i);
}

void events_account(struct events *events, const struct reading readings[EVENT_MAX])
{
    struct collector *collector = events->collector;
    for (size_t i = 0; i < events->set.list.all.count; i++) {
        struct feed *feed = own_feed(events, i);
        uint64_t seen = readings[i].count / (uint64_t)MAX(feed->clock_ns, 1);
        uint64_t counted = feed->tally.total - events->earlier[i];
        // Without a sign of trouble, the difference is periods that have not run out yet.
        enum mark mark = feed->trouble == MARK_THROTTLED ? MARK_THROTTLED
                         : events->was_full              ? MARK_LOST
                                                         : MARK_NONE;
        struct thread *thread = threads_find(&collector->threads, feed->troubled_tid);
        if (mark != MARK_NONE && seen > counted)
            collector_add_gap(collector, FEED_FIRST_EVENT + (unsigned)i,
                              thread ? thread : &collector->program, mark, seen - counted);
        feed->trouble = MARK_NONE;
    }
    events->was_full = false;
}
