// base/pace.h: lets the helper thread read the rings in the middle of long work.
//
// So whoever calls pace() must expect new samples, sites and names to have been added, and nothing
// that reads the rings may call it.
#pragma once
#include <stddef.h>

// Without this, as in the command, pace() does nothing.
void pace_set(void (*keep_up)(void *context), void *context);

// Notes some steps of work, each as long as a few cache misses.
void pace(size_t steps);
