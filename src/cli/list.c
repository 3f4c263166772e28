// selfprof list: tries each event that this machine may have, and shows those that work.
#include "cli/cli.h"
#include "engine/seccomp_probe.h"
#include "event/catalog.h"
#include "event/pmu.h"
#include "source/perf.h"

struct listing_state {
    const char *word;
    // Opening and closing a tracepoint takes tens of milliseconds, so one of each sort is tried.
    int tracepoint_use[2];
};

enum use {
    UNTRIED,
    USELESS,
    COUNTS,
    SAMPLES,
};

static bool opens(struct event *event, uint64_t period)
{
    struct perf_event_attr attr;
    event->attr.sample_period = period;
    event->attr.disabled = 1;
    for (int cpu = 0; cpu < (int)sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        if (!event_on_cpu(event, cpu, &attr))
            continue;
        AUTO_CLOSE int fd = perf_open_event(event, &attr, 0, cpu, -1);
        return fd >= 0;
    }
    return false;
}

static enum use try_event(const char *name)
{
    struct event_list list;
    struct error err;
    if (event_list_parse(name, &list, &err) < 0)
        return USELESS;
    struct event *event = list.all.items;
    enum use use = opens(event, event->attr.type == PERF_TYPE_BREAKPOINT ? 1 : 1000000) ? SAMPLES
                   : opens(event, 0)                                                    ? COUNTS
                                                                                        : USELESS;
    event_list_clear(&list);
    return use;
}

bool event_works(const char *name)
{
    return try_event(name) != USELESS;
}

static void show(const struct listing_state *state, const char *name, const char *about)
{
    if (strcasestr(name, state->word) || strcasecmp(about, state->word) == 0)
        printf("%-44s %s\n", name, about);
}

static void consider(void *context, const char *name, const char *kind)
{
    struct listing_state *state = context;
    int untried = UNTRIED;
    bool is_tracepoint = strcmp(kind, "tracepoint") == 0;
    int *use = is_tracepoint
                   ? &state->tracepoint_use[strncmp(name, "syscalls:", strlen("syscalls:")) == 0]
                   : &untried;
    if (*use == UNTRIED)
        *use = try_event(name);
    if (*use != USELESS)
        show(state, name, *use == COUNTS ? "for SELFPROF_STAT only" : kind);
}

int list_main(int argc, char **argv)
{
    if (argc > 2 || (argc == 2 && argv[1][0] == '-'))
        return usage(argv[0], is_help_flag(argv[1]));
    struct listing_state state = {.word = argc == 2 ? argv[1] : ""};
    show(&state, "cpu", "CPU time (the default)");
    show(&state, "wall", "elapsed time");
    show(&state, "offcpu", "time blocked or waiting for a CPU");
    if (seccomp_probe_kills_perf() || !event_works("task-clock")) {
        complain("perf_event_open is denied, so no other event works; " PERF_ADVICE);
        return EXIT_SUCCESS;
    }

    if (event_works("mem:0x10000:w"))
        show(&state, "mem:ADDRESS|SYMBOL[/LENGTH][:rwx]", "breakpoint");
    uint32_t type;
    if (geteuid() == 0 && pmu_type("uprobe", &type))
        show(&state, "uprobe:[PATH:]SYMBOL", "uprobe");
    catalog_visit(consider, &state, true);
    return EXIT_SUCCESS;
}
