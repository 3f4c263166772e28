// process/maps.h: which module each executable address of a process belongs to, as of the last
// record. Files are opened when an address in them is first asked for.
#pragma once
#include "process/module.h"

struct mapping {
    struct record_mmap at; // owns its path
    struct module *module; // NULL until needed
    uint64_t serial;       // grows as mappings are added or opened
};

struct maps {
    struct modules *modules;
    ARRAY(struct mapping) sorted;
    bool is_for_data; // so it takes every mapping, and opens none
    uint64_t serial;
    // Changes when an address that was asked for may have come to mean something else.
    uint64_t generation;
    // Called for an address in no mapping. Returns true if it added mappings. May be NULL.
    bool (*look_again)(void *context);
    void *context;
};

// Replaces whatever the new mapping covers.
void maps_add(struct maps *maps, const struct record_mmap *at);
// For the child of a fork.
void maps_copy(struct maps *maps, const struct maps *from, pid_t pid);
void maps_remove(struct maps *maps, size_t index);
void maps_clear(struct maps *maps);

// Adds the executable mappings that a /proc/PID/maps file lists.
int maps_scan(struct maps *maps, int fd);

// Opens every file now, for when the process is about to lose its way to them.
void maps_open_all(struct maps *maps);

// NULL if there is none.
struct mapping *maps_find(const struct maps *maps, uint64_t address);

// The module at `pc`, of kind MODULE_UNKNOWN if there is none, and the address within it.
struct module *maps_resolve(struct maps *maps, uint64_t pc, uint64_t *address);
