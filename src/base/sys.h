// base/sys.h: system calls without libc, for code on the host's threads. They return a negative
// errno, leave `errno` alone, are no cancellation points and cannot be interposed, so they are
// safe in signal handlers, hooks and vfork children.
#pragma once
#include "base/cpu.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/types.h>

#define SYS_ARGS(number, a, b, c, d, e, f, ...) \
    cpu_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
// SYS(SYS_close, fd)
#define SYS(...) SYS_ARGS(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline pid_t sys_getpid(void)
{
    return (pid_t)SYS(SYS_getpid);
}

static inline pid_t sys_gettid(void)
{
    return (pid_t)SYS(SYS_gettid);
}

// Zeroed memory that costs nothing until it is touched, or NULL.
static inline void *sys_map(size_t bytes)
{
    long address = SYS(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    return address < 0 ? NULL : (void *)address;
}

// glibc keeps these two signals for itself: its functions refuse to block, wait for or handle
// them. So no host depends on them, and no host can shut them out.
enum {
    SIGNAL_WAKE = 32, // glibc's SIGCANCEL; we send it only to the helper thread
    SIGNAL_TICK = 33, // glibc's SIGSETXID; we pass on those that glibc sent
};

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
// Blocking SIGNAL_TICK would make another thread's setuid() wait for us.
#define SIGNALS_BLOCKABLE (~SIGNAL_BIT(SIGNAL_TICK))

typedef void signal_handler(int number, siginfo_t *info, void *context);

// The kernel's struct sigaction, which is not libc's.
struct sys_action {
    signal_handler *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

static inline void sys_sigaction(int number, const struct sys_action *action,
                                 struct sys_action *old)
{
    SYS(SYS_rt_sigaction, number, action, old, sizeof(uint64_t));
}

static inline struct sys_action sys_get_action(int number)
{
    struct sys_action action = {0};
    sys_sigaction(number, NULL, &action);
    return action;
}

// Whether the action calls a function, as SIG_DFL and SIG_IGN do not.
static inline bool sys_action_is_handler(const struct sys_action *action)
{
    return (uintptr_t)action->handler > (uintptr_t)SIG_IGN;
}

// Returns the previous mask.
static inline uint64_t sys_sigmask(int how, uint64_t mask)
{
    uint64_t old = 0;
    SYS(SYS_rt_sigprocmask, how, &mask, &old, sizeof(mask));
    return old;
}
