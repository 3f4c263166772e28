// Plain programs whose profile is known, and what they can see of a profiler.
#include "work.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <selfprof.h>
#include <sys/prctl.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <threads.h>

HOT(half)
HOT(three_tenths)
HOT(fifth)

static void *second_thread(UNUSED void *unused)
{
    three_tenths(600);
    fifth(400);
    return NULL;
}

SCENARIO(split)
{
    pthread_t thread = start_thread(second_thread, NULL);
    half(1000);
    pthread_join(thread, NULL);
}

SCENARIO(hot)
{
    hot(arguments[2] ? (double)number_argument(2) : HOT_MS);
    puts("done");
}

static int c11_thread(UNUSED void *unused)
{
    hot(HOT_MS);
    return 7;
}

SCENARIO(c11)
{
    thrd_t thread;
    int result = 0;
    CHECK(thrd_create(&thread, c11_thread, NULL) == thrd_success);
    CHECK(thrd_join(thread, &result) == thrd_success);
    printf("%d\n", result);
}

static void *named_thread(void *name)
{
    prctl(PR_SET_NAME, name);
    return hot_thread(NULL);
}

// One thread for each argument, with that name.
SCENARIO(named)
{
    for (char **name = arguments + 2; *name; name++)
        pthread_join(start_thread(named_thread, *name), NULL);
}

SCENARIO(look_around)
{
    hot(HOT_MS);
    DIR *fds = opendir("/proc/self/fd");
    CHECK(fds);
    for (struct dirent *entry; (entry = readdir(fds));)
        printf("fd %s\n", entry->d_name);
    closedir(fds);
    printf("next fd %d\n", open("/dev/null", O_RDONLY));
    printf("single threaded %d\n", __libc_single_threaded);
    printf("children %d\n", waitpid(-1, NULL, WNOHANG | __WALL));
    printf("last real-time signal %d\n", SIGRTMAX);
}

SCENARIO(version)
{
    puts(selfprof_version() ? selfprof_version() : "none");
}

static long helper_switches(void)
{
    long switches = -1;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *entry; tasks && (entry = readdir(tasks));) {
        char text[4096] = "";
        snprintf(text, sizeof(text), "/proc/self/task/%s/status", entry->d_name);
        int fd = open(text, O_RDONLY);
        if (fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 && strstr(text, "\tselfprof\n"))
            switches = strtol(strchr(strstr(text, "\nvoluntary"), ':') + 1, NULL, 10);
        close(fd);
    }
    CHECK(switches >= 0);
    closedir(tasks);
    return switches;
}

// Prints how often the helper woke while this slept.
SCENARIO(idle)
{
    hot(HOT_MS);
    usleep(600000);
    // Counting is work, and may itself be sampled.
    long woken = 1;
    for (int tries = 0; woken && tries < 4; tries++) {
        long before = helper_switches();
        usleep(600000);
        woken = helper_switches() - before;
    }
    printf("%ld\n", woken);
}

static void on_signal(UNUSED int number)
{
}

// Prints how often the helper woke in each second, while this took 5,000 signals a second.
SCENARIO(signalled)
{
    signal(SIGUSR1, on_signal);
    double start_ms = wall_ms();
    for (int i = 0; i < 5000; i++) {
        hot(0.2);
        raise(SIGUSR1);
    }
    printf("%f\n", (double)helper_switches() / (wall_ms() - start_ms) * 1e3);
}

SCENARIO(can_perf)
{
    struct perf_event_attr attr = {
        .size = sizeof(attr), .type = PERF_TYPE_SOFTWARE, .exclude_kernel = 1};
    exit(syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0);
}

SCENARIO_MAIN
