// The benchmark's small programs. Each prints its own measurements. With BARE set to
// timer, copy or inherited, it first opens the perf events that are the floor for that kind of
// work.
#include "programs/relay.h"

#include <dlfcn.h>
#include <linux/perf_event.h>
#include <selfprof.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#define PERIOD_NS 1003009

static double now_ns(clockid_t clock)
{
    return read_ms(clock) * 1e6;
}

static void open_event(uint64_t period_ns, bool inherit, int cpu, uint32_t stack_bytes)
{
    struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = period_ns,
        .exclude_kernel = 1,
        .inherit = inherit,
    };
    attr.sample_type = stack_bytes ? PERF_SAMPLE_STACK_USER : 0;
    attr.sample_stack_user = stack_bytes;
    int fd = (int)syscall(SYS_perf_event_open, &attr, 0, cpu, -1, 0);
    CHECK(fd >= 0);
    // The kernel overwrites a ring that is read-only, so nobody has to read it.
    if (stack_bytes)
        CHECK(mmap(NULL, (1 << 20) + (size_t)getpagesize(), PROT_READ, MAP_SHARED, fd, 0) !=
              MAP_FAILED);
}

__attribute__((constructor)) static void open_bare_events(void)
{
    const char *kind = getenv("BARE");
    const char *hz = getenv("BARE_HZ");
    if (kind && strcmp(kind, "timer") == 0)
        open_event(hz ? 1000000000 / strtoul(hz, NULL, 10) : PERIOD_NS, false, -1, 0);
    if (kind && strcmp(kind, "copy") == 0)
        open_event(PERIOD_NS, false, -1, 32768);
    if (kind && strcmp(kind, "inherited") == 0) {
        open_event(0, true, -1, 0);
        for (int cpu = 0; cpu < get_nprocs(); cpu++)
            open_event(PERIOD_NS, true, cpu, 0);
    }
}

// Reads the clock without a break, and adds up the jumps. Those of half a millisecond and more are
// the machine's and no sample's.
static NOINLINE double watch_clock(int depth, double length_ns)
{
    volatile char frame[96];
    frame[0] = 0;
    if (depth)
        return watch_clock(depth - 1, length_ns) + frame[0];
    double paused_ns = 0;
    for (double last = now_ns(CLOCK_MONOTONIC), end = last + length_ns, now; last < end;
         last = now) {
        now = now_ns(CLOCK_MONOTONIC);
        paused_ns += now - last > 1e3 && now - last < 5e5 ? now - last : 0;
    }
    return paused_ns;
}

static double others_cpu_ns(void)
{
    return now_ns(CLOCK_PROCESS_CPUTIME_ID) - now_ns(CLOCK_THREAD_CPUTIME_ID);
}

// Microseconds in each second: of pauses, and of other threads' CPU time.
SCENARIO(pause)
{
    const double length_s = 1;
    watch_clock(55, 0.3e9);
    double others_ns = others_cpu_ns();
    double paused_ns = watch_clock(55, length_s * 1e9);
    printf("%f %f\n", paused_ns / length_s / 1e3, (others_cpu_ns() - others_ns) / length_s / 1e3);
}

// Prints the microseconds that one call takes.
static void time_each(long count, void (*step)(void))
{
    double start_ns = now_ns(CLOCK_MONOTONIC);
    for (long i = 0; i < count; i++)
        step();
    printf("%f\n", (now_ns(CLOCK_MONOTONIC) - start_ns) / 1e3 / (double)count);
}

static void on_signal(UNUSED int number)
{
}

static void take_signal(void)
{
    raise(SIGUSR1);
}

SCENARIO(signals)
{
    signal(SIGUSR1, on_signal);
    time_each(500000, take_signal);
}

SCENARIO(switches)
{
    relay_start();
    time_each(100000, relay);
    time_each(100000, relay);
}

static FILE *zeros;

static void read_letters(void)
{
    for (int i = 0; i < 1000; i++)
        getc(zeros);
}

SCENARIO(getc)
{
    static char buffer[1 << 16];
    CHECK((zeros = fopen("/dev/zero", "r")) && setvbuf(zeros, buffer, _IOFBF, sizeof(buffer)) == 0);
    time_each(100000, read_letters);
}

// More at once than the thread's cache holds, so that the arena's lock matters.
static void allocate(void)
{
    void *volatile blocks[64];
    for (int i = 0; i < 64; i++)
        blocks[i] = malloc(64);
    for (int i = 0; i < 64; i++)
        free(blocks[i]);
}

