// preload/syscall.c: syscall(), through which libcap, libseccomp and others make the calls that
// the other hooks wrap.
#include "endings.h"
#include "hook.h"
#include "privileges.h"
#include "session.h"

static long call_next(const struct host_call *call);

static long exec(const struct host_call *call)
{
    bool is_at = call->number == SYS_execveat;
    bool paused = endings_before_exec(NULL, (char *const *)call->args[is_at ? 3 : 2]);
    long rc = call_next(call);
    if (paused)
        session_resume();
    return rc;
}

static long exit_process(const struct host_call *call)
{
    session_end(STOP_FOR_EXIT);
    return call_next(call);
}

// If this was the host's last thread, the helper has to notice.
static long exit_thread(const struct host_call *call)
{
    if (session_is_active())
        link_wake(&the_link);
    return call_next(call);
}

typedef long call_wrapper(const struct host_call *call);

static call_wrapper *wrapper_for(long number)
{
    switch (number) {
    case SYS_setuid:
    case SYS_setreuid:
    case SYS_setresuid:
    case SYS_setgid:
    case SYS_setregid:
    case SYS_setresgid:
    case SYS_setgroups:
    case SYS_capset:
    case SYS_chroot:
    case SYS_pivot_root:
        return privileges_change;
    case SYS_unshare:
    case SYS_setns:
        return privileges_change_namespace;
    case SYS_prctl:
    case SYS_seccomp:
        return privileges_control;
    case SYS_execve:
    case SYS_execveat:
        return exec;
    case SYS_exit_group:
        return exit_process;
    case SYS_exit:
        return exit_thread;
    default:
        return NULL;
    }
}

static __attribute__((noinline)) long wrap(long number, long a, long b, long c, long d, long e)
{
    return wrapper_for(number)(&(struct host_call){number, {a, b, c, d, e}, call_next});
}

HOOK(long, syscall, long number, long a, long b, long c, long d, long e, long f)
{
    if (wrapper_for(number))
        return wrap(number, a, b, c, d, e);
    return NEXT(syscall)(number, a, b, c, d, e, f);
}

static long call_next(const struct host_call *call)
{
    const long *args = call->args;
    return NEXT(syscall)(call->number, args[0], args[1], args[2], args[3], args[4], 0);
}
