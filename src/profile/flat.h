// profile/flat.h: a call tree summed by function. Each array is by name, and the caller frees it.
#pragma once
#include "profile/calltree.h"

struct flat_entry {
    name_id name;
    double self;
    double total; // a stack counts once, however often it holds the function
};

// Returns the sum of all counts in *all.
struct flat_entry *flat_of(const struct calltree *tree, const struct names *names, double *all);

// In `total`: what passes between a function and each of its direct callers, or callees.
struct flat_entry *flat_neighbours(const struct calltree *tree, const struct names *names,
                                   name_id function, bool callers);