SCENARIO(malloc)
{
    time_each(300000, allocate);
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void create_and_join(void)
{
    pthread_join(start_thread(do_nothing, NULL), NULL);
}

SCENARIO(threads)
{
    time_each(8000, create_and_join);
}

static void fork_and_wait(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    status_of(child);
}

SCENARIO(forks)
{
    time_each(1000, fork_and_wait);
}

static void push_and_pop(void)
{
    for (int i = 0; i < 500; i++) {
        selfprof_label_push("route", i % 2 ? "/api/v1/users" : "/api/v1/orders/search");
        selfprof_label_pop();
    }
}

static void read_clock(void)
{
    for (int i = 0; i < 1000; i++)
        now_ns(CLOCK_MONOTONIC);
}

// Each step makes a thousand calls, so these are nanoseconds.
SCENARIO(labels)
{
    time_each(20000, push_and_pop);
    time_each(20000, read_clock);
}

static void *sleep_forever(void *unused)
{
    pause();
    return unused;
}

// The percentage of a core that the process uses while a thousand threads sleep.
SCENARIO(sleepers)
{
    const unsigned length_s = 5;
    for (int i = 0; i < 1000; i++)
        start_thread(sleep_forever, NULL);
    sleep(1);
    double before_ns = others_cpu_ns();
    sleep(length_s);
    printf("%f\n", (others_cpu_ns() - before_ns) / length_s / 1e7);
}

// About a millisecond of work, whatever a profiler takes away.
#define TURNS_PER_MS 1000000L

static pthread_barrier_t all_started;

static void *share_of_work(void *turns)
{
    pthread_barrier_wait(&all_started);
    spin((long)turns);
    return NULL;
}

// COUNT threads live at once, and share about a second of work.
SCENARIO(crowd)
{
    static pthread_t threads[10000];
    long count = number_argument(2);
    pthread_barrier_init(&all_started, NULL, (unsigned)count);
    for (long i = 0; i < count; i++)
        threads[i] = start_thread(share_of_work, (void *)(1000 * TURNS_PER_MS / count));
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

// Loads COUNT plugins from this folder, and runs each for a millisecond.
SCENARIO(libraries)
{
    for (long i = 0; i < number_argument(2); i++) {
        char path[64];
        snprintf(path, sizeof(path), "./plugin%ld.so", i);
        void *plugin = dlopen(path, RTLD_NOW);
        CHECK(plugin);
        ((void (*)(double))dlsym(plugin, "plugin_run"))(1);
    }
}

typedef void branch(uint64_t path, int depth);
static branch *const BRANCHES[4];

#define BRANCH(name)                                                   \
    static NOINLINE void name(uint64_t path, int depth)                \
    {                                                                  \
        depth ? BRANCHES[path % 4](path / 4, depth - 1) : spin(20000); \
        KEEP_FRAME();                                                  \
    }

BRANCH(north)
BRANCH(east)
BRANCH(south)
BRANCH(west)
static branch *const BRANCHES[4] = {north, east, south, west};

// For SECONDS, takes one of four million paths at a time.
SCENARIO(branches)
{
    for (double end = cpu_ms() + 1e3 * (double)number_argument(2); cpu_ms() < end;) {
        for (int i = 0; i < 100; i++)
            north((uint64_t)random(), 11);
    }
}

SCENARIO(nothing)
{
}

static void ask_for_stats(void)
{
    struct selfprof_stats stats;
    CHECK(selfprof_get_stats(&stats) == 0);
}

static void stop_and_start(void)
{
    CHECK(selfprof_stop() == 0 && selfprof_start() == 0);
}

static void dump(void)
{
    CHECK(selfprof_dump("dump.folded") == 0);
}

static void reset(void)
{
    CHECK(selfprof_reset() == 0);
}

// Each call, after SECONDS of ever new stacks.
SCENARIO(api)
{
    scenario_branches();
    time_each(10, ask_for_stats);
    time_each(10, stop_and_start);
    time_each(10, dump);
    time_each(1, reset);
}

volatile long watched;

static NOINLINE void make_events(void)
{
    watched++;
    CHECK(getppid() > 0);
}

// Each step is one event for a breakpoint, a uprobe and a tracepoint.
SCENARIO(events)
{
    time_each(200000, make_events);
}

SCENARIO_MAIN
