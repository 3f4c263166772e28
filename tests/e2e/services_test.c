// What a long-running program needs: waits, intervals, the API and labels.
#include "support/run.h"

TEST(wall_time_shows_computing_and_each_kind_of_wait)
{
    static const char *const phases[] = {"computing", "in_usleep;usleep;*;[blocked]",
                                         "in_poll" THEN_LIBC("poll") ";*[blocked]",
                                         "in_read" THEN_LIBC("read") ";*[blocked]"};
    compile("framed", "cc -fno-omit-frame-pointer", "programs/waits.c");
    EACH_MODE (mode) {
        for (int framed = 0; framed < 2; framed++) {
            struct profile profile =
                PROFILE(mode, "SELFPROF_EVENT=wall @ %s quarters", framed ? "./framed" : "waits");
            EXPECT_TEXT(profile.out, "0 interruptions\n");
            for (size_t i = 0; i < COUNT_OF(phases); i++)
                EXPECT_BETWEEN(profile_percent(
                                   &profile, TEXT("_start;*;main;scenario_quarters;%s", phases[i])),
                               21, 29);
            EXPECT_BETWEEN(profile.total, 1150, 1500);
        }
    }
}

TEST(off_cpu_time_leaves_out_computing_and_shows_who_waits_for_locks)
{
    EACH_MODE (mode) {
        struct profile quarters = PROFILE(mode, "SELFPROF_EVENT=offcpu @ waits quarters");
        EXPECT_BETWEEN(profile_count(&quarters, "[blocked]"), 850, 1050);
        EXPECT_EQUAL(profile_count(&quarters, "computing;$"), 0);

        struct profile locks = PROFILE(mode, "SELFPROF_EVENT=offcpu @ waits locks 1 300");
        EXPECT_BETWEEN(profile_count(&locks, "wants_mutex;*pthread_mutex_lock*;[blocked]"), 270,
                       360);
        EXPECT_BETWEEN(profile_count(&locks, "wants_change;*pthread_cond_wait*;[blocked]"), 270,
                       360);
    }
}

TEST(waiting_for_a_cpu_is_told_apart_from_blocking)
{
    if (access("/proc/self/schedstat", R_OK) < 0)
        test_skip("this kernel does not count the wait for a CPU");
    EACH_MODE (mode) {
        struct profile profile = PROFILE(mode, "SELFPROF_EVENT=offcpu taskset -c 0 @ waits rivals");
        EXPECT_BETWEEN(profile_count(&profile, "rival;hot;*[waiting for CPU]"), 480, 3000);
        EXPECT_BETWEEN(profile_count(&profile, "rival;*[blocked]"), 0, 30);
    }
}

TEST(a_thousand_sleepers_each_show_their_whole_wait)
{
    struct profile profile = PROFILE(AS_USER, "SELFPROF_EVENT=wall @ waits locks 1000 1000");
    EXPECT_BETWEEN(profile_count(&profile, "wants_change;*;[blocked]"), 0.95e6, 2e6);
}

// Which of the three phases a file has: "1-3" for the first and the third.
static const char *phases_in(const char *path)
{
    static const char *const names[] = {"first", "second", "third"};
    struct profile profile = profile_load(path);
    char *found = TEXT("---");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        double count = profile_count(&profile, names[i]);
        found[i] = (char)(count == 0 ? '-' : count >= 40 && count <= 100 ? '1' + i : '?');
    }
    EXPECT(profile.is_finished);
    return found;
}

TEST(delay_and_duration_cut_out_the_middle)
{
    EACH_MODE (mode) {
        clear_folder();
        struct outcome outcome = RUN(
            mode, "SELFPROF_OUTPUT=out SELFPROF_DELAY=400ms SELFPROF_DURATION=0.4 @ api phases");
        EXPECT_EQUAL(outcome.status, 0);
        EXPECT_TEXT(phases_in("out"), "-2-");
    }
}

TEST(each_interval_is_a_finished_file)
{
    EACH_MODE (mode) {
        clear_folder();
        RUN(mode, "SELFPROF_OUTPUT=out.folded SELFPROF_INTERVAL=400ms @ sh -c 'api phases; :'");
        EXPECT_TEXT(phases_in("out.1.folded"), "1--");
        EXPECT_TEXT(phases_in("out.2.folded"), "-2-");
        EXPECT_TEXT(phases_in("out.3.folded"), "--3");
    }
}

TEST(no_sample_is_lost_or_repeated_at_the_seams)
{
    EACH_MODE (mode) {
        clear_folder();
        const char *summary =
            RUN(mode, "SELFPROF_INTERVAL=0.1s SELFPROF_VERBOSE=1 @ basics hot 1000").err;
        struct profile merged = profile_parse(SHELL("selfprof report selfprof.*T*Z.*.folded"));
        EXPECT_CONTAINS(summary, TEXT(" %.0f samples ", merged.total));
        EXPECT_BETWEEN(merged.total, 985, 1060);
        EXPECT(strtol(SHELL("ls | wc -l"), NULL, 10) >= 10);
    }
}

