// Every way for a program to end. Each works first, and leaves a line in stdio's buffer.
#include "base/sys.h"
#include "work.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/syscall.h>

HOT(after)

static void work(void)
{
    hot(HOT_MS);
    puts("buffered");
}

#define ENDING(name, ...) \
    SCENARIO(name)        \
    {                     \
        work();           \
        __VA_ARGS__;      \
    }

static void *exit_thread(UNUSED void *unused)
{
    exit(3);
}

static void *outliving_thread(UNUSED void *unused)
{
    usleep(20000);
    work();
    return NULL;
}

static NOINLINE int overflow(int depth)
{
    volatile char frame[1024];
    frame[0] = (char)depth;
    return depth < 0 ? 0 : overflow(depth + 1) + frame[0];
}

static void *overflow_thread(UNUSED void *unused)
{
    overflow(0);
    return NULL;
}

static void fault(UNUSED int number)
{
    static int *volatile nowhere;
    *nowhere = 1; // NOLINT(clang-analyzer-core.NullDereference)
}

static void say(UNUSED int number)
{
    if (write(STDOUT_FILENO, "handled\n", 8) != 8)
        _exit(100);
}

static void reraise(int number)
{
    say(number);
    raise(number);
}

static void set_action(int number, void (*handler)(int), int flags)
{
    CHECK(sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL) ==
          0);
}

static void break_pipe(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0);
    CHECK(write(ends[1], "x", 1) < 0);
}

static void suspend_into_signal(void)
{
    sigset_t set;
    sigfillset(&set);
    sigprocmask(SIG_BLOCK, &set, NULL);
    raise(SIGTERM);
    sigemptyset(&set);
    sigsuspend(&set);
}

static void abort_in_handler(UNUSED int number)
{
    abort();
}

// As Rust reports a stack overflow.
static void abort_on_small_stack(void)
{
    static char stack[8192];
    size_t size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 4096;
    sigaltstack(&(stack_t){.ss_sp = size <= sizeof(stack) ? stack : malloc(size), .ss_size = size},
                NULL);
    set_action(SIGSEGV, abort_in_handler, SA_ONSTACK);
    overflow(0);
}

static void break_heap(void)
{
    char *volatile block = malloc(64);
    free(block);
    free(block); // NOLINT(clang-analyzer-unix.Malloc)
}

static void raw_exit_group(void)
{
    SYS(SYS_exit_group, 3);
}

ENDING(returning, (void)0)
ENDING(exit, exit(3))
ENDING(exit_in_thread, start_thread(exit_thread, NULL), pause())
ENDING(_exit, _exit(3))
ENDING(_Exit, _Exit(3))
ENDING(quick_exit, quick_exit(3))
ENDING(exit_group, syscall(SYS_exit_group, 3))
ENDING(last_thread_exit, syscall(SYS_exit, 3))
ENDING(signal, kill(getpid(), (int)number_argument(2)), pause())
ENDING(pipe, break_pipe())
ENDING(suspend, suspend_into_signal())
ENDING(abort, abort())
ENDING(assert, assert(!arguments[0]))
ENDING(broken_heap, break_heap())
ENDING(segv, fault(0))
ENDING(overflow, overflow(0))
ENDING(overflow_in_thread, start_thread(overflow_thread, NULL), pause())
ENDING(abort_on_small_stack, abort_on_small_stack())
ENDING(one_shot_handler, set_action(SIGSEGV, say, SA_RESETHAND), fault(0))
ENDING(reraise, set_action(SIGINT, reraise, SA_RESETHAND), raise(SIGINT))
ENDING(back_to_default, signal(SIGTERM, say), signal(SIGTERM, SIG_DFL), raise(SIGTERM))
ENDING(abort_with_handler, signal(SIGABRT, say), abort())

SCENARIO(pthread_exit)
{
    start_thread(outliving_thread, NULL);
    pthread_exit(NULL);
}

static void work_at_exit(void)
{
    work();
}

SCENARIO(atexit)
{
    atexit(work_at_exit);
}

SCENARIO(daemon)
{
    hot(HOT_MS / 2.0);
    CHECK(daemon(0, 1) == 0);
    hot(HOT_MS / 2.0);
}

SCENARIO(unhookable)
{
    hot((double)number_argument(3));
    usleep((useconds_t)number_argument(4) * 1000);
    after((double)number_argument(5));
    usleep((useconds_t)number_argument(4) * 1000);
    strcmp(arguments[2], "kill") == 0 ? (void)raise(SIGKILL) : raw_exit_group();
}

// The next image: any stray signal would end it.
SCENARIO(next)
{
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    after(30);
    printf("next image, %s, mask %d\n", arguments[2], sigisemptyset(&mask));
}

#define SELF "/proc/self/exe"
#define NEXT "endings", "next", "argument"
static char *const next[] = {NEXT, NULL};
static char *const empty[] = {NULL};

ENDING(execl, execl(SELF, NEXT, NULL))
ENDING(execlp, execlp("endings", NEXT, NULL))
ENDING(execle, execle(SELF, NEXT, NULL, environ))
ENDING(execv, execv(SELF, next))
ENDING(execve, execve(SELF, next, environ))
ENDING(execvp, execvp("endings", next))
ENDING(execvpe, execvpe("endings", next, environ))
ENDING(fexecve, fexecve(open(SELF, O_RDONLY | O_CLOEXEC), next, environ))
ENDING(execveat, execveat(AT_FDCWD, SELF, next, environ, 0))
ENDING(exec_syscall, syscall(SYS_execve, SELF, next, environ))
ENDING(exec_emptied, execve(SELF, next, empty))
ENDING(exec_fails, execvp("no such program", next), printf("%m\n"), execv("/dev/null", next),
       printf("%m\n"), after(30))

SCENARIO_MAIN
