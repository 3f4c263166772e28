#include "filter.h"

#include "engine/message.h"
#include "report.h"
#include "session.h"
#include "signals.h"

#include <linux/seccomp.h>

#define MAX_STEPS 100000
#define MAX_FORKS 64

// What the hooks and the helper call, other than perf_event_open and what any program does.
static const int OUR_CALLS[] = {
    CPU_SYS_EPOLL_WAIT,
    CPU_SYS_POLL,
    CPU_SYS_RENAME,
    CPU_SYS_UNLINK,
    SYS_accept4,
    SYS_bind,
    SYS_clock_getres,
    SYS_clock_gettime,
    SYS_clone,
    SYS_clone3,
    SYS_close,
    SYS_close_range,
    SYS_connect,
    SYS_epoll_create1,
    SYS_epoll_ctl,
    SYS_exit,
    SYS_faccessat,
    SYS_fchmod,
    SYS_fchown,
    SYS_fcntl,
    SYS_fstat,
    SYS_ftruncate,
    SYS_futex,
    SYS_get_robust_list,
    SYS_getcpu,
    SYS_getdents64,
    SYS_geteuid,
    SYS_getpid,
    SYS_gettid,
    SYS_ioctl,
    SYS_lseek,
    SYS_madvise,
    SYS_mmap,
    SYS_mprotect,
    SYS_mremap,
    SYS_msync,
    SYS_munlock,
    SYS_munmap,
    SYS_nanosleep,
    SYS_newfstatat,
    SYS_openat,
    SYS_ppoll,
    SYS_prctl,
    SYS_pread64,
    SYS_prlimit64,
    SYS_process_vm_readv,
    SYS_rt_sigaction,
    SYS_rt_sigprocmask,
    SYS_rt_sigreturn,
    SYS_rt_tgsigqueueinfo,
    SYS_sched_getattr,
    SYS_sched_setattr,
    SYS_sigaltstack,
    SYS_signalfd4,
    SYS_socket,
    SYS_tgkill,
    SYS_timer_create,
    SYS_timer_delete,
    SYS_timer_settime,
    SYS_uname,
    SYS_waitid,
    SYS_utimensat,
    SYS_write,
    SYS_getrusage,
    SYS_rt_sigtimedwait,
};

// One way through the filter. Only the call's number and architecture are known.
struct path {
    unsigned next;
    uint32_t value;
    bool is_known;
};

static bool is_fatal(uint32_t verdict)
{
    verdict &= SECCOMP_RET_ACTION_FULL;
    return verdict == SECCOMP_RET_KILL_PROCESS || verdict == SECCOMP_RET_KILL_THREAD ||
           verdict == SECCOMP_RET_TRAP;
}

static bool holds(const struct sock_filter *jump, uint32_t value)
{
    switch (BPF_OP(jump->code)) {
    case BPF_JEQ:
        return value == jump->k;
    case BPF_JGT:
        return value > jump->k;
    case BPF_JGE:
        return value >= jump->k;
    default:
        return value & jump->k;
    }
}

static void compute(const struct sock_filter *step, int call, struct path *path)
{
    if (step->code == (BPF_LD | BPF_W | BPF_ABS)) {
        bool is_number = step->k == offsetof(struct seccomp_data, nr);
        path->is_known = is_number || step->k == offsetof(struct seccomp_data, arch);
        path->value = is_number ? (uint32_t)call : CPU_AUDIT_ARCH;
    } else if (step->code == (BPF_ALU | BPF_AND | BPF_K)) {
        path->value &= step->k;
    } else {
        path->is_known = false;
    }
}

// Follows both ways wherever an argument decides. Whatever cannot be shown safe may kill.
static bool may_kill(const struct sock_fprog *program, int call)
{
    struct path paths[MAX_FORKS] = {{0}};
    size_t count = 1;
    for (unsigned steps = 0; count; steps++) {
        struct path *path = &paths[count - 1];
        if (steps == MAX_STEPS || count == MAX_FORKS || path->next >= program->len)
            return true;
        const struct sock_filter *step = &program->filter[path->next++];
        if (BPF_CLASS(step->code) == BPF_RET) {
            if (BPF_RVAL(step->code) != BPF_K || is_fatal(step->k))
                return true;
            count--;
        } else if (BPF_CLASS(step->code) != BPF_JMP) {
            compute(step, call, path);
        } else if (BPF_OP(step->code) == BPF_JA) {
            path->next += step->k;
        } else if (path->is_known && BPF_SRC(step->code) == BPF_K) {
            path->next += holds(step, path->value) ? step->jt : step->jf;
        } else {
            paths[count] = *path;
            paths[count++].next += step->jt;
            path->next += step->jf;
        }
    }
    return false;
}

static bool may_kill_us(const struct sock_fprog *program)
{
    for (size_t i = 0; i < COUNT_OF(OUR_CALLS); i++) {
        if (may_kill(program, OUR_CALLS[i]))
            return true;
    }
    return false;
}

void filter_before_install(bool is_strict, const struct sock_fprog *program)
{
    if (!session_is_active() || (!is_strict && (!program || !program->len || !program->filter)))
        return;
    if (is_strict || may_kill_us(program)) {
        session_end(STOP_FOR_NOW);
        signals_uncover_all();
        message_add(
            &the_link.warnings,
            "the profile of %s ends here, as its seccomp filter would kill it for our calls",
            the_link.program);
        report_warnings();
    } else if (!the_link.perf_would_kill && may_kill(program, SYS_perf_event_open)) {
        // The new helper takes up timers.
        bool paused = session_pause();
        the_link.perf_would_kill = true;
        if (paused)
            session_resume();
    }
}