TEST(a_worker_without_rights_gets_each_intervals_file_from_its_master)
{
    require_root();
    struct outcome outcome = RUN(
        AS_ROOT,
        "mkdir -m 700 private; SELFPROF_OUTPUT=private/%%n SELFPROF_INTERVAL=400ms @ api worker");
    EXPECT_TEXT(outcome.err, "");
    EXPECT_TEXT(phases_in("private/1"), "1--");
    EXPECT_TEXT(phases_in("private/2"), "-2-");
    EXPECT_TEXT(phases_in("private/3"), "--3");
}

TEST(the_chosen_signal_writes_the_profile_so_far)
{
    for (int own = 0; own < 2; own++) {
        struct outcome outcome =
            RUN(AS_USER, "SELFPROF_OUTPUT=out SELFPROF_SIGNAL=sigusr2 @ api signalled %s",
                own ? "own" : "");
        struct profile snapshot = profile_load("snapshot");
        EXPECT_EQUAL(outcome.status, 0);
        EXPECT_TEXT(outcome.out, own ? "own handler\n" : "");
        EXPECT_BETWEEN(profile_count(&snapshot, "first"), 580, 660);
    }
}

TEST(a_program_starts_stops_and_dumps_its_profile)
{
    EACH_MODE (mode) {
        clear_folder();
        struct outcome outcome = RUN(mode, "SELFPROF_OUTPUT=out SELFPROF_DELAY=manual @ api steer");
        struct profile dump = profile_load("dump");
        EXPECT_TEXT(outcome.out, "start 0\nstop 0\ndump 0 -2\nrunning 0\n");
        EXPECT_EQUAL(strtod(outcome.err, NULL), dump.total);
        EXPECT_TEXT(phases_in("dump"), "-2-");
        EXPECT_TEXT(phases_in("out"), "-23");
        EXPECT(!strstr(read_file("out"), ";hot"));
    }
}

TEST(the_api_does_nothing_without_the_library_and_works_linked)
{
    EXPECT_TEXT(RUN(AS_USER, "api steer && api labelled_wait").out,
                "start -38\nstop -38\ndump -38 -38\nrunning 0\n");
    write_file("strict.c",
               "#include <selfprof.h>\nint main(void) { return selfprof_start() != -ENOSYS; }\n");
    SHELL("for cc in 'gcc -std=c89 -no-pie' 'g++ -xc++' 'clang -std=c11 -static'; do "
          "$cc -Wall -Wextra -Werror -pedantic -I%s strict.c -o strict && ./strict || exit; done",
          test_source("include"));

    SHELL("cc -O2 -D_GNU_SOURCE -I%s -I%s %s -o linked -L%s -lselfprof -Wl,-rpath,%s",
          test_source("include"), test_source("src"), test_source("tests/programs/api.c"),
          test_built(""), test_built(""));
    RUN(AS_USER, "./linked labelled_wait");
    EXPECT_TEXT(list_files("selfprof.*"), "");
    EXPECT_CONTAINS(RUN(AS_USER, "./linked steer").out, "start 0\nstop 0\ndump 0");
    EXPECT_TEXT(phases_in(list_files("selfprof.*")), "-23");
}

TEST(a_reset_discards_only_this_processs_samples)
{
    EXPECT_TEXT(RUN(AS_USER, "SELFPROF_OUTPUT=out @ api reset").out, "0\n");
    EXPECT_TEXT(phases_in("dump"), "-2-");
    EXPECT_TEXT(phases_in("out"), "12-");
}

TEST(a_sample_has_the_label_of_its_own_moment)
{
    EACH_MODE (mode) {
        for (int deep = 0; deep < 2; deep++) {
            struct profile profile = PROFILE(mode, "@ api labels %s", deep ? "deep" : "");
            double reads =
                profile_count(&profile, "^;api;service=store;route=/read,all;*;serve_read");
            double writes =
                profile_count(&profile, "^;api;service=store;route=/write;*;serve_write");
            EXPECT_BETWEEN(reads, 480, 700);
            EXPECT_BETWEEN(writes, 110, 300);
            EXPECT_EQUAL(reads + writes + profile_count(&profile, "[unknown label];*serve_*"),
                         profile_count(&profile, "serve_read") +
                             profile_count(&profile, "serve_write"));
            EXPECT_BETWEEN(profile_count(&profile, "^;api;_start;*;hot"), 40, 90);
        }
        struct profile waiting = PROFILE(mode, "SELFPROF_EVENT=wall @ api labelled_wait");
        EXPECT_BETWEEN(profile_count(&waiting, "^;api;query=slow;_start;*;usleep"), 180, 260);
    }
}

TEST(labels_past_the_limit_are_marked_and_still_pop_in_step)
{
    struct profile profile = PROFILE(AS_USER, "@ api label_limits");
    EXPECT_BETWEEN(profile_count(&profile, "^;api;[too many labels];*;first"), 40, 90);
    EXPECT_BETWEEN(profile_count(&profile, "^;api;id=7;_start;*;second"), 40, 90);
}

TEST(a_label_change_makes_no_system_call)
{
    enum mode mode = require_perf();
    // Strict mode kills the thread at its exit_group, and a time limit ends the rest.
    const char *verdict = RUN(mode, "timeout -s KILL 1 @ api labels_without_calls").out;
    if (strstr(verdict, "no strict mode"))
        test_skip("a seccomp filter is in place already");
    EXPECT_TEXT(verdict, "alive\n");
}
