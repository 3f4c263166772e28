// profile/cap.h: bounds the distinct stacks of a profile, so that memory and files stay bounded.
#pragma once
#include "profile/calltree.h"

enum {
    // Frames in the tree of distinct stacks, at about 50 bytes each.
    CAP_NODES = 2000000
};

// Adds `fresh` to `kept`. Once that has `cap` nodes, a stack that it lacks is counted in both as
// "thread;[too many stacks]".
void cap_keep(struct calltree *kept, struct calltree *fresh, struct names *names, size_t cap);
