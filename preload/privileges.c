// The kernel keeps credentials for each thread. glibc passes a change on only if it knows of other
// threads, and never for capabilities. So the helper repeats each change: it had the rights that
// the caller had, so it comes to the same result and keeps its open files.
#include "privileges.h"

#include "filter.h"
#include "hook.h"
#include "session.h"

#include <grp.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>

#define REPEAT(...) SESSION_CALL(REQUEST_SYSCALL, __VA_ARGS__)

static long repeat_ids(long get, long set)
{
    uid_t ids[3] = {0};
    SYS(get, &ids[0], &ids[1], &ids[2]);
    return REPEAT(set, ids[0], ids[1], ids[2]);
}

static long repeat_groups(void)
{
    const size_t bytes = NGROUPS_MAX * sizeof(gid_t);
    gid_t *groups = sys_map(bytes);
    long rc = groups ? REPEAT(SYS_setgroups, SYS(SYS_getgroups, NGROUPS_MAX, groups), (long)groups)
                     : -ENOMEM;
    if (groups)
        SYS(SYS_munmap, groups, bytes);
    return rc;
}

static long repeat_capabilities(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    SYS(SYS_capget, &header, sets);
    return REPEAT(SYS_capset, (long)&header, (long)sets);
}

static long repeat(const struct host_call *call)
{
    const long *args = call->args;
    switch (call->number) {
    case SYS_setuid:
    case SYS_setreuid:
    case SYS_setresuid:
        return repeat_ids(SYS_getresuid, SYS_setresuid);
    case SYS_setgid:
    case SYS_setregid:
    case SYS_setresgid:
        return repeat_ids(SYS_getresgid, SYS_setresgid);
    case SYS_setgroups:
        return repeat_groups();
    case SYS_capset:
        return repeat_capabilities();
    case SYS_prctl:
        return REPEAT(SYS_prctl, args[0], args[1], args[2], args[3], args[4]);
    default: // the root folder is shared
        return 0;
    }
}

// A new helper thread is a copy of its creator in every respect.
static void repeat_or_restart(const struct host_call *call)
{
    long rc = repeat(call);
    if (rc < 0 && rc != -ESRCH && session_pause())
        session_resume();
}

static void seal(void)
{
    if (!the_link.is_sealed)
        session_call(REQUEST_SEAL, NULL);
}

// Programs often set the ids that they have, and only root has anything to lose.
static bool may_lose_files(const struct host_call *call)
{
    bool keeps_user = call->number == SYS_setuid && call->args[0] == SYS(SYS_geteuid);
    return !keeps_user &&
           (SYS(SYS_geteuid) == 0 || call->number == SYS_chroot || call->number == SYS_pivot_root);
}

long privileges_change(const struct host_call *call)
{
    if (!session_is_active())
        return call->call(call);
    if (may_lose_files(call))
        seal();
    long rc = call->call(call);
    if (rc == 0)
        repeat_or_restart(call);
    return rc;
}

long privileges_change_namespace(const struct host_call *call)
{
    // These leave the helper as it should be, and need no lone thread.
    const long harmless = CLONE_NEWPID | CLONE_NEWTIME | CLONE_FILES | CLONE_SYSVSEM;
    bool is_unshare = call->number == SYS_unshare;
    if (!session_is_active() || (is_unshare && !(call->args[0] & ~harmless)))
        return call->call(call);

    // No thread can be created once the pid namespace has changed, so that part comes last.
    struct host_call first = *call;
    struct host_call last = *call;
    last.args[0] = is_unshare ? call->args[0] & CLONE_NEWPID : 0;
    first.args[0] &= ~last.args[0];

    seal();
    bool paused = session_pause();
    long rc = first.call(&first);
    if (paused)
        session_resume();
    return rc == 0 && last.args[0] ? last.call(&last) : rc;
}

static bool changes_rights(const long *args)
{
    return args[0] == PR_SET_KEEPCAPS || args[0] == PR_SET_SECUREBITS ||
           args[0] == PR_CAPBSET_DROP || args[0] == PR_SET_NO_NEW_PRIVS ||
           (args[0] == PR_CAP_AMBIENT && args[1] != PR_CAP_AMBIENT_IS_SET);
}

long privileges_control(const struct host_call *call)
{
    const long *args = call->args;
    bool is_prctl = call->number == SYS_prctl;
    if (is_prctl ? args[0] == PR_SET_SECCOMP : args[0] <= SECCOMP_SET_MODE_FILTER) {
        bool is_strict =
            is_prctl ? args[1] == SECCOMP_MODE_STRICT : args[0] == SECCOMP_SET_MODE_STRICT;
        // libseccomp tries invalid flags to see what the kernel knows.
        if (!is_strict || is_prctl || !args[1])
            filter_before_install(is_strict, (const void *)args[2]);
    }
    long rc = call->call(call);
    if (rc == 0 && is_prctl && changes_rights(args) && session_is_active())
        repeat_or_restart(call);
    return rc;
}

// Every one of these takes at most five words, and passes them on as they came.
#define CALL_HOOK(name, syscall_name, wrapper)                                      \
    static long call_##name(const struct host_call *call);                          \
    HOOK(int, name, long a, long b, long c, long d, long e)                         \
    {                                                                               \
        return (int)wrapper(                                                        \
            &(struct host_call){SYS_##syscall_name, {a, b, c, d, e}, call_##name}); \
    }                                                                               \
    static long call_##name(const struct host_call *call)                           \
    {                                                                               \
        const long *args = call->args;                                              \
        return NEXT(name)(args[0], args[1], args[2], args[3], args[4]);             \
    }

CALL_HOOK(setuid, setuid, privileges_change)
CALL_HOOK(seteuid, setresuid, privileges_change)
CALL_HOOK(setreuid, setreuid, privileges_change)
CALL_HOOK(setresuid, setresuid, privileges_change)
CALL_HOOK(setgid, setgid, privileges_change)
CALL_HOOK(setegid, setresgid, privileges_change)
CALL_HOOK(setregid, setregid, privileges_change)
CALL_HOOK(setresgid, setresgid, privileges_change)
CALL_HOOK(setgroups, setgroups, privileges_change)
CALL_HOOK(initgroups, setgroups, privileges_change)
CALL_HOOK(capset, capset, privileges_change)
CALL_HOOK(chroot, chroot, privileges_change)
CALL_HOOK(pivot_root, pivot_root, privileges_change)
CALL_HOOK(unshare, unshare, privileges_change_namespace)
CALL_HOOK(setns, setns, privileges_change_namespace)
CALL_HOOK(prctl, prctl, privileges_control)
