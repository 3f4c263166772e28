// engine/entry.c: the engine's one export, which sets up the helper thread.
#include "base/guard.h"
#include "engine/helper.h"
#include "engine/message.h"
#include "engine/namespace.h"

#include <elfutils/libdw.h>
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>

// Most of it is for the demangler, and is never touched.
#define STACK_BYTES (1536 * KIB)

// Leaves this thread a table of its own, with nothing in it but what was handed over.
static bool unshare_descriptors(const struct handed_fds *handed)
{
    unsigned end = 0;
    for (unsigned i = 0; i < handed->count; i++)
        end = MAX(end, (unsigned)handed->fds[i] + 1);
    if (close_range(end, UINT_MAX, CLOSE_RANGE_UNSHARE) < 0)
        return false;
    for (int fd = 0; fd < (int)end; fd++) {
        bool is_handed = false;
        for (unsigned i = 0; i < handed->count; i++)
            is_handed |= handed->fds[i] == fd;
        if (!is_handed)
            close(fd);
    }
    return true;
}

// A short time slice gets the helper picked ahead of a crowd of busy threads, though it gives it
// no more of the CPU. Kernels before 6.12 ignore it.
static void ask_for_short_slice(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attr = {0};
    if (SYS(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) < 0 || attr.policy != SCHED_OTHER)
        return;
    attr.runtime_ns = 100 * NS_PER_US;
    SYS(SYS_sched_setattr, 0, &attr, 0);
}

static void *helper_main(void *context)
{
    static char signal_stack[64 * KIB];
    struct link *link = context;
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof(signal_stack)}, NULL);
    // A fault with its signal blocked would kill the process.
    sys_sigmask(SIG_SETMASK, SIGNALS_BLOCKABLE & ~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS)));
    prctl(PR_SET_NAME, "selfprof");
    ask_for_short_slice();
    // One arena, as another would reserve 64 MB; and large blocks go back to the kernel.
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 256 * KIB);
    mallopt(M_TRIM_THRESHOLD, -1); // this libc has no heap of the kind that could shrink

    // Arm's TLS descriptors bypass namespace.c, and may reach the host's malloc at their first use.
    // That is safe only now, while the thread that spawned us waits.
    elf_errno();
    dwarf_errno();

    uintptr_t stack_top = (uintptr_t)__builtin_frame_address(0);
    link->helper_stack = (struct span){stack_top - STACK_BYTES, stack_top};
    link->abandon_work = guard_abandon;
    link->helper_tid = gettid();
    if (unshare_descriptors(&link->handed)) {
        helper_run(link);
    } else {
        message_add(&link->warnings, "close_range fails (%s), so %s runs unprofiled",
                    strerrordesc_np(errno), link->program);
        futex_publish(&link->state, HELPER_GONE);
    }
    return NULL;
}

// Runs on a host thread, so it may call only the few functions that need no state of this libc's.
EXPORT int selfprof_engine_spawn(struct link *link)
{
    static pthread_t thread;
    static pid_t spawned_in;
    if (!spawned_in)
        namespace_survey();
    if (spawned_in == link->pid && !link->is_new_process)
        pthread_join(thread, NULL);

    // glibc takes the host's thread-local variables out of every thread's stack.
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, STACK_BYTES + link->host_tls_bytes + 16 * KIB);
    int rc = pthread_create(&thread, &attr, helper_main, link);
    spawned_in = rc ? -1 : link->pid;
    return -rc;
}
