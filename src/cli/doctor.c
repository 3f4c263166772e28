// selfprof doctor: what this user gets on this machine, and how to get more.
#include "base/clock.h"
#include "base/lines.h"
#include "cli/cli.h"
#include "cli/input.h"
#include "cli/launch.h"
#include "engine/seccomp_probe.h"
#include "source/cpu_rings.h"
#include "symbol/listing.h"

#include <sys/prctl.h>

#define TRIAL_FLAG "--trial"
#define TRIAL_NS (100 * NS_PER_MS)
#define ALLOW_KERNEL "sudo sysctl kernel.perf_event_paranoid=1"

static void say(const char *subject, const char *finding, const char *remedy)
{
    printf("%-14s %s\n", subject, finding);
    if (remedy)
        printf("%-14s   to improve: %s\n", "", remedy);
}

// Profiles this very command for a moment.
static bool try_profiling(const char *library)
{
    static struct stacks stacks;
    static struct input_options options;
    char path[] = "/tmp/selfprof-doctor-XXXXXX";
    AUTO_CLOSE int fd = mkstemp(path);
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (fd < 0 || !self) {
        complain("cannot prepare a trial in /tmp: %s", strerror(errno));
        return false;
    }
    pid_t pid;
    clearenv();
    setenv(CONFIG_PREFIX "OUTPUT", path, true);
    bool has_run =
        launch_and_wait(library, (char *[]){self, "doctor", TRIAL_FLAG, NULL}, &pid) == 0 &&
        input_read((char *[]){path}, 1, &options, &stacks);
    unlink(path);
    // A thread's name and a mark alone would be no stack.
    return has_run && stacks.tree.nodes.count > 3;
}

static void check_engine(bool has_perf)
{
    char paranoid[16];
    read_small_file("/proc/sys/kernel/perf_event_paranoid", paranoid, sizeof(paranoid));
    AUTO_FREE char *timer = must_format("timer, at up to %.0f Hz, since perf_event_open is denied",
                                        (double)NS_PER_S / (double)clock_tick_ns());
    const char *remedy =
        prctl(PR_GET_SECCOMP) > 0
            ? "docker run --cap-add PERFMON ..., or for systemd SystemCallFilter=perf_event_open"
        : strtol(paranoid, NULL, 10) > 2 ? "sudo sysctl kernel.perf_event_paranoid=2"
                                         : "use a kernel with CONFIG_PERF_EVENTS";
    say("engine", has_perf ? "perf" : timer, has_perf ? NULL : remedy);
}

static void check_kernel(void)
{
    if (!event_works("task-clock:k"))
        say("kernel frames", "no: time in the kernel stands under the user code that caused it",
            ALLOW_KERNEL);
    else if (!listing_kernel_start("_stext"))
        say("kernel frames", "without names", "sudo sysctl kernel.kptr_restrict=0");
    else
        say("kernel frames", "yes", NULL);
}

static void check_events(void)
{
    static const struct {
        const char *subject;
        const char *example;
        const char *remedy;
    } kinds[] = {
        {"software", "page-faults", NULL},
        {"scheduler", "context-switches", ALLOW_KERNEL},
        {"hardware", "cycles", "use bare metal, or a virtual machine with a PMU (qemu -cpu host)"},
        {"breakpoints", "mem:0x10000:w", "use a kernel with CONFIG_HAVE_HW_BREAKPOINT"},
        {"tracepoints", "sched:sched_switch",
         "sudo mount -t tracefs tracefs /sys/kernel/tracing, and run as root"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        bool works = event_works(kinds[i].example);
        AUTO_FREE char *finding = must_format("%s (%s)", works ? "yes" : "no", kinds[i].example);
        say(kinds[i].subject, finding, works ? NULL : kinds[i].remedy);
    }
}

static void check_rings(void)
{
    const size_t roomy_bytes = 64 * MIB;
    size_t budget = cpu_rings_budget();
    AUTO_FREE char *finding =
        must_format("%.1f MiB in all; a busy thread takes 1 to 4 MiB, and the rest share",
                    (double)budget / MIB);
    say("rings", budget == SIZE_MAX ? "no limit; a busy thread takes 1 to 4 MiB" : finding,
        budget < roomy_bytes ? "sudo prlimit --pid $$ --memlock=67108864" : NULL);
}

int doctor_main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], TRIAL_FLAG) == 0) {
        while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < TRIAL_NS) {
            for (volatile int turn = 0; turn < 100000; turn++)
                continue;
        }
        return EXIT_SUCCESS;
    }
    if (argc > 1)
        return usage(argv[0], is_help_flag(argv[1]));

    AUTO_FREE char *library = launch_find_library();
    bool has_perf = !seccomp_probe_kills_perf() && event_works("task-clock");
    say("library", library ? library : "missing", library ? NULL : "make install");
    check_engine(has_perf);
    if (has_perf) {
        check_kernel();
        check_rings();
        check_events();
    } else {
        say("events", "cpu, wall and offcpu only, without kernel frames or rings", NULL);
    }
    bool works = library && try_profiling(library);
    say("profiling", works ? "works" : "DOES NOT WORK: a trial run gave no stacks", NULL);
    return works ? EXIT_SUCCESS : EXIT_FAILURE;
}
