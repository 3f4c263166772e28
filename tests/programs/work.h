// programs/work.h: what the test programs share. Each has a table of scenarios, chosen by its first
// argument, and spends known amounts of CPU time in functions with known names.
#pragma once
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define UNUSED __attribute__((unused))
#define NOINLINE __attribute__((noinline, used))
// Keeps the call before it from becoming a jump, and equal functions from being merged.
#define KEEP_FRAME() __asm__ volatile("" ::"r"(__func__))

// Exit statuses from 100 up mean that the program itself has failed.
#define CHECK(condition)   \
    ((condition) ? (void)0 \
                 : (fprintf(stderr, "line %d: %s: %m\n", __LINE__, #condition), _exit(100)))

static inline double read_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

#define cpu_ms() read_ms(CLOCK_THREAD_CPUTIME_ID)
#define wall_ms() read_ms(CLOCK_MONOTONIC)

static inline __attribute__((always_inline)) void spin(long turns)
{
    for (uint64_t state = 1; turns > 0; turns--) {
        state *= state | 3;
        __asm__ volatile("" : "+r"(state));
    }
}

// Reads the clock seldom, and spins through a third of the rest each time. So nearly all of the
// time is in user code, and the scheduler gets few chances to switch threads between its ticks.
static inline __attribute__((always_inline)) void burn(double ms)
{
    const double fewest_turns = 8000;
    double turns = fewest_turns;
    for (double now = cpu_ms(), end = now + ms, before; (before = now) < end;) {
        spin((long)turns);
        now = cpu_ms();
        double growth = (end - now) / 3 / (now - before);
        turns *= growth < 50 ? growth : 50;
        turns = turns > fewest_turns ? turns : fewest_turns;
    }
}

#define HOT(name)                        \
    static NOINLINE void name(double ms) \
    {                                    \
        burn(ms);                        \
        KEEP_FRAME();                    \
    }

HOT(hot)

// The usual amount, which the tests know too.
#define HOT_MS 60

static inline void *hot_thread(UNUSED void *unused)
{
    hot(HOT_MS);
    return NULL;
}

static inline pthread_t start_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

static inline int status_of(pid_t child)
{
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

struct scenario {
    const char *name;
    void (*run)(void);
    const struct scenario *next;
};

static const struct scenario *scenarios;
static char **arguments; // the program's; a scenario's own start at index 2

#define SCENARIO(name)                                                 \
    static NOINLINE void scenario_##name(void);                        \
    __attribute__((constructor)) static void add_##name(void)          \
    {                                                                  \
        static struct scenario entry = {#name, scenario_##name, NULL}; \
        entry.next = scenarios;                                        \
        scenarios = &entry;                                            \
    }                                                                  \
    static void scenario_##name(void)

static inline long number_argument(int index)
{
    return strtol(arguments[index], NULL, 10);
}

static inline __attribute__((always_inline)) int run_scenario(char **argv)
{
    arguments = argv;
    const struct scenario *scenario = scenarios;
    while (scenario && !(argv[1] && strcmp(scenario->name, argv[1]) == 0))
        scenario = scenario->next;
    if (scenario)
        scenario->run();
    return scenario ? 0 : 101;
}

#define SCENARIO_MAIN                      \
    int main(UNUSED int argc, char **argv) \
    {                                      \
        return run_scenario(argv);         \
    }
