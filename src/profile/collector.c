// From records to stacks. profile/paths.c takes it from there.
#include "profile/paths.h"

#include "base/clock.h"
#include "unwind/frame_table.h"

#define MAX_KERNEL_FRAMES 256

struct feed feed_for_event(const struct perf_event_attr *attr, uint32_t profiles)
{
    // The kernel turns a clock's rate into a fixed period. Any other event's samples give theirs.
    bool is_clock = event_is_clock(attr);
    uint64_t period = !attr->freq ? attr->sample_period
                      : is_clock  ? NS_PER_S / MAX(attr->sample_freq, 1)
                                  : 1;
    return (struct feed){
        .profiles = profiles,
        .clock_ns = is_clock ? (int64_t)CLAMP(period, 1, (uint64_t)INT64_MAX) : 0,
        .period = period,
        .trouble = MARK_NONE,
    };
}

static struct feed *feed_of(const struct collector *collector, const struct record *record)
{
    return collector_feed(collector, record->layout->feed);
}

// What one sample of that period counts for.
static uint64_t weight(const struct feed *feed, uint64_t period)
{
    uint64_t clock_ns = (uint64_t)feed->clock_ns;
    return MAX(clock_ns ? (period + clock_ns / 2) / clock_ns : period, 1);
}

static void on_sample(void *context, const struct record *record)
{
    struct collector *collector = context;
    struct feed *feed = feed_of(collector, record);
    struct thread *thread = threads_get(&collector->threads, record->at.tid);
    uint64_t count = weight(feed, record->sample.period ? record->sample.period : feed->period);
    if (record->sample.period && !feed->clock_ns)
        feed->period = record->sample.period;
    collector_unwind(collector, record);
    collector_add(collector, record->layout->feed,
                  (struct entry){thread, MARK_NONE, &collector->stack, MARK_NONE, count, record});
    thread->counted += record->layout->feed == FEED_CPU ? count : 0;
}

static void on_mmap(void *context, const struct record *record)
{
    struct collector *collector = context;
    maps_add(record->misc & PERF_RECORD_MISC_MMAP_DATA ? &collector->data_maps
                                                       : &collector->own.maps,
             &record->mmap);
}

static void on_task(void *context, const struct record *record)
{
    struct collector *collector = context;
    threads_note(&collector->threads, record);
}

// In this process, clocks and counters will tell how much is missing, and the records only why.
// A recording has nothing but the records, and a counter stops while it is throttled.
static void note_trouble(struct collector *collector, const struct record *record, enum mark mark,
                         uint64_t count)
{
    struct feed *feed = feed_of(collector, record);
    feed->trouble = mark;
    feed->troubled_tid = record->at.tid;
    if (collector->find_process || (mark == MARK_THROTTLED && record->layout->feed != FEED_CPU))
        collector_add_gap(collector, record->layout->feed,
                          threads_get(&collector->threads, record->at.tid), mark, count);
}

static void on_lost(void *context, const struct record *record)
{
    struct collector *collector = context;
    const struct feed *feed = feed_of(collector, record);
    // perf ends a file with a timeless LOST_SAMPLES record that sums up the LOST records.
    if (record->type == PERF_RECORD_LOST_SAMPLES && !record->at.time_ns)
        return;
    if (record->layout->feed == FEED_CPU)
        threads_get(&collector->threads, record->at.tid)->lost += record->lost;
    note_trouble(collector, record, MARK_LOST, record->lost * weight(feed, feed->period));
}

static void on_throttle(void *context, const struct record *record)
{
    struct collector *collector = context;
    if (record->at.time_ns)
        table_put(&collector->throttled_since, record->at.stream_id, (uint64_t)record->at.time_ns);
    note_trouble(collector, record, MARK_THROTTLED, 0);
}

static void on_unthrottle(void *context, const struct record *record)
{
    struct collector *collector = context;
    const struct feed *feed = feed_of(collector, record);
    uint64_t since_ns = table_get(&collector->throttled_since, record->at.stream_id);
    table_remove(&collector->throttled_since, record->at.stream_id);
    if (!since_ns || since_ns > (uint64_t)record->at.time_ns)
        return;
    uint64_t span_ns = (uint64_t)record->at.time_ns - since_ns;
    if (record->layout->feed == FEED_CPU)
        threads_get(&collector->threads, record->at.tid)->throttled_ns += (int64_t)span_ns;
    // How many events a span held is unknown, except that the one that throttled it was due.
    note_trouble(collector, record, MARK_THROTTLED,
                 weight(feed, feed->clock_ns ? span_ns : feed->period));
}

