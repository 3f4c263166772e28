#include "signals.h"

#include "hook.h"
#include "session.h"

#include <string.h>

// The actions that the host would see, for signals that have one of our handlers.
static struct sys_action shown[NSIG];
static signal_handler *glibc_tick_handler;
// As glibc sets it up, with the return path that debuggers and unwinders know.
static struct sys_action blank_action;
static bool is_covering;

static void on_fatal(int number, siginfo_t *info, void *context);
static void relay(int number, siginfo_t *info, void *context);

static struct sys_action our_action(signal_handler *handler)
{
    struct sys_action action = blank_action;
    action.handler = handler;
    action.flags |= SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    action.mask = SIGNALS_BLOCKABLE;
    return action;
}

static bool is_ours(const void *handler)
{
    return handler == (void *)on_fatal || handler == (void *)relay;
}

static bool is_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE;
}

static bool default_is_fatal(int number)
{
    const uint64_t others = SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGCHLD) |
                            SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) |
                            SIGNAL_BIT(SIGTTOU) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH);
    // A container's first process ignores whatever it has no handler for, except a real fault.
    return the_link.pid == 1 ? is_fault(number) : !(others & SIGNAL_BIT(number));
}

static bool needs_relay(int number, const struct sys_action *action)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGABRT ||
           number == the_link.config.signal || (action->flags & (SA_RESETHAND | SA_ONSTACK));
}

// What should stand in the kernel for the host's `action`.
static struct sys_action cover_for(int number, struct sys_action action)
{
    if (!action.handler && (default_is_fatal(number) || number == the_link.config.signal))
        return our_action(on_fatal);
    if (sys_action_is_handler(&action) && needs_relay(number, &action)) {
        // The host has sized its signal stack for its own handlers, not for a tick on top.
        action.mask |= action.flags & SA_ONSTACK ? SIGNAL_BIT(SIGNAL_TICK) : 0;
        action.flags |= SA_SIGINFO;
        action.handler = relay;
    }
    return action;
}

static void cover(int number)
{
    if (number <= 0 || number >= NSIG || number == SIGNAL_WAKE || number == SIGNAL_TICK)
        return;
    struct sys_action action = sys_get_action(number);
    for (struct sys_action expected = action; !is_ours(action.handler);) {
        struct sys_action covered = cover_for(number, action);
        if (covered.handler == expected.handler && !is_ours(covered.handler))
            return;
        shown[number] = action;
        sys_sigaction(number, &covered, &action);
        // Otherwise another thread has set an action in between, and that one must stand.
        if (action.handler == expected.handler)
            return;
        expected = covered;
    }
}

void signals_cover_all(void)
{
    is_covering = true;
    for (int number = 1; number < NSIG; number++)
        cover(number);
}

static void cover_if_active(int number)
{
    if (is_covering && session_is_active())
        cover(number);
}

void signals_uncover_all(void)
{
    is_covering = false;
    for (int number = 1; number < NSIG; number++) {
        if (is_ours(sys_get_action(number).handler))
            sys_sigaction(number, &shown[number], NULL);
    }
}

bool signals_uncover_default(int number)
{
    if (sys_get_action(number).handler != on_fatal)
        return false;
    sys_sigaction(number, &(struct sys_action){0}, NULL);
    return true;
}

// The helper leaves SIGSEGV and SIGBUS open, so that a damaged file costs only the work on it.
static bool handle_on_helper(int number, const siginfo_t *info, ucontext_t *context)
{
    if ((number != SIGSEGV && number != SIGBUS) || sys_gettid() != the_link.helper_tid)
        return false;
    if (info->si_code > 0)
        the_link.abandon_work();
    // Someone sent it to the process, so it is the host's.
    *(uint64_t *)&context->uc_sigmask |= SIGNAL_BIT(number);
    SYS(SYS_kill, the_link.pid, number);
    return true;
}

// SELFPROF_SIGNAL. The host's own handler for it, if it has one, still runs.
static bool handle_request(int number)
{
    if (number != the_link.config.signal)
        return false;
    if (session_is_active()) {
        the_link.wants_merge = true;
        link_wake(&the_link);
    }
    return true;
}

