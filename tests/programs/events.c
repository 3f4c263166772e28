// Programs that cause known numbers of events.
#include "work.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

volatile long watched;

static NOINLINE void fault_pages(size_t count)
{
    size_t page = (size_t)getpagesize();
    char *memory =
        mmap(NULL, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED && madvise(memory, count * page, MADV_NOHUGEPAGE) == 0);
    for (size_t i = 0; i < count; i++)
        memory[i * page] = 1;
    munmap(memory, count * page);
    KEEP_FRAME();
}

static NOINLINE void write_watched(long count)
{
    while (count--)
        watched = count;
    KEEP_FRAME();
}

static NOINLINE void probed(void)
{
    spin(20000);
    KEEP_FRAME();
}

static NOINLINE void write_nothing(int fd)
{
    CHECK(write(fd, "", 0) == 0);
    KEEP_FRAME();
}

SCENARIO(mixed)
{
    fault_pages(20000);
    write_watched(5000);
    hot(HOT_MS);
}

static void *fault_thread(void *count)
{
    prctl(PR_SET_NAME, "faulter");
    fault_pages((size_t)count);
    return NULL;
}

// 4,000 and 6,000 faults in two threads, and 10,000 in a child.
SCENARIO(family)
{
    pthread_join(start_thread(fault_thread, (void *)4000), NULL);
    pthread_join(start_thread(fault_thread, (void *)6000), NULL);
    pid_t child = fork();
    if (child == 0) {
        fault_pages(10000);
        _exit(0);
    }
    status_of(child);
}

static void *call_thread(void *unused)
{
    int fd = open("/dev/null", O_WRONLY);
    for (int i = 0; i < 300; i++) {
        probed();
        write_nothing(fd);
    }
    return unused;
}

// With an argument, it then drops its privileges and makes another thread.
SCENARIO(calls)
{
    pthread_join(start_thread(call_thread, NULL), NULL);
    if (arguments[2]) {
        CHECK(setuid(65534) == 0);
        pthread_join(start_thread(call_thread, NULL), NULL);
    }
}

SCENARIO_MAIN
