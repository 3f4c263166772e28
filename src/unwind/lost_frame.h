// unwind/lost_frame.h: finds a frame pointer or a return address that was not recorded. Of a
// blocked thread, the kernel shows only the stack pointer and the program counter.
#pragma once
#include "process/maps.h"
#include "unwind/cfi.h"

// For the function at `site`, whose stack pointer is `sp`. 0 if nothing can be shown to be it.
uint64_t find_lost_frame_pointer(struct maps *maps, site_id site, uint64_t sp, stack_reader *read,
                                 void *context);

// For a function whose return address is in the link register: the frame pointer of its caller,
// whose stack pointer is `sp`, or 0. *entry is where that caller was entered, or 0 if that is not
// known.
uint64_t find_lost_caller(struct maps *maps, uint64_t sp, stack_reader *read, void *context,
                          uint64_t *entry);
