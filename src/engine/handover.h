// engine/handover.h: passes the profile's descriptors to whoever can no longer open the files: a
// child of a process that has changed its root or dropped its privileges, or that process's own
// next image. The helper listens on an abstract socket, and serves only its own user and its
// children.
#pragma once
#include "engine/link.h"

// The helper's side. Returns the socket, or -1.
int handover_listen(const struct link *link);
void handover_serve(int listener, const struct handed_fds *handed);

// Asks the helper of process `pid`. The descriptors close on exec. Async-signal-safe.
void handover_fetch(const struct run *run, pid_t pid, struct handed_fds *out);

// The descriptor number at which output `index` waits for the next image. Async-signal-safe.
int handover_exec_fd(unsigned index);
