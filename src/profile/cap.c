#include "profile/cap.h"

#include "base/pace.h"

struct place {
    node_id kept;   // 0 if it did not fit
    node_id thread; // its outermost ancestor in the fresh tree
};

void cap_keep(struct calltree *kept, struct calltree *fresh, struct names *names, size_t cap)
{
    size_t count = fresh->nodes.count;
    AUTO_FREE struct place *places = must_alloc(count + 1, sizeof(*places));
    for (node_id id = 1; id <= count; id++) {
        pace(1);
        struct node node = *calltree_node(fresh, id);
        struct place parent = places[node.parent];
        struct place *place = &places[id];
        place->thread = node.parent ? parent.thread : id;
        if (!node.parent || (parent.kept && kept->nodes.count < cap))
            place->kept = calltree_child(kept, parent.kept, node.key);
        else if (parent.kept)
            place->kept = calltree_find(kept, parent.kept, node.key);

        if (place->kept) {
            calltree_node(kept, place->kept)->count += node.count;
        } else if (node.count) {
            name_id mark = names_add(names, "[too many stacks]");
            calltree_node(fresh, id)->count = 0;
            node_id in_fresh = calltree_child(fresh, place->thread, mark);
            node_id in_kept = calltree_child(kept, places[place->thread].kept, mark);
            calltree_node(fresh, in_fresh)->count += node.count;
            calltree_node(kept, in_kept)->count += node.count;
        }
    }
}
