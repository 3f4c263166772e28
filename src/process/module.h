// process/module.h: the files that code comes from, and the addresses in them that were sampled.
// Both outlive their mappings, so a sample keeps its meaning when a plugin is unloaded.
#pragma once
#include "base/table.h"
#include "process/image.h"
#include "record/record.h"

// perf.data has no frames without an address, so each mark gets a page where nothing can be mapped.
#define MARK_PAGE_BYTES 4096
#define MARKS_END (16 * MARK_PAGE_BYTES)

enum module_kind {
    MODULE_FILE,
    MODULE_JIT, // executable memory that is no ELF file
    MODULE_KERNEL,
    MODULE_UNKNOWN, // no mapping at all
    MODULE_MARK,    // in a perf.data file of ours, the stand-in for a frame such as [truncated]
    MODULE_KINDS,
};

struct module {
    enum module_kind kind;
    char *path;
    pid_t pid;           // of a recording's JIT code
    struct image *image; // NULL if unreadable or released
    struct table sites;  // by address

    // Derived from the image by the folders above, and released before it.
    struct frame_table *frames;
    struct debug_files *debug;
};

typedef uint32_t site_id; // never 0

// An address in a module: at link time in a file, and as it ran otherwise.
struct site {
    struct module *module;
    uint64_t address;
    uint64_t function_start; // from the unwind table; 0 if unknown
};

// All zero is an empty set.
struct modules {
    ARRAY(struct module *) all;
    struct table by_identity;
    ARRAY(struct site) sites;
    // For a recording, finds the file that was mapped, or returns NULL. Not set for this process.
    struct image *(*find_recorded)(void *context, const struct record_mmap *mapping);
    void *context;
};

// The module behind a mapping, with its image if that can be had. A file that has
// taken the mapped one's place is never used.
struct module *modules_open(struct modules *modules, const struct record_mmap *mapping);
// The one module of a kind that is no file.
struct module *modules_of_kind(struct modules *modules, enum module_kind kind);
void modules_clear(struct modules *modules);

// Whether a mapping has no file behind it.
bool mapping_is_anonymous(const struct record_mmap *mapping);

const char *module_name(const struct module *module);

site_id modules_site_at(struct modules *modules, struct module *module, uint64_t address);

// Valid until the next site is added.
static inline struct site *modules_site(const struct modules *modules, site_id id)
{
    return &modules->sites.items[id - 1];
}
