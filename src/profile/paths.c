// From stacks to the paths of a call tree: first by address, then by name.
#include "profile/paths.h"

const char *const MARK_NAMES[MARKS] = {
    [MARK_LOST] = "[lost]",       [MARK_THROTTLED] = "[throttled]",
    [MARK_KERNEL] = "[kernel]",   [MARK_UNSAMPLED] = "[unsampled]",
    [MARK_OFF_CPU] = "[off CPU]", [MARK_TRUNCATED] = "[truncated]",
    [MARK_BLOCKED] = "[blocked]", [MARK_QUEUED] = "[waiting for CPU]",
};

// A path that is being added to a profile.
struct path {
    struct collector *collector;
    struct profile *profile;
    size_t level;
};

static void extend(struct path *path, uint32_t key)
{
    struct profile *profile = path->profile;
    const node_id *last = profile->last_path.items;
    size_t level = path->level++;
    if (level < profile->last_path.count &&
        calltree_node(&profile->pending, last[level])->key == key)
        return;
    profile->last_path.count = level;
    ARRAY_PUSH(profile->last_path,
               calltree_child(&profile->pending, level ? last[level - 1] : 0, key));
}

static void extend_by_text(struct path *path, const char *text)
{
    extend(path, names_intern(&path->collector->names, text, strlen(text)) | NAME_KEY);
}

static void extend_by_thread(struct path *path, struct thread *thread)
{
    struct collector *collector = path->collector;
    const char *name = thread->name[0] ? thread->name : collector->program.name;
    if (!thread->root) {
        bool is_apart = collector->threads_apart && thread != &collector->program;
        AUTO_FREE char *text = must_format(is_apart ? "%s-%d" : "%s", name, thread->tid);
        thread->root =
            names_add_described(&collector->names, &(struct details){ROLE_THREAD, .name = text},
                                collector->namer.style);
    }
    extend(path, thread->root | NAME_KEY);
}

static void extend_by_labels(struct path *path, label_id innermost)
{
    struct collector *collector = path->collector;
    const struct labels *labels = *collector->labels;
    if (!labels_get(labels, innermost)) {
        extend_by_text(path, innermost == LABEL_OVERFLOW ? "[too many labels]" : "[unknown label]");
        return;
    }
    label_id ids[LABEL_MAX_DEPTH];
    size_t depth = 0;
    for (label_id id = innermost; labels_get(labels, id) && depth < COUNT_OF(ids);
         id = labels_get(labels, id)->parent)
        ids[depth++] = id;
    while (depth--) {
        const struct label *label = labels_get(labels, ids[depth]);
        if (!table_get(&collector->label_names, ids[depth])) {
            AUTO_FREE char *text =
                must_format("%.*s", (int)label->length, labels->text + label->text_at);
            table_put(&collector->label_names, ids[depth],
                      names_add_described(&collector->names,
                                          &(struct details){ROLE_LABEL, .name = text},
                                          collector->namer.style));
        }
        extend(path, (name_id)table_get(&collector->label_names, ids[depth]) | NAME_KEY);
    }
}

static void extend_by_data(struct path *path, uint64_t address)
{
    struct collector *collector = path->collector;
    const struct mapping *mapping = maps_find(&collector->data_maps, address);
    if (!mapping)
        mapping = maps_find(&collector->own.maps, address);
    const char *name = !mapping ? "unknown" : basename(mapping->at.path);
    name += name[0] == '[';
    extend(path, names_add(&collector->names, "[data: %.*s]",
                           (int)(name[0] ? strcspn(name, "]") : 4), name[0] ? name : "anon") |
                     NAME_KEY);
}

static void add_path(struct path *path, const struct feed *feed, const struct entry *entry)
{
    const struct stack *stack = entry->stack;
    extend_by_thread(path, entry->thread);
    if (stack && stack->label)
        extend_by_labels(path, stack->label);
    if (entry->outer != MARK_NONE)
        extend_by_text(path, MARK_NAMES[entry->outer]);
    for (size_t i = stack ? stack->depth : 0; i--;)
        extend(path, stack->sites[i]);
    if (entry->inner != MARK_NONE)
        extend_by_text(path, MARK_NAMES[entry->inner]);
    if (feed->names_data && entry->record)
        extend_by_data(path, entry->record->sample.data_address);

    struct profile *profile = path->profile;
    calltree_node(&profile->pending, profile->last_path.items[path->level - 1])->count +=
        entry->count;
    struct collector *collector = path->collector;
    if (collector->tap)
        collector->tap(collector->tap_context, (unsigned)(profile - collector->profiles), entry);
}

