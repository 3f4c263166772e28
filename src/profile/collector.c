#include "profile/collector.h"

#include "unwind/frame_table.h"

// A key of the pending tree is a site, or with this bit a name.
#define NAME_KEY (UINT32_C(1) << 31)
#define MAX_KERNEL_FRAMES 256

static void on_sample(void *context, const struct record *record)
{
    struct collector *collector = context;
    struct thread *thread = threads_get(&collector->threads, record->at.tid);
    uint64_t period_ns = (uint64_t)collector->period_ns;
    uint64_t count = MAX((record->sample.period + period_ns / 2) / period_ns, 1);
    collector_unwind(collector, record);
    collector_add_stack(collector, collector_label(collector, thread), &collector->stack, count);
    thread->counted += count;
}

static void on_mmap(void *context, const struct record *record)
{
    struct collector *collector = context;
    maps_add(&collector->maps, &record->mmap);
}

static void on_comm(void *context, const struct record *record)
{
    struct collector *collector = context;
    thread_rename(threads_get(&collector->threads, record->task.tid), record->task.name);
}

static void on_fork(void *context, const struct record *record)
{
    struct collector *collector = context;
    const struct thread *parent = threads_find(&collector->threads, record->task.parent_tid);
    if (parent && record->task.pid == record->at.pid)
        thread_rename(threads_get(&collector->threads, record->task.tid), parent->name);
}

static void on_lost(void *context, const struct record *record)
{
    struct collector *collector = context;
    threads_get(&collector->threads, record->at.tid)->lost += record->lost;
}

static void on_throttle(void *context, const struct record *record)
{
    struct collector *collector = context;
    if (record->at.time_ns)
        table_put(&collector->throttled_since, record->at.stream_id, (uint64_t)record->at.time_ns);
}

static void on_unthrottle(void *context, const struct record *record)
{
    struct collector *collector = context;
    int64_t since_ns = (int64_t)table_get(&collector->throttled_since, record->at.stream_id);
    table_remove(&collector->throttled_since, record->at.stream_id);
    if (since_ns)
        threads_get(&collector->threads, record->at.tid)->throttled_ns +=
            record->at.time_ns - since_ns;
}

struct collector *collector_create(const struct config *config)
{
    struct collector *collector = NEW(struct collector);
    collector->period_ns = config->period_ns;
    collector->threads_apart = config->threads;
    collector->sink = (struct record_sink){
        .context = collector,
        .on[PERF_RECORD_SAMPLE] = on_sample,
        .on[PERF_RECORD_MMAP2] = on_mmap,
        .on[PERF_RECORD_COMM] = on_comm,
        .on[PERF_RECORD_FORK] = on_fork,
        .on[PERF_RECORD_LOST] = on_lost,
        .on[PERF_RECORD_THROTTLE] = on_throttle,
        .on[PERF_RECORD_UNTHROTTLE] = on_unthrottle,
    };
    collector->maps.modules = &collector->modules;
    collector->unwinder.maps = &collector->maps;
    collector->namer = (struct namer){
        .modules = &collector->modules,
        .names = &collector->names,
        .inlines = config->inlines,
        .lines = config->lines,
    };
    collector->stack.sites = must_alloc(STACK_MAX_FRAMES, sizeof(site_id));
    return collector;
}

void collector_reset(struct collector *collector)
{
    threads_clear(&collector->threads);
    table_clear(&collector->throttled_since);
    calltree_clear(&collector->pending);
    ARRAY_FREE(collector->last_path);
    collector->tally = (struct tally){0};
}

static void release_module(struct module *module)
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
        release_module(*module);
    namer_clear(&collector->namer);
    unwinder_clear(&collector->unwinder);
    maps_clear(&collector->maps);
    modules_clear(&collector->modules);
    names_clear(&collector->names);
    free(collector->stack.sites);
    free(collector);
}

void collector_unwind(struct collector *collector, const struct record *record)
{
    const struct record_sample *sample = &record->sample;
    struct stack *stack = &collector->stack;
    stack->depth = 0;
    for (size_t i = 0; i < MIN(sample->chain_length, MAX_KERNEL_FRAMES); i++) {
        // All but the first are return addresses.
        if (sample->chain[i] < PERF_CONTEXT_MAX) {
            stack->sites[stack->depth] = modules_site_at(
                &collector->modules, modules_of_kind(&collector->modules, MODULE_KERNEL),
                sample->chain[i] - (stack->depth > 0));
            stack->depth++;
        }
    }
    collector->tally.in_kernel += stack->depth > 0;
    unwinder_walk(&collector->unwinder, sample, stack);
}

