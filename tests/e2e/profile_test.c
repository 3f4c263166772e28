// The profile of an ordinary program is true.
#include "support/run.h"

#include <selfprof.h>

TEST(a_known_split_over_two_threads_comes_out_right)
{
    EACH_MODE (mode) {
        struct profile profile = PROFILE(mode, "@ basics split");
        EXPECT_BETWEEN(profile_percent(&profile, "basics;_start;*;main;*;half"), 48, 52);
        EXPECT_BETWEEN(profile_percent(&profile, "start_thread;second_thread;three_tenths") +
                           profile_percent(&profile, "libc.so.6+*;second_thread;three_tenths"),
                       28, 32);
        EXPECT_BETWEEN(profile_percent(&profile, "second_thread;fifth"), 18, 22);
        EXPECT_BETWEEN(profile.total, 0.97 * 1994, 1.05 * 1994);
        EXPECT(profile.is_finished);
        EXPECT_TEXT(profile.err, "");
    }
}

TEST(stacks_of_real_programs_reach_the_first_frame)
{
    copy_fixture("work.py");
    copy_fixture("work.sql");
    SHELL("head -c %ld /usr/bin/python3 > input", test_scaled(3000000));
    static const char *const commands[][2] = {
        {"@ /usr/bin/python3 work.py", "_PyEval_EvalFrameDefault"},
        {"@ sqlite3 :memory: < work.sql", "sqlite3VdbeExec"},
        {"@ xz -T2 --block-size=1M < input > /dev/null", "liblzma.so*"},
    };
    EACH_MODE (mode) {
        for (size_t i = 0; i < COUNT_OF(commands); i++) {
            struct profile profile = PROFILE(mode, "%s", commands[i][0]);
            EXPECT_BETWEEN(profile_percent_whole(&profile), 99, 100);
            EXPECT_BETWEEN(profile_percent(&profile, commands[i][1]), 70, 100);
        }
    }
}

TEST(perf_agrees_on_the_hottest_function)
{
    require_command("perf");
    enum mode mode = require_perf();
    copy_fixture("work.sql");
    write_file("work.sh", "for i in 1 2 3 4; do sqlite3 :memory: < work.sql > /dev/null; done");
    struct profile profile =
        PROFILE(mode, "perf record -q -e task-clock:u -c 1000000 -o perf.data sh work.sh && "
                      "@ sh work.sh && perf report -q --sort sym | head -1");
    double theirs = strtod(profile.out, NULL);
    const char *name = strstr(profile.out, "] ");
    REQUIRE(name);
    double ours =
        profile_percent(&profile, TEXT("%.*s;$", (int)strcspn(name + 2, " \n"), name + 2));
    EXPECT_BETWEEN(theirs, 5, 100);
    EXPECT_BETWEEN(ours, theirs - 8, theirs + 8);
}

TEST(c11_threads_are_sampled)
{
    expect_unharmed_and_seen("@ basics c11", "c11_thread;hot", 60);
}

TEST(the_host_sees_no_descriptor_child_or_second_thread_in_its_libc)
{
    expect_unharmed_and_seen("@ basics look_around", "hot", 60);
}

TEST(only_hooks_and_the_api_are_exported)
{
    const char *strangers =
        SHELL("names() { nm -D --defined-only $1 | sed 's/.* //; s/@.*//' | sort -u; }; "
              "names %s > ours; names $(ldd /bin/sh | awk '/libc.so/ {print $3}') > libc; "
              "comm -23 ours libc | grep -v '^selfprof_'; readelf -d %s | grep -o 'library: .*'",
              test_built("libselfprof.so"), test_built("libselfprof.so"));
    EXPECT_THAT(strncmp(strangers, "library: [libc.so.6]\n", 21) == 0 &&
                    !strstr(strangers + 21, "[lib"),
                "%s", strangers);
}

TEST(the_header_works_with_and_without_the_library)
{
    EXPECT_TEXT(RUN(AS_USER, "basics version").out, "none\n");
    EXPECT_TEXT(RUN(AS_USER, "@ basics version").out, SELFPROF_VERSION "\n");
}

TEST(the_helper_sleeps_while_the_host_idles)
{
    EACH_MODE (mode)
        EXPECT_TEXT(PROFILE(mode, "@ basics idle").out, "0\n");
}

TEST(the_hosts_signals_do_not_wake_the_helper)
{
    EACH_MODE (mode) {
        struct profile profile = PROFILE(mode, "@ basics signalled");
        EXPECT_BETWEEN(strtod(profile.out, NULL), 0, mode_has_perf(mode) ? 2500 : 100);
        EXPECT_BETWEEN(profile_count(&profile, "hot"), 800, 1300);
    }
}

TEST(hostile_thread_names_stay_one_frame)
{
    EACH_MODE (mode) {
        struct profile profile = PROFILE(
            mode,
            "@ basics named 'a;b' 'line\nfeed' 'worker 12' '\033[31m<&>' 'half\303' 'gr\303\274n'");
        static const char *const names[] = {"a,b",      "line?feed", "worker_12",
                                            "?[31m<&>", "half?",     "gr\303\274n"};
        for (size_t i = 0; i < COUNT_OF(names); i++)
            EXPECT_BETWEEN(profile_count(&profile, TEXT("%s;*;hot", names[i])), 40, 90);
    }
    SHELL("perl /usr/share/perl5/Devel/NYTProf/flamegraph.pl selfprof.*.folded > graph.svg 2> "
          "errors && "
          "/usr/bin/python3 -c 'import xml.dom.minidom as m; m.parse(\"graph.svg\")'");
    EXPECT_TEXT(read_file("errors"), "");
    EXPECT_CONTAINS(read_file("graph.svg"), "<title>worker_12 (");
}

TEST(samples_that_the_kernel_drops_are_counted_as_lost)
{
    // Both threads share one CPU, and the host's real-time policy starves the helper.
    require_root();
    require_perf();
    if (RUN(AS_ROOT, "chrt -f 1 true").status != 0)
        test_skip("real-time scheduling is denied here");
    struct profile profile = PROFILE(AS_ROOT, "chrt -f 1 taskset -c 0 @ basics hot 300");
    EXPECT_BETWEEN(profile_count(&profile, "basics;[lost]"), 150, 320);
    EXPECT_BETWEEN(profile.total, 290, 330);
    EXPECT_CONTAINS(profile.err, "is [lost]");
}