struct collector *collector_create(const struct config *config)
{
    struct collector *collector = NEW(struct collector);
    collector->threads_apart = config->threads;
    collector->sink = (struct record_sink){
        .context = collector,
        .on[PERF_RECORD_SAMPLE] = on_sample,
        .on[PERF_RECORD_MMAP2] = on_mmap,
        .on[PERF_RECORD_COMM] = on_task,
        .on[PERF_RECORD_FORK] = on_task,
        .on[PERF_RECORD_LOST] = on_lost,
        .on[PERF_RECORD_LOST_SAMPLES] = on_lost,
        .on[PERF_RECORD_THROTTLE] = on_throttle,
        .on[PERF_RECORD_UNTHROTTLE] = on_unthrottle,
    };
    collector->own.maps.modules = &collector->modules;
    collector->own.unwinder.maps = &collector->own.maps;
    collector->data_maps.is_for_data = true;
    collector->namer = (struct namer){
        .modules = &collector->modules,
        .names = &collector->names,
        .inlines = config->inlines,
        .style = {config->lines, config->has_details},
    };
    for (unsigned i = 0; i < FEED_FIRST_EVENT; i++)
        ARRAY_PUSH(collector->feeds,
                   (struct feed){.clock_ns = config->period_ns, .trouble = MARK_NONE});
    collector->stack.sites = must_reserve(STACK_MAX_FRAMES * sizeof(site_id));
    return collector;
}

void collector_reset(struct collector *collector)
{
    threads_clear(&collector->threads);
    table_clear(&collector->throttled_since);
    for (size_t i = 0; i < COUNT_OF(collector->profiles); i++) {
        calltree_clear(&collector->profiles[i].pending);
        ARRAY_FREE(collector->profiles[i].last_path);
    }
    ARRAY_EACH (feed, collector->feeds)
        feed->tally = (struct tally){0};
}

void collector_release_module(struct module *module)
{
    namer_release(module);
    frame_table_release(module);
    image_destroy(module->image);
    module->image = NULL;
}

void collector_destroy(struct collector *collector)
{
    collector_reset(collector);
    ARRAY_EACH (module, collector->modules.all)
        collector_release_module(*module);
    namer_clear(&collector->namer);
    unwinder_clear(&collector->own.unwinder);
    maps_clear(&collector->own.maps);
    maps_clear(&collector->data_maps);
    modules_clear(&collector->modules);
    names_clear(&collector->names);
    table_clear(&collector->label_names);
    ARRAY_FREE(collector->feeds);
    stack_free(&collector->stack);
    free(collector);
}

// Takes the kernel's part off the front of a call chain, and leaves the user's.
static void take_kernel_frames(struct collector *collector, struct words *chain, bool is_kernel)
{
    struct stack *stack = &collector->stack;
    for (; chain->count; chain->items++, chain->count--) {
        uint64_t pc = *chain->items;
        if (pc >= PERF_CONTEXT_MAX) {
            is_kernel = pc != PERF_CONTEXT_USER;
        } else if (!is_kernel) {
            break;
        } else if (stack->depth < MAX_KERNEL_FRAMES) {
            pc -= stack->depth > 0; // all but the first are return addresses
            if (stack->pcs)
                stack->pcs[stack->depth] = pc;
            stack->sites[stack->depth++] = modules_site_at(
                &collector->modules, modules_of_kind(&collector->modules, MODULE_KERNEL), pc);
        }
    }
}

// A timer's handler has read the label itself. Otherwise it is in the stack copy, if that reaches.
static void read_label(struct collector *collector, const struct record *record)
{
    struct stack *stack = &collector->stack;
    const struct thread *thread = threads_find(&collector->threads, record->at.tid);
    label_word *place = thread && thread->label_place ? *thread->label_place : NULL;
    if (!place)
        return;
    uint64_t offset = (uintptr_t)place - stack->sp;
    uint64_t label = LABEL_UNKNOWN;
    if (record->layout->id_is_label)
        label = record->at.id;
    else if (offset < record->sample.stack.count &&
             offset + sizeof(label) <= record->sample.stack.count)
        memcpy(&label, record->sample.stack.items + offset, sizeof(label));
    stack->label = (label_id)label;
    stack->needed_bytes = MAX(stack->needed_bytes, MIN(offset, UINT32_MAX) + sizeof(label));
}

void collector_unwind(struct collector *collector, const struct record *record)
{
    const struct record_sample *sample = &record->sample;
    struct process *process = collector->find_process
                                  ? collector->find_process(collector->context, record->at.pid)
                                  : &collector->own;
    struct stack *stack = &collector->stack;
    bool has_copy = sample->registers.count && sample->stack.count && !sample->is_32_bit &&
                    !collector->is_foreign;
    // Without a chain, the sampled address is one.
    struct words chain =
        sample->chain.count || !sample->ip ? sample->chain : (struct words){&sample->ip, 1};
    stack->depth = stack->label = 0;
    take_kernel_frames(collector, &chain,
                       (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER);

    struct tally *tally = &feed_of(collector, record)->tally;
    size_t kernel_depth = stack->depth;
    tally->samples++;
    tally->in_kernel += kernel_depth > 0;
    if (has_copy || (!chain.count && !collector->is_foreign))
        unwinder_walk(&process->unwinder, sample, stack);
    else
        unwinder_follow(&process->unwinder, chain, stack);
    // A kernel thread, or one that is nearly gone, has no user frames to miss.
    stack->is_whole |= kernel_depth && stack->depth == kernel_depth && sample->chain.count;
    if (collector->labels && *collector->labels)
        read_label(collector, record);
}
