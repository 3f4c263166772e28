#include "profile/flat.h"

struct summing {
    const struct calltree *tree;
    struct flat_entry *entries;
    double *below;     // by node: the counts in its subtree
    uint32_t *entered; // by name: how often it is on the current path
    name_id function;  // 0 to credit each frame to itself
    bool callers;
};

// The name that a node's subtree counts for, or 0.
static name_id credited(const struct summing *summing, node_id id)
{
    const struct node *node = calltree_node(summing->tree, id);
    name_id parent = node->parent ? calltree_node(summing->tree, node->parent)->key : 0;
    if (!summing->function)
        return node->key;
    if (summing->callers)
        return node->key == summing->function ? parent : 0;
    return parent == summing->function ? node->key : 0;
}

static void visit(void *context, node_id id, UNUSED size_t depth, bool is_leaving)
{
    struct summing *summing = context;
    const struct node *node = calltree_node(summing->tree, id);
    name_id name = credited(summing, id);
    if (!is_leaving) {
        summing->entered[name]++;
        return;
    }
    double count = calltree_weight(summing->tree, id);
    summing->below[id] += count;
    summing->below[node->parent] += summing->below[id];
    summing->entries[name].self += count;
    if (--summing->entered[name] == 0)
        summing->entries[name].total += summing->below[id];
}

static struct flat_entry *sum(struct summing summing, const struct names *names, double *all)
{
    AUTO_FREE double *below = summing.below =
        must_alloc(summing.tree->nodes.count + 1, sizeof(double));
    AUTO_FREE uint32_t *entered = must_alloc(names->all.count + 1, sizeof(uint32_t));
    summing.entered = entered;
    summing.entries = must_alloc(names->all.count + 1, sizeof(struct flat_entry));
    calltree_walk(summing.tree, visit, &summing);
    summing.entries[0] = (struct flat_entry){0};
    for (name_id name = 1; name <= names->all.count; name++)
        summing.entries[name].name = name;
    *all = below[0];
    return summing.entries;
}

struct flat_entry *flat_of(const struct calltree *tree, const struct names *names, double *all)
{
    return sum((struct summing){.tree = tree}, names, all);
}

struct flat_entry *flat_neighbours(const struct calltree *tree, const struct names *names,
                                   name_id function, bool callers)
{
    return sum((struct summing){.tree = tree, .function = function, .callers = callers}, names,
               &(double){0});
}
