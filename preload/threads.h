// preload/threads.h: tells the helper of each thread that starts and ends.
#pragma once
#include "engine/link.h"

// Registers the calling thread, before the helper first starts.
void threads_init(void);
// The same in a fork child.
void threads_after_fork(void);

// Call before libc may create threads of its own. Returns the cover that they will have:
// COVER_SHARED, COVER_TIMER, or COVER_NONE while sampling is off.
enum coverage threads_expect_hidden(void);

// Registers the calling thread, which libc has created, unless it is known already.
void threads_adopt(enum coverage coverage);
