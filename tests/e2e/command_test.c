// selfprof run, top, diff and doctor.
#include "support/run.h"

#include <signal.h>
#include <sys/wait.h>

TEST(run_writes_a_page_and_stacks_and_prints_the_hottest)
{
    EACH_MODE (mode) {
        clear_folder();
        struct outcome outcome = RUN(mode, "selfprof run -F 500 --threads -- basics hot 200");
        EXPECT_EQUAL(outcome.status, 0);
        EXPECT_CONTAINS(outcome.err, "total  function\n");
        struct profile stacks = profile_load(list_files("selfprof.*.folded"));
        EXPECT_BETWEEN(profile_count(&stacks, "^;basics-*;hot"), 70, 130);
        EXPECT_TEXT(SHELL("selfprof report *.html"), read_file(list_files("selfprof.*.folded")));
    }
}

TEST(run_passes_on_the_status_the_signals_and_an_earlier_preload)
{
    EXPECT_EQUAL(WEXITSTATUS(RUN(AS_USER, "selfprof run sh -c 'exit 7'").status), 7);
    EXPECT_EQUAL(WTERMSIG(RUN(AS_USER, "exec selfprof run sh -c 'kill -USR1 $$'").status), SIGUSR1);
    EXPECT_EQUAL(WEXITSTATUS(RUN(AS_USER, "selfprof run no-such-program").status), 127);
    write_file("wait.sh", "trap 'echo told; exit' TERM; : >ready; while :; do sleep 0.01; done");
    EXPECT_TEXT(RUN(AS_USER, "selfprof run sh wait.sh & until [ -e ready ]; do sleep 0.01; done; "
                             "kill $!; wait")
                    .out,
                "told\n");
    EXPECT_CONTAINS(RUN(AS_USER, "LD_PRELOAD=libm.so.6 selfprof run printenv LD_PRELOAD").out,
                    "libm.so.6:/");
}

TEST(run_refuses_what_cannot_be_profiled_before_it_starts)
{
    write_file("empty.c", "void _start(void) {}");
    static const char *const cases[][2] = {
        {"cc -static", "statically linked"},
        {"clang --target=i386-linux-gnu -fuse-ld=lld -static", "32-bit"},
        {"cc -pie -Wl,-dynamic-linker,/lib/ld-musl-x86_64.so.1", "musl"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SHELL("%s -nostdlib empty.c -o program", cases[i][0]);
        struct outcome outcome = RUN(AS_USER, "selfprof run ./program");
        EXPECT_EQUAL(WEXITSTATUS(outcome.status), 125);
        EXPECT_CONTAINS(outcome.err, cases[i][1]);
    }
    EXPECT_CONTAINS(RUN(AS_USER, "selfprof run -F fast true").err, "SELFPROF_FREQ");
    EXPECT_TEXT(list_files("selfprof.*"), "");
    require_root();
    SHELL("cp /bin/true program; chown 0 program; chmod u+s program");
    EXPECT_CONTAINS(RUN(AS_USER, "selfprof run ./program").err, "setuid");
}

TEST(top_counts_a_recursive_function_once_and_shows_its_neighbours)
{
    write_file("in", "app;main;walk;walk;leaf 60\napp;main;walk 30\napp;main;other;leaf 10\n");
    const char *table = SHELL("selfprof top in | tr -s ' '");
    EXPECT_CONTAINS(table, "function\n 70.00 70 70.00 70 leaf\n 30.00 30 90.00 90 walk\n");
    const char *around = SHELL("selfprof top in -f leaf | tr -s ' '");
    EXPECT_CONTAINS(around, " 60 walk\n");
    EXPECT_CONTAINS(around, " 10 other\n");
    EXPECT_EQUAL(WEXITSTATUS(RUN(AS_USER, "selfprof top in -f absent").status), 1);
}

TEST(diff_scales_tells_noise_from_change_and_fails_past_a_threshold)
{
    write_file("before", "app;a 5000\napp;b 5000\n");
    write_file("longer", "app;a 10050\napp;b 9950\n");
    write_file("slower", "app;a 4000\napp;b 4000\napp;new 2000\n");
    EXPECT_CONTAINS(SHELL("selfprof diff before longer -T 0.1 | tr -s ' '"), " +0.25 a\n");
    struct outcome outcome = RUN(AS_USER, "selfprof diff before slower -T 5");
    EXPECT_EQUAL(WEXITSTATUS(outcome.status), 3);
    EXPECT_CONTAINS(outcome.out, "+20.00 * new\n");
    EXPECT_CONTAINS(outcome.err, "new grew from 0.00% to 20.00%");
    SHELL("selfprof diff before slower -T 25; selfprof diff before longer -o columns");
    EXPECT_TEXT(read_file("columns"), "app;a 10000 10050\napp;b 10000 9950\n");
}

TEST(doctor_names_the_engine_and_a_remedy_and_fails_only_without_any)
{
    EACH_MODE (mode) {
        struct outcome outcome = RUN(mode, "selfprof doctor");
        EXPECT_EQUAL(outcome.status, 0);
        EXPECT_CONTAINS(outcome.out, mode_has_perf(mode) ? "engine         perf" : "to improve:");
    }
    EXPECT_EQUAL(
        WEXITSTATUS(RUN(AS_USER, "cp %s .; ./selfprof doctor", test_built("selfprof")).status), 1);
}
