#include "profile/calltree.h"

node_id calltree_child(struct calltree *tree, node_id parent, uint32_t key)
{
    uint64_t edge = (uint64_t)parent << 32 | key;
    node_id child = (node_id)table_get(&tree->by_edge, edge);
    if (child)
        return child;
    ARRAY_PUSH(tree->nodes, (struct node){.parent = parent, .key = key});
    table_put(&tree->by_edge, edge, tree->nodes.count);
    return (node_id)tree->nodes.count;
}

void calltree_clear(struct calltree *tree)
{
    ARRAY_FREE(tree->nodes);
    table_clear(&tree->by_edge);
}

void calltree_translate(const struct calltree *from, struct calltree *into,
                        calltree_translator *translate, void *context)
{
    AUTO_FREE node_id *translated = must_alloc(from->nodes.count + 1, sizeof(*translated));
    for (node_id id = 1; id <= from->nodes.count; id++) {
        const struct node *node = calltree_node(from, id);
        translated[id] = translate(context, into, translated[node->parent], node->key);
        calltree_node(into, translated[id])->count += node->count;
    }
}