static void on_fatal(int number, siginfo_t *info, void *context)
{
    pid_t pid = sys_getpid();
    if (handle_request(number) || handle_on_helper(number, info, context) ||
        (pid == 1 && info->si_code <= 0))
        return;
    session_end_fatally();

    // The signal comes again as this handler returns, with the same details and registers, so the
    // core dump is the one that there would have been.
    signals_uncover_default(number);
    *(uint64_t *)&((ucontext_t *)context)->uc_sigmask = ~SIGNAL_BIT(number);
    if (SYS(SYS_rt_tgsigqueueinfo, pid, sys_gettid(), number, info) < 0)
        SYS(SYS_kill, pid, number);
}

static void relay(int number, siginfo_t *info, void *context)
{
    struct sys_action action = shown[number];
    handle_request(number);
    if (handle_on_helper(number, info, context) || !sys_action_is_handler(&action))
        return;
    if (action.flags & SA_RESETHAND) {
        // The kernel has reset our action. This makes it what the host's would have become.
        struct sys_action reset = action;
        reset.handler = NULL;
        sys_sigaction(number, &reset, NULL);
        cover_if_active(number);
    }
    if (number != SIGABRT) {
        action.handler(number, info, context);
        return;
    }
    // If the handler returns, abort() restores the default action without passing our hooks.
    action.handler(number, info, context);
    session_call(REQUEST_CHECKPOINT, NULL);
}

static void on_tick(int number, siginfo_t *info, void *context)
{
    struct ticker *ticker = ticker_of_signal(info);
    if (ticker) {
        if (ticker_record(ticker, info, context) || atomic_exchange(&the_link.is_asleep, false))
            link_wake(&the_link);
    } else if (info->si_code != SI_TIMER && glibc_tick_handler) {
        glibc_tick_handler(number, info, context);
    }
}

void signals_claim_tick(void)
{
    struct sys_action ours = our_action(on_tick);
    struct sys_action found = sys_get_action(SIGNAL_TICK);
    for (int round = 0; round < 2 && found.handler != on_tick; round++) {
        if (sys_action_is_handler(&found))
            glibc_tick_handler = found.handler;
        sys_sigaction(SIGNAL_TICK, &ours, &found);
    }
}

void signals_init(void)
{
    // By a name that neither we nor a sanitizer wrap.
    extern int libc_sigaction(int, const struct sigaction *,
                              struct sigaction *) __asm__("__sigaction");
    struct sys_action before = sys_get_action(SIGSEGV);
    libc_sigaction(SIGSEGV, &(struct sigaction){0}, NULL);
    sys_sigaction(SIGSEGV, &before, &blank_action);
    signals_claim_tick();
}

HOOK(int, sigaction, int number, const struct sigaction *action, struct sigaction *old)
{
    struct sys_action before = shown[(unsigned)number < NSIG ? number : 0];
    struct sys_action wanted = {0};
    if (action)
        wanted = (struct sys_action){.handler = action->sa_sigaction,
                                     .flags = (unsigned)action->sa_flags};
    int rc = NEXT(sigaction)(number, action, old);
    if (rc == 0 && old && is_ours(old->sa_sigaction)) {
        // siginterrupt() changes this one flag behind our back.
        int restart = old->sa_sigaction == relay ? old->sa_flags : (int)before.flags;
        old->sa_sigaction = before.handler;
        old->sa_flags = ((int)before.flags & ~SA_RESTART) | (restart & SA_RESTART);
        old->sa_restorer = before.restorer;
        memcpy(&old->sa_mask, &before.mask, sizeof(before.mask));
    }
    if (rc == 0 && action && cover_for(number, wanted).handler != wanted.handler)
        cover_if_active(number);
    return rc;
}

static sighandler_t set_handler(sighandler_t (*set)(int, sighandler_t), int number,
                                sighandler_t handler)
{
    void *before = (void *)shown[(unsigned)number < NSIG ? number : 0].handler;
    sighandler_t old = set(number, handler);
    if (old != SIG_ERR)
        cover_if_active(number);
    return is_ours(old) ? (sighandler_t)before : old;
}

#define SIGNAL_HOOK(name)                                      \
    HOOK(sighandler_t, name, int number, sighandler_t handler) \
    {                                                          \
        return set_handler(NEXT(name), number, handler);       \
    }

SIGNAL_HOOK(signal)
SIGNAL_HOOK(bsd_signal)
SIGNAL_HOOK(ssignal)
SIGNAL_HOOK(sysv_signal)
SIGNAL_HOOK(__sysv_signal)
SIGNAL_HOOK(sigset)
