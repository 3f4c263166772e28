// preload/endings.c: the ways to end a program that run no exit handler.
#include "endings.h"

#include "engine/handover.h"
#include "hook.h"
#include "report.h"
#include "session.h"
#include "signals.h"

#include <fcntl.h>
#include <stdarg.h>
#include <string.h>

HOOK(void, _exit, int status)
{
    session_end(STOP_FOR_EXIT);
    NEXT(_exit)(status);
}

HOOK(void, _Exit, int status)
{
    session_end(STOP_FOR_EXIT);
    NEXT(_Exit)(status);
}

// Our handler of SIGABRT would do, but abort() is often called on a small signal stack, where a
// second signal has no room.
HOOK(void, abort, void)
{
    if (signals_uncover_default(SIGABRT))
        session_end_fatally();
    else if (sys_get_action(SIGABRT).handler == (signal_handler *)(void *)SIG_IGN)
        session_call(REQUEST_CHECKPOINT, NULL);
    NEXT(abort)();
}

static bool will_load_us(char *const *environment)
{
    const char *preload = environment_get(environment, "LD_PRELOAD", strlen("LD_PRELOAD"));
    return preload && strstr(preload, "selfprof") &&
           environment_get(environment, RUN_VARIABLE, strlen(RUN_VARIABLE));
}

// Moves the files of a sealed process to where its next image looks for them.
static void keep_files_through_exec(struct handed_fds *handed)
{
    for (unsigned i = 0; i < handed->count; i++) {
        int wanted = handover_exec_fd(i);
        int fd = (int)SYS(SYS_fcntl, handed->fds[i], F_DUPFD, wanted);
        if (fd >= 0)
            SYS(SYS_close, fd == wanted ? handed->fds[i] : fd);
        if (fd == wanted)
            handed->fds[i] = fd;
    }
}

bool endings_before_exec(const char *path, char *const *environment)
{
    // Shells and libraries search PATH by trying each place in turn.
    if (!session_is_active() || (path && SYS(SYS_faccessat, AT_FDCWD, path, F_OK) == -ENOENT) ||
        !session_pause())
        return false;
    if (!will_load_us(environment))
        report_summary();
    else if (the_link.handed.count && !the_link.is_in_reach)
        keep_files_through_exec(&the_link.handed);
    // The counts end with this image. Those of a mere wrapper are not worth a line.
    if (clock_now_ns() - the_link.run.start_monotonic_ns > 50 * NS_PER_MS)
        report_counts();
    return true;
}

// Evaluates to the result of an exec call, which returns only if it fails.
#define EXEC(path, environment, call)                         \
    ({                                                        \
        bool paused = endings_before_exec(path, environment); \
        int rc = call;                                        \
        if (paused)                                           \
            session_resume();                                 \
        rc;                                                   \
    })

HOOK(int, execve, const char *path, char *const *argv, char *const *envp)
{
    return EXEC(path, envp, NEXT(execve)(path, argv, envp));
}

HOOK(int, execv, const char *path, char *const *argv)
{
    return EXEC(path, environ, NEXT(execv)(path, argv));
}

HOOK(int, execvpe, const char *file, char *const *argv, char *const *envp)
{
    return EXEC(NULL, envp, NEXT(execvpe)(file, argv, envp));
}

HOOK(int, execvp, const char *file, char *const *argv)
{
    return EXEC(NULL, environ, NEXT(execvp)(file, argv));
}

HOOK(int, fexecve, int fd, char *const *argv, char *const *envp)
{
    return EXEC(NULL, envp, NEXT(fexecve)(fd, argv, envp));
}

HOOK(int, execveat, int folder, const char *path, char *const *argv, char *const *envp, int flags)
{
    return EXEC(NULL, envp, NEXT(execveat)(folder, path, argv, envp, flags));
}

typedef int vector_exec(const char *path, char *const *argv, char *const *envp);

// The environment follows the list's null if `has_environment`.
static int exec_list(vector_exec *exec, const char *path, char *first, va_list rest,
                     bool has_environment)
{
    size_t count = 0;
    va_list counting;
    va_copy(counting, rest);
    for (const char *argument = first; argument; argument = va_arg(counting, char *))
        count++;
    va_end(counting);

    char *argv[count + 1];
    argv[0] = first;
    for (size_t i = 1; i <= count; i++)
        argv[i] = va_arg(rest, char *);
    return exec(path, argv, has_environment ? va_arg(rest, char **) : environ);
}

#define LIST_HOOK(name, exec, has_environment)                        \
    HOOK(int, name, const char *path, char *first, ...)               \
    {                                                                 \
        va_list rest;                                                 \
        va_start(rest, first);                                        \
        int rc = exec_list(exec, path, first, rest, has_environment); \
        va_end(rest);                                                 \
        return rc;                                                    \
    }

LIST_HOOK(execl, hook_execve, false)
LIST_HOOK(execle, hook_execve, true)
LIST_HOOK(execlp, hook_execvpe, false)
