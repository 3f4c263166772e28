// preload/filter.h: steps aside for a seccomp filter that would kill the host for a call of ours.
#pragma once
#include <linux/filter.h>
#include <stdbool.h>

// Call before the host installs `program`, or enters strict mode. If we could not go on safely,
// this finishes the profile and removes our thread, timers and handlers.
void filter_before_install(bool is_strict, const struct sock_fprog *program);
