// symbol/debug_files.h: finds the symbols and DWARF that were stripped from a module. It looks only
// on this machine, and takes a file only if its build id or checksum matches.
#pragma once
#include "process/module.h"

struct debug_files {
    struct image *separate; // NULL if there is none, like the rest
    struct image *mini;     // MiniDebugInfo: a compressed symbol table within the module
    struct source_info *source;
    bool source_tried;
};

// `cache` is debuginfod's folder, or NULL.
struct debug_files *debug_files_find(const struct module *module, const char *cache);
// Leaves `source` to the caller.
void debug_files_destroy(struct debug_files *files);

// The file with this build id, at `path` or in one of the usual places.
struct image *debug_files_by_id(const void *id, size_t id_bytes, const char *path,
                                const char *cache);

// A build id in hexadecimal. The caller frees it.
char *debug_files_hex(const void *id, size_t id_bytes);

// debuginfod's folder for this environment, or NULL. The caller frees it.
char *debug_files_cache(char *const *environment);
