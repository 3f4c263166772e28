// preload/signals.h: our signal handlers, and the hooks that hide them.
//
// A signal whose default action ends the process gets a handler that finishes the profile first.
// The host's own handlers are called by the kernel as before; a few go through a relay.
#pragma once
#include "base/sys.h"

// Call before the helper first starts.
void signals_init(void);

// Puts the timer's handler in front of glibc's, which appears with the host's first thread.
void signals_claim_tick(void);

void signals_cover_all(void);
// Leaves every action as the host set it.
void signals_uncover_all(void);

// If the signal's action is the default, makes that so in the kernel too and returns true.
bool signals_uncover_default(int number);
