// symbol/source_info.h: inlined calls, files and lines, from DWARF. A compilation unit is read only
// when an address in it is asked for. Call these under a guard.
#pragma once
#include "symbol/lookup.h"

enum {
    SOURCE_MAX_FRAMES = 128
};

// The strings belong to the source_info.
struct source_frame {
    const char *function; // NULL if unknown
    const char *file;     // NULL if unknown, or if lines were not asked for
    unsigned line;
};

struct source_info;

// NULL if the image has no DWARF. `cache` is debuginfod's folder, or NULL.
struct source_info *source_info_open(const struct image *image, const char *cache);
// Accepts NULL.
void source_info_close(struct source_info *info);

// The function at `address` and the calls that were inlined into it there, outermost first.
// Returns their number, which is 0 if the address has no DWARF.
size_t source_info_frames(struct source_info *info, uint64_t address, bool with_lines,
                          struct source_frame frames[SOURCE_MAX_FRAMES]);
