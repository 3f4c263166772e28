// engine/helper.h: the helper thread, which does all of the profiler's work.
#pragma once
#include "engine/link.h"

// The thread's body. It starts sampling, publishes the link's state, and serves until told to stop.
// A later helper in this process, or in a fork of it, carries on with what this one learnt.
void helper_run(struct link *link);
