// Events other than CPU time: their counts are exact, and their refusals are clear.
#include "support/run.h"

static struct outcome run_events(enum mode mode, const char *settings, const char *command)
{
    test_case("%s", settings);
    clear_folder();
    struct outcome outcome = RUN(mode, "SELFPROF_OUTPUT=out.folded %s @ %s", settings, command);
    EXPECT_THAT(outcome.status == 0, "status %#x: %s", outcome.status, outcome.err);
    return outcome;
}

// On a busy machine the helper can come too late for a burst, which then has to be marked.
static void expect_count(const char *path, const char *frames, double wanted)
{
    struct profile profile = profile_load(path);
    double seen = profile_count(&profile, frames);
    EXPECT_BETWEEN(seen, 0.98 * wanted - profile_count(&profile, "[lost]"), 1.02 * wanted);
    EXPECT_BETWEEN(seen, 0.5 * wanted, 1.02 * wanted);
}

static void require_event(enum mode mode, const char *word)
{
    if (!RUN(mode, "selfprof list '%s'", word).out[0])
        test_skip(TEXT("there is no %s event here", word));
}

TEST(page_faults_are_counted_under_their_function)
{
    enum mode mode = require_perf();
    run_events(mode, "SELFPROF_EVENT=page-faults SELFPROF_PERIOD=50", "events mixed");
    expect_count("out.folded", "_start;*;fault_pages", 20000);
    run_events(mode, "SELFPROF_EVENT=' Faults/period=50/ '", "events family");
    expect_count("out.folded", "^;faulter;*;fault_pages", 10000);
    expect_count("out.folded", "^;events;*;fault_pages", 10000);
}

TEST(an_event_without_a_period_is_sampled_at_the_rate_and_weighted)
{
    run_events(require_perf(), "SELFPROF_EVENT=minor-faults SELFPROF_FREQ=4k", "stacks phases 0");
    struct profile profile = profile_load("out.folded");
    EXPECT_BETWEEN(profile_percent(&profile, "touch_pages") + profile_percent(&profile, "[lost]"),
                   90, 100);
    EXPECT(profile.total > 8000);
}

TEST(writes_to_a_watched_symbol_are_counted)
{
    enum mode mode = require_perf();
    require_event(mode, "breakpoint");
    run_events(mode, "SELFPROF_EVENT=mem:watched:w SELFPROF_PERIOD=10", "events mixed");
    expect_count("out.folded", "main;*;write_watched", 5000);
    run_events(mode, "SELFPROF_EVENT=mem:probed:x", "events calls");
    expect_count("out.folded", "call_thread;probed", 300);
    // A wrapper that lacks the symbol keeps the run together.
    EXPECT_CONTAINS(
        run_events(mode, "SELFPROF_EVENT=mem:watched/8:w/period=10/", "sh -c 'events mixed; :'")
            .err,
        "sh has no symbol watched");
    expect_count("out.folded", "write_watched", 5000);
}

TEST(several_events_give_a_profile_each)
{
    run_events(
        require_perf(),
        "SELFPROF_EVENT='cpu, {page-faults/period=50/,minor-faults/period=100,name=minor/}:u'",
        "events mixed");
    EXPECT_TEXT(list_files("*"), "out.cpu.folded out.minor.folded out.page-faults.folded");
    expect_count("out.page-faults.folded", "fault_pages", 20000);
    expect_count("out.minor.folded", "fault_pages", 20000);
    struct profile cpu = profile_load("out.cpu.folded");
    EXPECT_BETWEEN(profile_count(&cpu, "hot"), 40, 90);
}

TEST(data_addresses_end_a_stack_with_their_mapping)
{
    run_events(require_perf(), "SELFPROF_EVENT=page-faults/period=50,mmap_data/", "events mixed");
    expect_count("out.folded", "fault_pages;[data: anon]", 20000);
}

TEST(tracepoints_and_uprobes_count_each_call)
{
    require_root();
    require_event(AS_ROOT, "syscalls:sys_enter_write");
    run_events(AS_ROOT, "SELFPROF_EVENT=syscalls:sys_enter_write", "events calls");
    expect_count("out.folded", "call_thread;write_nothing" THEN_LIBC("write"), 300);
    require_event(AS_ROOT, "uprobe");
    run_events(AS_ROOT, TEXT("SELFPROF_EVENT=uprobe:%s:probed", test_built("programs/events")),
               "events calls");
    expect_count("out.folded", "call_thread;probed", 300);
    // An inherited uprobe would make the creation of a thread fail once root is given up.
    EXPECT_CONTAINS(run_events(AS_ROOT, "SELFPROF_EVENT=uprobe:probed", "events calls drop").err,
                    "uprobes ended");
    expect_count("out.folded", "probed", 300);
}

