// output/reviser.h: a process's chance to change the stacks of a file while that is merged.
#pragma once
#include "profile/calltree.h"

struct reviser {
    name_id (*revise)(void *context, struct names *names, name_id name, bool is_last_chance);
    void *context;
    bool has_news;      // it would rename something now, which is worth a merge of its own
    bool has_last_word; // it would at the last chance
    struct name_style style;
    // Stacks to take out again, or NULL.
    const struct calltree *withdrawn;
    const struct names *withdrawn_names;
};

void reviser_apply(const struct reviser *reviser, struct calltree *tree, struct names *names,
                   bool is_last_chance);
