// profile/calltree.h: counts by stack, with each distinct path stored once. What a key means is the
// owner's business. All zero is an empty tree.
#pragma once
#include "base/details.h"

// Nodes are numbered from 1, parents before their children. 0 is the root, which has no frame.
typedef uint32_t node_id;

struct node {
    node_id parent;
    uint32_t key;
    uint64_t count; // of stacks that end here
};

struct calltree {
    ARRAY(struct node) nodes;
    struct table by_edge;
    struct table billionths; // by node, for the few counts from other tools that are not whole
};

// Adds the node if it is new.
node_id calltree_child(struct calltree *tree, node_id parent, uint32_t key);
// 0 if there is none.
node_id calltree_find(const struct calltree *tree, node_id parent, uint32_t key);
void calltree_add_billionths(struct calltree *tree, node_id id, uint64_t billionths);
void calltree_clear(struct calltree *tree);

// Valid until the next node is added.
static inline struct node *calltree_node(const struct calltree *tree, node_id id)
{
    return &tree->nodes.items[id - 1];
}

// A node's count with its fraction.
double calltree_weight(const struct calltree *tree, node_id id);

// By node, with the root at 0; 0 ends a list.
struct calltree_links {
    node_id first_child;
    node_id next_sibling;
};

// The caller frees the array.
struct calltree_links *calltree_links(const struct calltree *tree);

// Visits each node before and after those below it. The outermost have depth 0.
void calltree_walk(const struct calltree *tree,
                   void (*visit)(void *context, node_id id, size_t depth, bool is_leaving),
                   void *context);

// The same keys in another tree; or, given their `names`, the keys without their details.
void calltree_add(struct calltree *into, const struct calltree *from, struct names *names);
// From one set of names to another. A negative `sign` takes the stacks away, as far as they go.
void calltree_add_named(struct calltree *into, struct names *into_names,
                        const struct calltree *from, const struct names *from_names, int sign);

// Appends, below `parent` in `into`, the frames that `key` stands for. Returns the last.
typedef node_id calltree_translator(void *context, struct calltree *into, node_id parent,
                                    uint32_t key);

// Adds every stack of `from` to `into`, frame by frame.
void calltree_translate(const struct calltree *from, struct calltree *into,
                        calltree_translator *translate, void *context);
