// Threads of every origin, and crowds of them.
#include "base/sys.h"
#include "relay.h"

#include <aio.h>
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/prctl.h>

HOT(brief)
HOT(briefer)

static sem_t done;
static pthread_barrier_t barrier;

static void callback(UNUSED union sigval value)
{
    hot(HOT_MS);
    sem_post(&done);
}

static const struct sigevent in_thread = {.sigev_notify = SIGEV_THREAD,
                                          .sigev_notify_function = callback};

SCENARIO(timer_callback)
{
    timer_t timer;
    struct sigevent event = in_thread;
    sem_init(&done, 0, 0);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 300000000}}, NULL) == 0);
    sem_wait(&done);
}

static void long_callback(union sigval value)
{
    hot(3 * HOT_MS);
    callback(value);
}

SCENARIO(aio_callback)
{
    static char byte;
    static struct aiocb request = {.aio_buf = &byte, .aio_nbytes = 1};
    request.aio_fildes = open("/dev/zero", O_RDONLY);
    request.aio_sigevent = in_thread;
    request.aio_sigevent.sigev_notify_function = long_callback;
    sem_init(&done, 0, 0);
    usleep(300000);
    CHECK(aio_read(&request) == 0);
    sem_wait(&done);
}

static atomic_bool clone_is_done;

static int raw_thread(UNUSED void *unused)
{
    hot(4 * HOT_MS);
    clone_is_done = true;
    return 0;
}

// "hidden" goes past any wrapper of clone().
SCENARIO(raw_clone)
{
    extern __typeof__(clone) unwrapped_clone __asm__("__clone");
    static _Alignas(16) char stack[16384];
    int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM;
    CHECK((arguments[2] ? unwrapped_clone : clone)(raw_thread, stack + sizeof(stack), flags, NULL) >
          0);
    while (!clone_is_done)
        usleep(1000);
}

static void *outliving_thread(UNUSED void *unused)
{
    hot(150);
    usleep(300000);
    exit(0);
}

// The main thread leaves past libc, and stays a zombie until the process ends.
SCENARIO(lingering)
{
    hot(150);
    start_thread(outliving_thread, NULL);
    SYS(SYS_exit, 0);
}

static void *cancelled_thread(void *unused)
{
    hot(HOT_MS);
    sem_post(&done);
    pause();
    return unused;
}

SCENARIO(cancel)
{
    void *result;
    sem_init(&done, 0, 0);
    pthread_t thread = start_thread(cancelled_thread, NULL);
    sem_wait(&done);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    printf("%d\n", result == PTHREAD_CANCELED);
}

static void *crowd_member(void *number)
{
    char name[16];
    snprintf(name, sizeof(name), "w%d", (int)(intptr_t)number);
    prctl(PR_SET_NAME, name);
    pthread_barrier_wait(&barrier);
    if ((intptr_t)number % number_argument(4) == 0)
        hot((double)number_argument(3));
    return NULL;
}

// COUNT MS STEP: that many threads at once, of which every STEPth works for MS.
SCENARIO(crowd)
{
    long count = number_argument(2);
    pthread_t *threads = calloc((size_t)count, sizeof(*threads));
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, 65536);
    pthread_barrier_init(&barrier, NULL, (unsigned)count);
    for (long i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], &attr, crowd_member, (void *)i) == 0);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

static void *tourist(void *number)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&turn);
    for (long stop = 0; stop < 2; stop++) {
        cpu_set_t cpus = {0};
        CPU_SET(((intptr_t)number + stop) % sysconf(_SC_NPROCESSORS_ONLN), &cpus);
        sched_setaffinity(0, sizeof(cpus), &cpus);
        hot(60);
    }
    pthread_mutex_unlock(&turn);
    return NULL;
}

// 32 threads, too many for rings of their own, work on two CPUs each. One works at a time.
SCENARIO(tour)
{
    pthread_t threads[32];
    for (intptr_t i = 0; i < 32; i++)
        threads[i] = start_thread(tourist, (void *)i);
    for (int i = 0; i < 32; i++)
        pthread_join(threads[i], NULL);
}

static void *brief_thread(void *is_briefer)
{
    is_briefer ? briefer(0.1) : brief(0.3);
    return NULL;
}

// COUNT threads of 0.1 ms, each followed by one of 0.3 ms if there is another argument.
SCENARIO(short)
{
    for (long i = 0; i < number_argument(2); i++) {
        pthread_join(start_thread(brief_thread, "yes"), NULL);
        if (arguments[3])
            pthread_join(start_thread(brief_thread, NULL), NULL);
    }
}

static void print_perf_event_count(void)
{
    glob_t fds;
    int count = 0;
    CHECK(glob("/proc/self/task/*/fd/*", 0, NULL, &fds) == 0);
    for (size_t i = 0; i < fds.gl_pathc; i++) {
        char target[64] = "";
        count += readlink(fds.gl_pathv[i], target, sizeof(target) - 1) > 0 &&
                 strstr(target, "[perf_event]");
    }
    printf("%d\n", count);
    globfree(&fds);
}

// After COUNT short threads, the main one switches for 500 ms and computes for 2,500. Then 20 new
// threads compute.
SCENARIO(switching)
{
    for (long i = 0; i < number_argument(2); i++)
        pthread_join(start_thread(brief_thread, NULL), NULL);
    relay_start();
    for (double end = cpu_ms() + 500; cpu_ms() < end;) {
        for (int i = 0; i < 100; i++)
            relay();
    }
    print_perf_event_count();
    hot(2500);
    print_perf_event_count();
    pthread_t threads[20];
    for (int i = 0; i < 20; i++)
        threads[i] = start_thread(hot_thread, NULL);
    for (int i = 0; i < 20; i++)
        pthread_join(threads[i], NULL);
}

SCENARIO_MAIN
