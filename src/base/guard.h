// base/guard.h: runs work that may have to be given up halfway.
//
// We are a guest, so running out of memory, a failed assertion in a library or a fault on a damaged
// file must end the work and not the process. Abandoned work skips its scope guards and leaks what
// it held. For one thread only: the helper.
#pragma once
#include <stdbool.h>

// False if the work was abandoned. Calls nest.
bool guard_run(void (*work)(void *context), void *context);

// Leaves the innermost guard_run(). May be called from a handler of SIGSEGV or SIGBUS. Outside any
// guard it aborts.
_Noreturn void guard_abandon(void);
