#include "output/reviser.h"

static node_id add_revised(void *revised, struct calltree *into, node_id parent, uint32_t name)
{
    return calltree_child(into, parent, ((name_id *)revised)[name]);
}

void reviser_apply(const struct reviser *reviser, struct calltree *tree, struct names *names,
                   bool is_last_chance)
{
    if (reviser->withdrawn)
        calltree_add_named(tree, names, reviser->withdrawn, reviser->withdrawn_names, -1);
    size_t count = names->all.count;
    AUTO_FREE name_id *revised = must_alloc(count + 1, sizeof(*revised));
    bool changed = false;
    for (name_id id = 1; id <= count; id++) {
        revised[id] = reviser->revise(reviser->context, names, id, is_last_chance);
        changed |= revised[id] != id;
    }
    if (!changed)
        return;
    struct calltree before = *tree;
    *tree = (struct calltree){0};
    calltree_translate(&before, tree, add_revised, revised);
    calltree_clear(&before);
}
