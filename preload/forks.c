#include "forks.h"

#include "hook.h"
#include "report.h"
#include "session.h"
#include "threads.h"

#include <pthread.h>

static void after_fork_in_child(void)
{
    session_after_fork_in_child();
    if (session_is_active())
        threads_after_fork();
}

// Ours are the innermost handlers, so the host's may still create threads and call exit. The
// child's helper starts only in the hooks below, once the host's allocator has been unlocked.
void forks_init(void)
{
    pthread_atfork(session_before_fork, session_after_fork_in_parent, after_fork_in_child);
}

static pid_t resume_in_child(pid_t pid)
{
    if (pid == 0)
        session_resume_child();
    return pid;
}

HOOK(pid_t, fork, void)
{
    return resume_in_child(NEXT(fork)());
}

HOOK(pid_t, forkpty, int *master, char *name, const void *settings, const void *size)
{
    return resume_in_child(NEXT(forkpty)(master, name, settings, size));
}

// The parent leaves through an _exit() that no hook sees.
HOOK(int, daemon, int keep_folder, int keep_files)
{
    bool paused = session_pause();
    if (paused)
        report_summary();
    int rc = NEXT(daemon)(keep_folder, keep_files);
    if (paused)
        session_resume();
    return rc;
}