name_id collector_label(struct collector *collector, struct thread *thread)
{
    const char *name = thread->name[0] ? thread->name : collector->program;
    if (!thread->label)
        thread->label = collector->threads_apart
                            ? names_add(&collector->names, "%s-%d", name, thread->tid)
                            : names_add(&collector->names, "%s", name);
    return thread->label;
}

// Makes `key` the frame at `level` of the path that is being added.
static void extend_path(struct collector *collector, size_t level, uint32_t key)
{
    node_id *path = collector->last_path.items;
    if (level < collector->last_path.count &&
        calltree_node(&collector->pending, path[level])->key == key)
        return;
    collector->last_path.count = level;
    ARRAY_PUSH(collector->last_path,
               calltree_child(&collector->pending, level ? path[level - 1] : 0, key));
}

// Adds label;mark;sites. `mark` may be NULL.
static void add_path(struct collector *collector, name_id label, const char *mark,
                     const struct stack *stack, uint64_t count)
{
    size_t level = 0;
    extend_path(collector, level++, label | NAME_KEY);
    if (mark)
        extend_path(collector, level++,
                    names_intern(&collector->names, mark, strlen(mark)) | NAME_KEY);
    for (size_t i = stack->depth; i--;)
        extend_path(collector, level++, stack->sites[i]);
    calltree_node(&collector->pending, collector->last_path.items[level - 1])->count += count;
    collector->tally.samples += count;
}

void collector_add_stack(struct collector *collector, name_id label, const struct stack *stack,
                         uint64_t count)
{
    add_path(collector, label, stack->is_whole ? NULL : "[truncated]", stack, count);
    *(stack->is_whole ? &collector->tally.whole : &collector->tally.truncated) += count;
}

void collector_add_gap(struct collector *collector, name_id label, enum gap gap, uint64_t count)
{
    static const char *const marks[GAP_KINDS] = {
        [GAP_LOST] = "[lost]",
        [GAP_THROTTLED] = "[throttled]",
        [GAP_KERNEL] = "[kernel]",
        [GAP_UNSAMPLED] = "[unsampled]",
    };
    if (!count)
        return;
    add_path(collector, label, marks[gap], &(struct stack){0}, count);
    collector->tally.gaps[gap] += count;
}

static void name_sites(struct collector *collector, const struct calltree *tree,
                       const struct module *only)
{
    ARRAY_EACH (node, tree->nodes) {
        if (!(node->key & NAME_KEY) &&
            (!only || modules_site(&collector->modules, node->key)->module == only))
            namer_want(&collector->namer, node->key);
    }
    namer_run(&collector->namer);
}

struct naming {
    struct collector *collector;
    name_id kernel;
};

static node_id add_named_frames(void *context, struct calltree *into, node_id node, uint32_t key)
{
    const struct naming *naming = context;
    if (key & NAME_KEY)
        return calltree_child(into, node, key & ~NAME_KEY);
    struct frames frames = namer_frames(&naming->collector->namer, key);
    ARRAY_EACH (name, frames) {
        // Nameless kernel frames say no more together than one does.
        if (*name != naming->kernel || calltree_node(into, node)->key != naming->kernel)
            node = calltree_child(into, node, *name);
    }
    return node;
}

// Reading the kernel's symbols costs as much as some 3,000 samples do, so a handful of kernel
// samples in a profile of user code are left as [kernel].
static bool is_kernel_worth_naming(const struct tally *tally)
{
    return tally->in_kernel >= 1000 ||
           (tally->in_kernel >= 24 && tally->in_kernel * 10 >= tally->samples);
}

void collector_take(struct collector *collector, struct calltree *out)
{
    // Naming lets the rings be read, and those samples go to a new tree.
    struct calltree taken = collector->pending;
    collector->pending = (struct calltree){0};
    collector->last_path.count = 0;

    collector->namer.names_kernel |= is_kernel_worth_naming(&collector->tally);
    name_sites(collector, &taken, NULL);
    struct naming naming = {collector, names_add(&collector->names, "[kernel]")};
    calltree_translate(&taken, out, add_named_frames, &naming);
    calltree_clear(&taken);
}

void collector_unmap(struct collector *collector, size_t mapping)
{
    struct module *module = collector->maps.sorted.items[mapping].module;
    maps_remove(&collector->maps, mapping);
    if (!module || module->kind != MODULE_FILE)
        return;
    ARRAY_EACH (other, collector->maps.sorted) {
        if (other->module == module)
            return;
    }
    name_sites(collector, &collector->pending, module);
    release_module(module);
}
