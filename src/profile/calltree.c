#include "profile/calltree.h"

#include "base/pace.h"

#define BILLION 1000000000

static uint64_t edge(node_id parent, uint32_t key)
{
    return (uint64_t)parent << 32 | key;
}

node_id calltree_find(const struct calltree *tree, node_id parent, uint32_t key)
{
    return (node_id)table_get(&tree->by_edge, edge(parent, key));
}

node_id calltree_child(struct calltree *tree, node_id parent, uint32_t key)
{
    node_id child = calltree_find(tree, parent, key);
    if (child)
        return child;
    ARRAY_PUSH(tree->nodes, (struct node){.parent = parent, .key = key});
    table_put(&tree->by_edge, edge(parent, key), tree->nodes.count);
    return (node_id)tree->nodes.count;
}

void calltree_add_billionths(struct calltree *tree, node_id id, uint64_t billionths)
{
    billionths += table_get(&tree->billionths, id);
    calltree_node(tree, id)->count += billionths / BILLION;
    if (billionths % BILLION)
        table_put(&tree->billionths, id, billionths % BILLION);
    else
        table_remove(&tree->billionths, id);
}

void calltree_clear(struct calltree *tree)
{
    ARRAY_FREE(tree->nodes);
    table_clear(&tree->by_edge);
    table_clear(&tree->billionths);
}

double calltree_weight(const struct calltree *tree, node_id id)
{
    return (double)calltree_node(tree, id)->count +
           (double)table_get(&tree->billionths, id) / BILLION;
}

struct calltree_links *calltree_links(const struct calltree *tree)
{
    struct calltree_links *links = must_alloc(tree->nodes.count + 1, sizeof(*links));
    for (node_id id = (node_id)tree->nodes.count; id; id--) {
        struct calltree_links *parent = &links[calltree_node(tree, id)->parent];
        links[id].next_sibling = parent->first_child;
        parent->first_child = id;
    }
    return links;
}

void calltree_walk(const struct calltree *tree,
                   void (*visit)(void *context, node_id id, size_t depth, bool is_leaving),
                   void *context)
{
    AUTO_FREE struct calltree_links *links = calltree_links(tree);
    size_t depth = 0;
    for (node_id id = links[0].first_child; id;) {
        pace(1);
        visit(context, id, depth, false);
        node_id next = links[id].first_child;
        for (depth++; id && !next; id = calltree_node(tree, id)->parent) {
            visit(context, id, --depth, true);
            next = links[id].next_sibling;
        }
        id = next;
    }
}

static void translate_signed(const struct calltree *from, struct calltree *into,
                             calltree_translator *translate, void *context, int sign)
{
    AUTO_FREE node_id *translated = must_alloc(from->nodes.count + 1, sizeof(*translated));
    for (node_id id = 1; id <= from->nodes.count; id++) {
        pace(1);
        const struct node *node = calltree_node(from, id);
        translated[id] = translate(context, into, translated[node->parent], node->key);
        uint64_t *count = &calltree_node(into, translated[id])->count;
        *count = sign < 0 ? *count - MIN(*count, node->count) : *count + node->count;
    }
}

void calltree_translate(const struct calltree *from, struct calltree *into,
                        calltree_translator *translate, void *context)
{
    translate_signed(from, into, translate, context, 1);
}

static node_id add_same(void *names, struct calltree *into, node_id parent, uint32_t key)
{
    return calltree_child(into, parent, names ? names_plain(names, key) : key);
}

void calltree_add(struct calltree *into, const struct calltree *from, struct names *names)
{
    calltree_translate(from, into, add_same, names);
}

struct renaming {
    struct names *into;
    const struct names *from;
};

static node_id add_renamed(void *context, struct calltree *into, node_id parent, uint32_t key)
{
    const struct renaming *renaming = context;
    struct name name = names_get(renaming->from, key);
    return calltree_child(into, parent, names_intern(renaming->into, name.text, name.length));
}

void calltree_add_named(struct calltree *into, struct names *into_names,
                        const struct calltree *from, const struct names *from_names, int sign)
{
    translate_signed(from, into, add_renamed, &(struct renaming){into_names, from_names}, sign);
}
