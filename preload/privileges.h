// preload/privileges.h: keeps the helper thread's rights and namespaces the same as the host's.
#pragma once
#include <stdbool.h>

// Each wraps a call of the host's, given as the system call that it amounts to. `call` makes it
// and returns as libc does; these return the same and keep its errno.
struct host_call {
    long number;
    long args[6];
    long (*call)(const struct host_call *self);
};

// For set*id, setgroups, capset, chroot and their kin.
long privileges_change(const struct host_call *call);
// For unshare and setns.
long privileges_change_namespace(const struct host_call *call);
// For prctl and seccomp.
long privileges_control(const struct host_call *call);