TEST(hardware_counters_give_the_known_split)
{
    enum mode mode = require_perf();
    require_event(mode, "hardware");
    run_events(mode, "SELFPROF_EVENT=cycles", "basics split");
    struct profile profile = profile_load("out.folded");
    EXPECT_BETWEEN(profile_percent(&profile, "main;*;half"), 45, 55);
    EXPECT_BETWEEN(profile_percent(&profile, "second_thread;three_tenths"), 25, 35);
    EXPECT_BETWEEN(profile_percent(&profile, "second_thread;fifth"), 15, 25);
}

TEST(real_throttling_and_loss_are_marked)
{
    require_root();
    require_event(AS_ROOT, "sched:sched_stat_runtime");
    // Each of its events counts the nanoseconds that were run, all of them at once.
    EXPECT_CONTAINS(
        run_events(AS_ROOT, "SELFPROF_EVENT=sched:sched_stat_runtime", "basics hot 100").err,
        "is [throttled]");
    struct profile profile = profile_load("out.folded");
    EXPECT_BETWEEN(profile_percent(&profile, "[throttled]"), 90, 100);

    run_events(AS_ROOT, "SELFPROF_EVENT=page-faults SELFPROF_PERIOD=1 taskset -c 0 chrt -f 1",
               "events mixed");
    profile = profile_load("out.folded");
    EXPECT(profile_count(&profile, "[lost]") > 10000);
    EXPECT_BETWEEN(profile.total, 20000, 20500);
}

static void expect_refusal(enum mode mode, const char *settings, const char *words)
{
    struct outcome outcome = run_events(mode, settings, "basics hot 1");
    EXPECT_CONTAINS(outcome.err, words);
    EXPECT_CONTAINS(outcome.err, "runs unprofiled\n");
    EXPECT_TEXT(outcome.out, "done\n");
    EXPECT_TEXT(list_files("*"), "");
}

TEST(an_event_that_cannot_be_had_says_why_and_is_not_swapped)
{
    expect_refusal(AS_USER, "SELFPROF_EVENT=page-fautls", "did you mean page-faults?");
    expect_refusal(AS_USER, "SELFPROF_STAT=cycels", "did you mean cycles?");
    expect_refusal(WITHOUT_PERF, "SELFPROF_EVENT=page-faults", "perf_event_open is denied");
    enum mode mode = require_perf();
    if (!RUN(mode, "selfprof list hardware").out[0])
        expect_refusal(mode, "SELFPROF_EVENT=cycles", "has no such counter");
    if (!RUN(mode, "selfprof list context-switches").out[0]) {
        expect_refusal(mode, "SELFPROF_EVENT=context-switches", "perf_event_paranoid");
        expect_refusal(mode, "SELFPROF_EVENT=page-faults:k", "perf_event_paranoid");
    }
}

// The number before the first occurrence of `words`.
static double count_before(const char *text, const char *words)
{
    const char *at = strstr(text, words);
    REQUIRE(at);
    while (at > text && at[-1] != ':')
        at--;
    return strtod(at, NULL);
}

TEST(stat_gives_a_plausible_count_of_cycles)
{
    enum mode mode = require_perf();
    require_event(mode, "hardware");
    const char *totals = run_events(mode, "SELFPROF_STAT=cycles", "basics hot 500").err;
    // Half a second, at 0.5 to 7 GHz.
    EXPECT_BETWEEN(count_before(totals, " cycles"), 0.25e9, 3.5e9);
}

TEST(stat_counts_threads_and_children)
{
    enum mode mode = require_perf();
    const char *totals =
        run_events(mode, "SELFPROF_STAT=page-faults,task-clock", "events family").err;
    EXPECT_BETWEEN(count_before(totals, " page-faults"), 20000, 21500);
    EXPECT_BETWEEN(count_before(totals, " ms task-clock"), 5, 5000);

    const char *apart =
        run_events(mode, "SELFPROF_STAT=faults:u SELFPROF_THREADS=1", "events family").err;
    if (strstr(apart, "this kernel does not report"))
        test_skip("this kernel writes no READ records");
    EXPECT_BETWEEN(count_before(apart, " faults:u  in events-"), 10000, 10500);
    EXPECT_BETWEEN(count_before(apart, " faults:u  in faulter-"), 6000, 6100);
}
