// preload/hook.h: how a libc function is wrapped. The hooks and the API are all that the library
// exports.
//
// A hook runs on a host thread, perhaps in a signal handler or a vfork child. It makes system
// calls, writes atomically and posts requests; it keeps errno; and where it can, it ends in a tail
// call, so that the host's stacks do not show it.
#pragma once
#include "base/macros.h"

struct hook {
    const char *name;
    void *next;
};

// HOOK(int, dlclose, void *handle) { ... return NEXT(dlclose)(handle); }
#define HOOK(type, name, ...)                                                                \
    static struct hook entry_##name __attribute__((used, section("hooks"))) = {#name, NULL}; \
    EXPORT type hook_##name(__VA_ARGS__) __asm__(#name);                                     \
    type hook_##name(__VA_ARGS__)

// The function that the hook stands in front of.
#define NEXT(name) ((__typeof__(&hook_##name))hook_next(&entry_##name))

// Finds them all. dlsym() is not safe where many hooks run, so the constructor does this.
void hooks_resolve(void);

static inline void *hook_next(struct hook *hook)
{
    if (!hook->next)
        hooks_resolve();
    return hook->next;
}
