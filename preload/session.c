#include "session.h"

#include "engine/handover.h"
#include "engine/message.h"
#include "report.h"

#include <string.h>

// Longer than any holder of the control lock waits for the helper.
#define CONTROL_WAIT_NS (25 * NS_PER_S)
#define PARK_WAIT_NS (10 * NS_PER_S)

struct link the_link;

static engine_spawn_fn *spawn_helper;
static atomic_bool is_active;
// Held, with signals blocked, by the thread that starts, stops or parks the helper.
static struct lock control;
static unsigned pauses;

static struct {
    bool holds_control;
    bool holds_helper;
    uint64_t mask;
} forking;

bool session_is_active(void)
{
    return is_active && the_link.pid == sys_getpid();
}

static bool enter(uint64_t *mask)
{
    if (!session_is_active())
        return false;
    *mask = sys_sigmask(SIG_BLOCK, SIGNALS_BLOCKABLE);
    if (lock_take_within(&control, CONTROL_WAIT_NS))
        return true;
    sys_sigmask(SIG_SETMASK, *mask);
    return false;
}

static void leave(uint64_t mask)
{
    lock_release(&control);
    sys_sigmask(SIG_SETMASK, mask);
}

long session_call(enum request_kind kind, const long args[6])
{
    if (!session_is_active())
        return -ESRCH;
    uint64_t mask = sys_sigmask(SIG_BLOCK, SIGNALS_BLOCKABLE);
    long result = link_call(&the_link, kind, args);
    sys_sigmask(SIG_SETMASK, mask);
    return result;
}

// The next helper could not open the files, so they pass through the host's table for a moment.
static void fetch_files(void)
{
    if (the_link.is_sealed && the_link.state == HELPER_RUNNING)
        handover_fetch(&the_link.run, the_link.pid, &the_link.handed);
}

static void close_files(const struct handed_fds *handed)
{
    for (unsigned i = 0; i < handed->count; i++)
        SYS(SYS_close, handed->fds[i]);
    the_link.handed.count = 0;
}

static bool start_helper(void)
{
    struct link *link = &the_link;
    struct handed_fds handed = link->handed;
    int saved_errno = errno;
    link->environment = environ;
    link->helper_tid = 0;
    link->state = HELPER_STARTING;

    int rc = link->has_failed || link->is_over ? -ECANCELED : spawn_helper(link);
    if (rc < 0)
        link->state = HELPER_GONE;
    else
        link_await(link, &link->state, HELPER_STARTING);
    // After a change of pid namespace no thread can be created, and the profile is whole anyway.
    if (rc < 0 && rc != -ECANCELED && link->is_new_process)
        message_add(&link->warnings, "cannot create a thread (%s); %s runs unprofiled",
                    strerrordesc_np(-rc), link->program);

    link->begins_run = link->is_new_process = false;
    // A helper that is late may still share our table.
    if (link->state != HELPER_STARTING)
        close_files(&handed);
    report_warnings();
    errno = saved_errno;
    return link->state != HELPER_GONE;
}

bool session_begin(engine_spawn_fn *spawn)
{
    spawn_helper = spawn;
    the_link.is_new_process = true;
    uint64_t mask = sys_sigmask(SIG_BLOCK, SIGNALS_BLOCKABLE);
    is_active = start_helper();
    sys_sigmask(SIG_SETMASK, mask);
    return is_active;
}

static void stop_helper(enum stop_reason reason)
{
    if (link_call(&the_link, REQUEST_STOP, (const long[6]){reason}) == -ETIMEDOUT) {
        the_link.has_failed = true;
        report_stall();
    } else {
        report_warnings();
    }
}

static void end_locked(enum stop_reason reason)
{
    if (!is_active)
        return;
    stop_helper(reason);
    if (!the_link.has_failed)
        report_summary();
}

// The kernel counts a thread for a while after it could be joined.
static void await_helper_exit(void)
{
    const struct timespec pause = ns_timespec(20 * NS_PER_US);
    int64_t deadline_ns = clock_now_ns() + NS_PER_S;
    while (the_link.helper_tid && SYS(SYS_tgkill, the_link.pid, the_link.helper_tid, 0) == 0 &&
           clock_now_ns() < deadline_ns)
        SYS(SYS_nanosleep, &pause, NULL);
    the_link.helper_tid = the_link.has_failed ? the_link.helper_tid : 0;
}

void session_end(enum stop_reason reason)
{
    uint64_t mask;
    if (!enter(&mask))
        return;
    end_locked(reason);
    if (reason == STOP_FOR_NOW)
        await_helper_exit();
    is_active = false;
    leave(mask);
}

void session_end_fatally(void)
{
    uint64_t mask;
    if (!enter(&mask))
        return;
    end_locked(STOP_FOR_EXIT);
    sys_sigmask(SIG_SETMASK, mask);
}

bool session_pause(void)
{
    uint64_t mask;
    if (!enter(&mask))
        return false;
    if (pauses++ == 0) {
        fetch_files();
        stop_helper(STOP_FOR_NOW);
        await_helper_exit();
    }
    leave(mask);
    return true;
}

void session_resume(void)
{
    uint64_t mask;
    if (!enter(&mask))
        return;
    if (--pauses == 0)
        is_active = is_active && start_helper();
    leave(mask);
}

void session_before_fork(void)
{
    uint64_t mask;
    if (!enter(&mask))
        return;
    if (!pauses)
        fetch_files();
    forking.mask = mask;
    forking.holds_control = true;
    forking.holds_helper = lock_take_within(&the_link.busy, PARK_WAIT_NS);
}

void session_after_fork_in_parent(void)
{
    if (!forking.holds_control || !session_is_active())
        return;
    if (forking.holds_helper)
        lock_release(&the_link.busy);
    if (!pauses)
        close_files(&the_link.handed);
    forking.holds_control = false;
    leave(forking.mask);
}

void session_after_fork_in_child(void)
{
    struct link *link = &the_link;
    is_active = is_active && forking.holds_control && forking.holds_helper && !link->is_over;
    if (!forking.holds_control)
        return;
    link->pid = sys_getpid();
    link->is_new_process = true;
    link->state = HELPER_GONE;
    link->helper_tid = 0;
    link->covers_threads = false;
    link->warnings.length = link->summary.length = link->counts.length = 0;
    link->busy = control = (struct lock){0};
    memset(link->requests, 0, sizeof(link->requests));
    // A process that only holds the run together has no use for a helper in each child.
    is_active = is_active && (!link->is_unprofiled || link->is_sealed || pauses);
    if (!is_active)
        close_files(&link->handed);
    pauses = 1;
    forking.holds_control = false;
    sys_sigmask(SIG_SETMASK, forking.mask);
}

void session_resume_child(void)
{
    if (the_link.is_new_process)
        session_resume();
}
