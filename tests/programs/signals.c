// Programs that use signals, timers and signal stacks, and print what they see.
#include "work.h"

#include <alloca.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/time.h>

static volatile sig_atomic_t caught;

static void count(UNUSED int number)
{
    caught++;
}

static void print_actions(void)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        int rc = sigaction(number, NULL, &action);
        printf("%d:%d:%s:%x:%lx ", number, rc,
               action.sa_handler == count ? "count"
               : action.sa_handler        ? "other"
                                          : "default",
               action.sa_flags, action.sa_mask.__val[0]);
    }
    stack_t stack;
    sigaltstack(NULL, &stack);
    printf("stack %d %zu\n", stack.ss_flags, stack.ss_size);
}

SCENARIO(actions)
{
    print_actions();
    struct sigaction action = {.sa_handler = count, .sa_flags = SA_ONSTACK | SA_RESETHAND};
    sigaddset(&action.sa_mask, SIGHUP);
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGSEGV, &action, NULL);
    printf("%d %d\n", signal(SIGTERM, count) == SIG_DFL, signal(SIGABRT, count) == SIG_DFL);
    printf("%d %d\n", signal(SIGTERM, SIG_DFL) == count, signal(SIGABRT, count) == count);
    print_actions();
    raise(SIGUSR1);
    hot(HOT_MS);
    print_actions();
}

static void block_all(sigset_t *set)
{
    memset(set, 0xff, sizeof(*set));
    sigprocmask(SIG_SETMASK, set, NULL);
    sigfillset(set);
}

SCENARIO(sigwait)
{
    sigset_t all;
    block_all(&all);
    pthread_join(start_thread(hot_thread, NULL), NULL);
    printf("stray %d\n", sigtimedwait(&all, NULL, &(struct timespec){0}));
    kill(getpid(), SIGTERM);
    usleep(20000);
    printf("got %d\n", sigwaitinfo(&all, NULL));
}

SCENARIO(signalfd)
{
    sigset_t all;
    block_all(&all);
    int fd = signalfd(-1, &all, SFD_NONBLOCK);
    hot(HOT_MS);
    kill(getpid(), SIGUSR1);
    kill(getpid(), SIGSEGV);
    poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 1000);
    usleep(200000);
    for (struct signalfd_siginfo info; read(fd, &info, sizeof(info)) > 0;)
        printf("got %u\n", info.ssi_signo);
}

SCENARIO(sigprof)
{
    signal(SIGPROF, count);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    hot(HOT_MS);
    printf("%d\n", caught >= 2 && caught <= 12);
}

static NOINLINE void burst(void)
{
    burn(0.3);
    KEEP_FRAME();
}

SCENARIO(no_eintr)
{
    int epoll = epoll_create1(0);
    int failures = 0;
    for (int i = 0; i < 200; i++) {
        errno = EDOM;
        burst();
        failures += errno != EDOM;
        failures += poll(NULL, 0, i % 2) != 0;
        failures += epoll_wait(epoll, &(struct epoll_event){0}, 1, i % 2) != 0;
        failures += nanosleep(&(struct timespec){0, 100000}, NULL) != 0;
    }
    printf("%d failures\n", failures);
}

// With a guard page below it.
static char *guarded(size_t size)
{
    size_t page = (size_t)getpagesize();
    char *memory =
        mmap(NULL, size + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED && mprotect(memory, page, PROT_NONE) == 0);
    return memory + page;
}

SCENARIO(tiny_signal_stack)
{
    stack_t stack = {.ss_sp = guarded(4096), .ss_size = 2048};
    printf("%d\n", sigaltstack(&stack, NULL));
    hot(HOT_MS);
    print_actions();
}

static char *signal_stack;
static size_t signal_stack_size;

static void work_on_signal_stack(UNUSED int number)
{
    char here;
    caught = &here > signal_stack && &here < signal_stack + signal_stack_size;
    burn(30);
}

SCENARIO(own_signal_stack)
{
    signal_stack_size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 2560;
    signal_stack = guarded(signal_stack_size);
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = signal_stack_size}, NULL);
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_handler = work_on_signal_stack, .sa_flags = SA_ONSTACK},
              NULL);
    hot(HOT_MS);
    raise(SIGUSR1);
    printf("on its own stack %d\n", caught);
}

static void *fill_stack(void *bottom)
{
    char *here = __builtin_frame_address(0);
    cpu_ms();
    *(volatile char *)alloca((size_t)(here - (char *)bottom) - 640) = 0;
    hot(HOT_MS);
    return NULL;
}

SCENARIO(full_stack)
{
    size_t size = (size_t)PTHREAD_STACK_MIN;
    char *stack = guarded(size);
    pthread_attr_t attr;
    pthread_t thread;
    pthread_attr_init(&attr);
    pthread_attr_setstack(&attr, stack, size);
    CHECK(pthread_create(&thread, &attr, fill_stack, stack) == 0);
    pthread_join(thread, NULL);
}

SCENARIO_MAIN
