// Every thread is sampled, once.
#include "support/run.h"

TEST(constructors_destructors_and_their_threads_are_sampled)
{
    compile("early.so", "cc -shared -fPIC -DEARLY", "fixtures/plugin.c");
    compile("host", "cc -Wl,--no-as-needed $PWD/early.so", "programs/loader.c");
    compile("late_host", "cc -Wl,--no-as-needed $PWD/early.so -ljemalloc", "programs/basics.c");
    EACH_MODE (mode) {
        struct profile profile = expect_unharmed(mode, "@ ./host after_command $PWD/early.so true");
        EXPECT_BETWEEN(profile_count(&profile, "plugin_run;worker"), 150, 250);
        EXPECT_BETWEEN(profile_count(&profile, "early_thread*hot"), 45, 90);
        EXPECT_BETWEEN(profile_percent_whole(&profile), 97, 100);
    }
    // With another allocator we start late, and find a thread that exists already.
    expect_unharmed_and_seen("@ ./late_host hot 0", "hot", 60);
}

TEST(glibcs_own_threads_are_sampled)
{
    expect_unharmed_and_seen("@ threads timer_callback", "callback;hot", 60);
    expect_unharmed_and_seen("@ threads aio_callback", "hot", 240);
}

TEST(a_raw_clone_is_sampled_or_else_marked)
{
    EACH_MODE (mode) {
        for (int hidden = 0; hidden < 2; hidden++) {
            struct profile profile =
                expect_unharmed(mode, TEXT("@ threads raw_clone %s", hidden ? "hidden" : ""));
            EXPECT_BETWEEN(profile.total, 225, 310);
            EXPECT_BETWEEN(
                profile_count(&profile, mode_has_perf(mode) ? "raw_thread;hot" : "[unsampled]"),
                hidden ? 150 : 200, 310);
        }
    }
}

TEST(ten_thousand_threads_fit_the_default_limits)
{
    long count = test_scaled(10000);
    if (RUN(AS_USER, "threads crowd %ld 0 1", count).status != 0)
        test_skip("this user may not have 10,000 threads");
    EACH_MODE (mode) {
        struct profile profile =
            expect_unharmed(mode, TEXT("@ threads crowd %ld 40 %ld", count, count / 10));
        // While thousands are runnable the helper waits its turn. The rings keep what they can
        // hold, and each working thread's other time is marked as lost.
        double lost = 0;
        for (long number = 0; number < count; number += count / 10)
            lost += profile_count(&profile, TEXT("w%ld;[lost]", number));
        EXPECT_BETWEEN(profile_count(&profile, "hot"), 50, 520);
        EXPECT_BETWEEN(profile_count(&profile, "hot") + lost, 320, 560);
        EXPECT_BETWEEN(profile_count(&profile, TEXT("w%ld;*;hot", count / 10 * 9)), 20 - lost, 70);
    }
}

TEST(each_of_500_busy_threads_is_sampled_with_little_locked_memory)
{
    const double count = test_is_in_guest() ? 100 : 500;
    const double total = 24 * count;
    EACH_MODE (mode) {
        struct profile profile = PROFILE(mode, "ulimit -l 64; @ threads crowd %.0f 24 1", count);
        // On a busy machine the helper may wait long for its turn. What that costs is marked.
        double lost = profile_count(&profile, "[lost]");
        EXPECT_BETWEEN(profile_count(&profile, "hot"), MAX(0.8 * total - lost, total / 3),
                       1.05 * total);
        EXPECT_BETWEEN(profile.total, 0.97 * total, 1.05 * total);
        // A timer misses a thread whose every turn falls between two ticks.
        const char *seen = SHELL("grep ';hot' selfprof.* | cut -d';' -f1 | uniq | wc -l");
        EXPECT_BETWEEN(strtol(seen, NULL, 10), 0.98 * count - lost / 12, count);
    }
}

TEST(threads_that_move_over_all_cpus_are_sampled_once)
{
    if (sysconf(_SC_NPROCESSORS_ONLN) < 8)
        test_skip("needs 8 CPUs");
    EACH_MODE (mode) {
        struct profile profile = PROFILE(mode, "SELFPROF_FREQ=100 @ threads tour");
        EXPECT_BETWEEN(profile.total, 0.97 * 384, 1.03 * profile.cpu_ms / 10);
        EXPECT_BETWEEN(profile_count(&profile, "tourist;hot"), 0.85 * 384, profile.total);
    }
}

static void expect_switching(enum mode mode, int earlier_threads)
{
    struct profile profile = PROFILE(mode, "@ threads switching %d", earlier_threads);
    // With the kernel in sight they may stay, on a machine where that hides little time.
    if (mode == AS_USER && read_file("/proc/sys/kernel/perf_event_paranoid")[0] == '2' &&
        !test_is_in_guest())
        EXPECT_TEXT(profile.out, "0\n1\n");
    EXPECT_BETWEEN(profile_count(&profile, "main;*;relay"), 300, 650);
    EXPECT_BETWEEN(profile_count(&profile, "scenario_switching;hot"), 2400, 2750);
    EXPECT_BETWEEN(profile_count(&profile, "hot_thread;hot"), 800, 1400);
}

TEST(threads_have_no_perf_events_while_they_switch_often)
{
    enum mode mode = require_perf();
    expect_switching(mode, 0);
    // These are enough for the rest to inherit their events.
    expect_switching(mode, 100);
    if (mode != first_mode())
        expect_switching(first_mode(), 100);
}

TEST(a_thread_that_lingers_after_its_end_is_counted_once)
{
    EACH_MODE (mode)
        EXPECT_BETWEEN(PROFILE(mode, "@ threads lingering").total, 0.9 * 300, 1.2 * 300);
}

TEST(eight_programs_at_once_share_the_locked_memory)
{
    RUN(AS_USER, "ulimit -l 64; for i in 1 2 3 4 5 6 7 8; do SELFPROF_OUTPUT=$i @ threads crowd 4 "
                 "40 1 & done; wait");
    for (int i = 1; i <= 8; i++) {
        struct profile profile = profile_load(TEXT("%d", i));
        EXPECT_BETWEEN(profile_count(&profile, "hot"), 110, 230);
    }
}

TEST(threads_shorter_than_a_period_appear_in_proportion)
{
    const double work_ms = 6000 * (0.1 + 0.3);
    EACH_MODE (mode) {
        struct profile alone = PROFILE(mode, "@ threads short 3000");
        EXPECT_BETWEEN(profile_count(&alone, "brief_thread;briefer"), 150, 560);
        struct profile mixed = PROFILE(mode, "@ threads short 6000 mixed");
        EXPECT_BETWEEN(profile_count(&mixed, "briefer"), 260, 1200);
        EXPECT_BETWEEN(profile_count(&mixed, "brief"), 1200, 2700);
        // The profiled run's time includes the helper's.
        EXPECT_BETWEEN(mixed.total, work_ms, 1.1 * mixed.cpu_ms);
    }
}
