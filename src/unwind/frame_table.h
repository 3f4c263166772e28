// unwind/frame_table.h: finds the unwind entry (FDE) for an address of a module, and lays it out
// as libunwind wants to read it. libunwind alone interprets the entry.
#pragma once
#include "process/module.h"

// A search table in the format of .eh_frame_hdr. All addresses are the module's, at link time.
struct frame_index {
    uint64_t base; // what the table's offsets count from
    uint64_t table;
    size_t entries;
};

enum frame_source {
    FRAMES_EH,
    FRAMES_DEBUG,
};

// False if the source has nothing for `address`. For FRAMES_DEBUG, the index is valid until the
// next call.
bool frame_table_find(struct module *module, enum frame_source source, uint64_t address,
                      struct frame_index *out);

// The module's bytes at a link-time address, including those that an index refers to.
const uint8_t *frame_table_bytes(const struct module *module, uint64_t address, size_t *size);

void frame_table_release(struct module *module);
