// unwind/lost_frame.h: finds a frame pointer that was not recorded. Of a blocked thread, the kernel
// shows only the stack pointer and the program counter.
#pragma once
#include "process/maps.h"
#include "unwind/cfi.h"

// For the function at `site`, whose stack pointer is `sp`. 0 if nothing can be shown to be it.
uint64_t find_lost_frame_pointer(struct maps *maps, site_id site, uint64_t sp, stack_reader *read,
                                 void *context);
