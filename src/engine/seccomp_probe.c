#include "engine/seccomp_probe.h"

#include "base/sys.h"

#include <sys/prctl.h>
#include <sys/wait.h>

static bool child_dies(void)
{
    // With no exit signal, the child raises no SIGCHLD and a plain wait() never finds it.
    long child = SYS(SYS_clone, 0);
    if (child == 0) {
        SYS(SYS_prctl, PR_SET_DUMPABLE, 0);
        SYS(SYS_perf_event_open, NULL, 0, -1, -1, 0);
        SYS(SYS_exit_group, 0);
    }
    int status = -1;
    while (child > 0 && SYS(SYS_wait4, child, &status, __WCLONE, NULL) == -EINTR)
        continue;
    return status != 0;
}

bool seccomp_probe_kills_perf(void)
{
    // Filters that come later pass through the hooks, so one answer serves all forks.
    static bool is_known;
    static bool kills;
    if (!is_known)
        kills = SYS(SYS_prctl, PR_GET_SECCOMP) > 0 && child_dies();
    is_known = true;
    return kills;
}
