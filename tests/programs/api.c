// Programs that use selfprof.h.
#include "base/sys.h"
#include "deny.h"
#include "work.h"

#include <selfprof.h>

HOT(first)
HOT(second)
HOT(third)

SCENARIO(steer)
{
    struct selfprof_stats stats;
    first(HOT_MS);
    printf("start %d\n", selfprof_start());
    second(HOT_MS);
    printf("stop %d\n", selfprof_stop());
    pthread_join(start_thread(hot_thread, NULL), NULL);
    printf("dump %d %d\n", selfprof_dump("dump"), selfprof_dump("no/such/folder"));
    selfprof_get_stats(&stats);
    printf("running %d\n", (int)stats.is_running);
    fprintf(stderr, "%d", (int)stats.samples);
    selfprof_start();
    third(HOT_MS);
}

SCENARIO(reset)
{
    pid_t child = fork();
    if (child == 0) {
        first(HOT_MS);
        _exit(0);
    }
    status_of(child);
    first(300);
    printf("%d\n", selfprof_reset());
    second(HOT_MS);
    selfprof_dump("dump");
}

static NOINLINE void serve_read(void)
{
    spin(9000);
    KEEP_FRAME();
}

static NOINLINE void serve_write(void)
{
    spin(3000);
    KEEP_FRAME();
}

// Labels change every few microseconds, far more often than samples come.
static void *serve(void *unused)
{
    selfprof_label_push("service", "store");
    for (double end = cpu_ms() + 400; cpu_ms() < end;) {
        for (int i = 0; i < 50; i++) {
            selfprof_label_push("route", "/read;all");
            serve_read();
            selfprof_label_pop();
            selfprof_label_push("route", "/write");
            serve_write();
            selfprof_label_pop();
        }
    }
    selfprof_label_pop();
    return unused;
}

static NOINLINE void *serve_deep(void *unused)
{
    volatile char frame[100000];
    memset((void *)frame, 1, sizeof(frame));
    serve(unused);
    KEEP_FRAME();
    return unused;
}

SCENARIO(labels)
{
    pthread_join(start_thread(arguments[2] ? serve_deep : serve, NULL), NULL);
    serve(NULL);
    selfprof_label_pop();
    hot(HOT_MS);
}

SCENARIO(labelled_wait)
{
    selfprof_label_push("query", "slow");
    usleep(200000);
    selfprof_label_pop();
}

SCENARIO(label_limits)
{
    char value[32];
    for (int i = 0; i < 100000; i++) {
        snprintf(value, sizeof(value), "%d", i);
        selfprof_label_push("id", i ? value : NULL);
        selfprof_label_pop();
    }
    selfprof_label_push("id", "7");
    selfprof_label_push("one", "too many");
    first(HOT_MS);
    selfprof_label_pop();
    second(HOT_MS);
}

// Any system call but write and exit would now kill it. The filter goes in past libc's hooks.
SCENARIO(labels_without_calls)
{
    selfprof_label_push("warm", "up");
    long rc = SYS(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    for (int i = 0; i < 1000; i++) {
        selfprof_label_push("new", (char[]){(char)('a' + i % 26), (char)('a' + i / 40), '\0'});
        selfprof_label_pop();
    }
    const char *verdict = rc ? "no strict mode\n" : "alive\n";
    CHECK(write(STDOUT_FILENO, verdict, strlen(verdict)) > 0);
    SYS(SYS_exit_group, 0);
}

// Each phase takes 400 ms of elapsed time, and computes in its middle.
SCENARIO(phases)
{
    void (*const phases[])(double) = {first, second, third};
    struct timespec at;
    clock_gettime(CLOCK_MONOTONIC, &at);
    for (int i = 0; i < 3; i++) {
        at.tv_nsec += i ? 400000000 : 100000000;
        at.tv_sec += at.tv_nsec / 1000000000;
        at.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &at, NULL);
        phases[i](HOT_MS);
    }
}

// As a server's master does: its worker gives up root, and cannot create or open the files.
SCENARIO(worker)
{
    pid_t child = fork();
    if (child == 0) {
        CHECK(setuid(65534) == 0);
        scenario_phases();
        _exit(0);
    }
    status_of(child);
}

static void count_signal(UNUSED int number)
{
    CHECK(write(STDOUT_FILENO, "own handler\n", 12) == 12);
}

SCENARIO(signalled)
{
    if (arguments[2])
        sigaction(SIGUSR2, &(struct sigaction){.sa_handler = count_signal}, NULL);
    first(600);
    raise(SIGUSR2);
    usleep(100000);
    CHECK(system("LD_PRELOAD= cp out snapshot") == 0);
    second(HOT_MS);
}

SCENARIO_MAIN
