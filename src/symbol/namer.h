// symbol/namer.h: gives sites their frame names, in batches and once each.
#pragma once
#include "base/details.h"
#include "config/config.h"
#include "symbol/listing.h"

// A site stands for several frames if calls were inlined there. Outermost first.
struct frames {
    const name_id *items;
    size_t count;
};

struct site_names {
    uint32_t first; // in `pool`
    uint16_t count; // 0 if it has no names yet
    bool is_wanted;
};

struct namer {
    // Set by the owner; the rest starts as zero.
    struct modules *modules;
    struct names *names;
    enum toggle inlines;
    struct name_style style;
    char *debuginfod_cache; // owned; may be NULL
    // Until this is set, kernel frames are all named [kernel].
    bool names_kernel;
    uint64_t kernel_shift; // from a recording's kernel addresses to today's
    bool is_recording;     // so the JIT maps are as complete as they will be

    ARRAY(struct site_names) by_site;
    ARRAY(name_id) pool;
    ARRAY(site_id) wanted;

    struct listing kernel;
    struct listing jit;
    pid_t pid;
    int64_t started_ns; // since the epoch
    // JIT frames were given stand-ins; see namer_revise().
    bool has_stand_ins;
};

// Begins with the JIT map of another process.
void namer_set_process(struct namer *namer, pid_t pid, int64_t started_ns);
void namer_clear(struct namer *namer);

// Takes a site into the next batch, unless it has names that cannot change.
void namer_want(struct namer *namer, site_id site);
void namer_run(struct namer *namer);
// Valid until the next namer_run().
struct frames namer_frames(const struct namer *namer, site_id site);

// Frees what was read for a module, before its image goes.
void namer_release(struct module *module);

// A JVM writes its map only as it exits, so JIT frames that a checkpoint cannot name yet get a
// stand-in with their address. This returns the better name for any name in `names`, or the same:
// the real one if this process's map has it by now, and else, if `is_last_chance`, plain [jit].
name_id namer_revise(struct namer *namer, struct names *names, name_id name, bool is_last_chance);
// Reads the map again. True if namer_revise() may have real names to give.
bool namer_can_revise(struct namer *namer);