void collector_set_tap(struct collector *collector, entry_tap *tap, void *context)
{
    if (!collector->stack.pcs)
        collector->stack.pcs = must_reserve(STACK_MAX_FRAMES * sizeof(*collector->stack.pcs));
    collector->tap = tap;
    collector->tap_context = context;
}

void collector_add(struct collector *collector, unsigned index, struct entry entry)
{
    struct feed *feed = collector_feed(collector, index);
    if (!entry.count)
        return;
    if (entry.stack && !entry.stack->is_whole)
        entry.outer = MARK_TRUNCATED;
    feed->tally.total += entry.count;
    *(entry.outer == MARK_NONE ? &feed->tally.whole : &feed->tally.marked[entry.outer]) +=
        entry.count;
    for (uint32_t left = feed->profiles; left; left &= left - 1)
        add_path(&(struct path){collector, &collector->profiles[__builtin_ctz(left)], 0}, feed,
                 &entry);
}

void collector_add_stack(struct collector *collector, unsigned feed, struct thread *thread,
                         const struct stack *stack, uint64_t count)
{
    collector_add(collector, feed,
                  (struct entry){thread, MARK_NONE, stack, MARK_NONE, count, NULL});
}

void collector_add_gap(struct collector *collector, unsigned feed, struct thread *thread,
                       enum mark mark, uint64_t count)
{
    collector_add(collector, feed, (struct entry){thread, mark, NULL, MARK_NONE, count, NULL});
}

bool collector_has_pending(const struct collector *collector)
{
    size_t nodes = 0;
    for (size_t i = 0; i < COUNT_OF(collector->profiles); i++)
        nodes += collector->profiles[i].pending.nodes.count;
    return nodes > 0;
}

static void want_sites(struct collector *collector, const struct calltree *tree,
                       const struct module *only)
{
    ARRAY_EACH (node, tree->nodes) {
        if (!(node->key & NAME_KEY) &&
            (!only || modules_site(&collector->modules, node->key)->module == only))
            namer_want(&collector->namer, node->key);
    }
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

// Reading the kernel's symbols costs as much as thousands of samples do, so a handful of kernel
// samples in a profile of user code are left as [kernel].
static bool is_kernel_worth_naming(const struct collector *collector)
{
    bool is_worth = false;
    ARRAY_EACH (feed, collector->feeds) {
        const struct tally *tally = &feed->tally;
        is_worth |= tally->in_kernel >= 1000 ||
                    (tally->in_kernel >= 24 && tally->in_kernel * 10 >= tally->samples);
    }
    return is_worth;
}

void collector_take(struct collector *collector, unsigned index, struct calltree *out)
{
    // Naming lets the rings be read, and those samples go to a new tree.
    struct profile *profile = &collector->profiles[index];
    struct calltree taken = profile->pending;
    profile->pending = (struct calltree){0};
    profile->last_path.count = 0;

    collector->namer.names_kernel |=
        !collector->namer.is_recording && is_kernel_worth_naming(collector);
    want_sites(collector, &taken, NULL);
    namer_run(&collector->namer);
    struct naming naming = {collector, names_add(&collector->names, "%s", MARK_NAMES[MARK_KERNEL])};
    calltree_translate(&taken, out, add_named_frames, &naming);
    calltree_clear(&taken);
}

void collector_unmap(struct collector *collector, size_t mapping)
{
    struct maps *maps = &collector->own.maps;
    struct module *module = maps->sorted.items[mapping].module;
    maps_remove(maps, mapping);
    if (!module || module->kind != MODULE_FILE)
        return;
    ARRAY_EACH (other, maps->sorted) {
        if (other->module == module)
            return;
    }
    for (size_t i = 0; i < COUNT_OF(collector->profiles); i++)
        want_sites(collector, &collector->profiles[i].pending, module);
    namer_run(&collector->namer);
    collector_release_module(module);
}
