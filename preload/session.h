// preload/session.h: starts and stops the helper thread, from the host's side.
// All of it keeps errno, waits only for a bounded time, and does nothing in a vfork child.
#pragma once
#include "engine/link.h"

extern struct link the_link;

// Whether the profiler has been set up in this very process, and has not finished.
bool session_is_active(void);

// Starts the first helper of a process. False if the process runs unprofiled.
bool session_begin(engine_spawn_fn *spawn);

// Finishes the profile for good. Async-signal-safe.
void session_end(enum stop_reason reason);
// The same for a thread that is about to die of a signal: no other thread gets to exit first.
void session_end_fatally(void);

// Finishes the profile so far and waits until the helper thread is gone, for a call that needs a
// lone thread or may not return. Returns whether session_resume() is owed.
bool session_pause(void);
void session_resume(void);

// Around fork(): the helper is asleep in between, so the child's copy of its memory is sound.
void session_before_fork(void);
void session_after_fork_in_parent(void);
// Leaves the child paused, since it may not be able to allocate yet.
void session_after_fork_in_child(void);
// Starts the child's helper if it has none.
void session_resume_child(void);

// link_call() with signals blocked.
long session_call(enum request_kind kind, const long args[6]);
#define SESSION_CALL(kind, ...) session_call(kind, (const long[6]){__VA_ARGS__})
