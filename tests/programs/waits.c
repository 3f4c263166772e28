// Programs that wait for known times.
#include "work.h"

#include <alloca.h>
#include <poll.h>
#include <sys/timerfd.h>

#define PHASE_MS 20

static int interruptions;

static NOINLINE void computing(void)
{
    for (double end = wall_ms() + PHASE_MS; wall_ms() < end;)
        spin(10000);
    KEEP_FRAME();
}

static NOINLINE void in_usleep(void)
{
    interruptions += usleep(PHASE_MS * 1000) != 0;
    KEEP_FRAME();
}

static NOINLINE void in_poll(void)
{
    volatile char *scratch = alloca(strlen(arguments[1]) * 100);
    interruptions += poll(NULL, 0, PHASE_MS) != 0;
    scratch[0] = 0;
}

static NOINLINE void in_read(int timer)
{
    uint64_t buffer[300];
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value = {0, PHASE_MS * 1000000L}}, NULL);
    interruptions += read(timer, buffer, sizeof(buffer)) != sizeof(*buffer);
    KEEP_FRAME();
}

SCENARIO(quarters)
{
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    for (int i = 0; i < 15; i++) {
        computing();
        in_usleep();
        in_poll();
        in_read(timer);
    }
    printf("%d interruptions\n", interruptions);
}

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool is_done;

static NOINLINE void *wants_mutex(void *unused)
{
    pthread_mutex_lock(&held);
    pthread_mutex_unlock(&held);
    KEEP_FRAME();
    return unused;
}

static NOINLINE void *wants_change(void *unused)
{
    pthread_mutex_lock(&guard);
    while (!is_done)
        pthread_cond_wait(&changed, &guard);
    pthread_mutex_unlock(&guard);
    KEEP_FRAME();
    return unused;
}

// COUNT MS: one thread waits for a mutex, and COUNT for a condition.
SCENARIO(locks)
{
    static pthread_t threads[1001];
    long count = number_argument(2);
    pthread_mutex_lock(&held);
    for (long i = 0; i <= count; i++)
        threads[i] = start_thread(i ? wants_change : wants_mutex, NULL);
    usleep((useconds_t)number_argument(3) * 1000);
    pthread_mutex_unlock(&held);
    pthread_mutex_lock(&guard);
    is_done = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&guard);
    for (long i = 0; i <= count; i++)
        pthread_join(threads[i], NULL);
}

static void *rival(void *unused)
{
    hot(300);
    return unused;
}

// On one CPU, each of the two waits for as long as the other runs.
SCENARIO(rivals)
{
    pthread_t threads[] = {start_thread(rival, NULL), start_thread(rival, NULL)};
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

SCENARIO_MAIN
