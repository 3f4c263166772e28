// Options, messages and files, as the user meets them.
#include "support/run.h"

#include <errno.h>
#include <linux/seccomp.h>

static size_t count_lines(const char *text)
{
    size_t lines = 0;
    for (; (text = strchr(text, '\n')); text++)
        lines++;
    return lines;
}

static void expect_one_line_and_no_harm(const char *command, const char *words)
{
    test_case("%s", command);
    struct outcome outcome = RUN(AS_USER, "%s", command);
    EXPECT_EQUAL(outcome.status, 0);
    EXPECT_TEXT(outcome.out, "done\n");
    EXPECT_CONTAINS(outcome.err, words);
    EXPECT_EQUAL(count_lines(outcome.err), 1);
}

TEST(a_bad_setting_gives_one_line_for_the_whole_run)
{
    static const char *const cases[][2] = {
        {"SELFPROF_FREQ=fast", "SELFPROF_FREQ=fast: it takes a rate"},
        {"SELFPROF_THREADS=2", "SELFPROF_THREADS=2: it takes 0 or 1"},
        {"SELFPROF_OUTPUT=%z", "a name takes %r"},
        {"SELFPROF_OUTPUT=%q{RANK}", "RANK, which is not set"},
        {"SELFPROF_OUTPUT=no/such/folder", "no/such/folder: No such file or directory"},
        {"SELFPROF_OUTPUT=/proc/version", "cannot write /proc/version"},
        {"SELFPROF_OUTPUT=.", "Is a directory"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_one_line_and_no_harm(TEXT("%s @ sh -c 'basics hot 1; /bin/true'", cases[i][0]),
                                    cases[i][1]);
        EXPECT_TEXT(list_files("*"), "");
    }
}

TEST(a_missing_engine_gives_one_line)
{
    SHELL("cp %s .", test_built("libselfprof.so"));
    expect_one_line_and_no_harm("LD_PRELOAD=./libselfprof.so basics hot 1",
                                "libselfprof-engine.so");
}

TEST(the_engine_is_found_through_a_symbolic_link_and_despite_ld_library_path)
{
    SHELL("ln -s %s link.so && echo junk > libz.so.1 && cp libz.so.1 libelf.so.1",
          test_built("libselfprof.so"));
    struct profile profile =
        PROFILE(AS_USER, "LD_LIBRARY_PATH=$PWD LD_PRELOAD=./link.so basics hot");
    EXPECT_BETWEEN(profile_count(&profile, "hot"), 40, 90);
}

TEST(a_misspelt_name_gets_a_suggestion)
{
    expect_one_line_and_no_harm("SELFPROF_FRQE=5 @ basics hot 1", "did you mean SELFPROF_FREQ?");
}

TEST(a_forced_engine_is_used_or_refused)
{
    EXPECT_CONTAINS(RUN(AS_USER, "SELFPROF_ENGINE=Timer SELFPROF_VERBOSE=1 @ basics hot").err,
                    "timer engine at");
    clear_folder();
    struct outcome outcome = RUN(WITHOUT_PERF, "SELFPROF_ENGINE=perf @ basics hot 1");
    EXPECT_CONTAINS(outcome.err, "SELFPROF_ENGINE=perf, but");
    EXPECT_TEXT(outcome.out, "done\n");
    EXPECT_TEXT(list_files("*"), "");
}

TEST(the_timer_takes_over_however_seccomp_refuses)
{
    static const unsigned verdicts[] = {SECCOMP_RET_ERRNO | EACCES, SECCOMP_RET_ERRNO | ENOSYS,
                                        SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_TRAP};
    for (size_t i = 0; i < COUNT_OF(verdicts); i++) {
        struct outcome outcome =
            launch((struct launch){"SELFPROF_OUTPUT=out SELFPROF_VERBOSE=1 @ basics hot",
                                   WITHOUT_PERF, .perf_verdict = (int)verdicts[i]});
        struct profile profile = profile_load("out");
        EXPECT_EQUAL(outcome.status, 0);
        EXPECT_CONTAINS(outcome.err, "timer engine");
        EXPECT_BETWEEN(profile_count(&profile, "hot"), 40, 90);
    }
}

TEST(the_rate_is_as_asked)
{
    EACH_MODE (mode) {
        struct profile slow = PROFILE(mode, "SELFPROF_FREQ=' 100 Hz' @ basics hot 400");
        EXPECT_BETWEEN(slow.total, 38, 44);
        struct profile fast = PROFILE(mode, "SELFPROF_FREQ=5k @ basics hot 400");
        EXPECT_BETWEEN(fast.total, 1940, 2150);
        EXPECT_EQUAL(strstr(fast.err, "perf_event_open fails") != NULL, !mode_has_perf(mode));
    }
}

TEST(threads_of_one_name_are_merged_unless_asked)
{
    struct profile merged = PROFILE(AS_USER, "@ basics named twin twin");
    EXPECT_BETWEEN(profile_count(&merged, "twin;*;hot"), 100, 160);
    PROFILE(AS_USER, "SELFPROF_THREADS=ON @ basics named twin twin");
    EXPECT_TEXT(SHELL("grep -o '^twin-[0-9]*;' selfprof.* | uniq | wc -l"), "2\n");
}

TEST(the_summary_goes_to_a_terminal_or_where_it_is_asked_for)
{
    const char *summary = RUN(AS_USER, "SELFPROF_OUTPUT=out SELFPROF_VERBOSE=1 @ basics hot").err;
    EXPECT_CONTAINS(summary, TEXT("selfprof: wrote %s/out\n", test_built("work")));
    EXPECT_CONTAINS(summary, "samples for 0.06 s of CPU time, 100.0% whole stacks");
    EXPECT_TEXT(RUN(AS_USER, "SELFPROF_FREQ=bad SELFPROF_VERBOSE=0 @ basics hot 1").err, "");
    require_command("script");
    EXPECT_CONTAINS(RUN(AS_USER, "script -qc ' @ basics hot 1' /dev/null").out, "selfprof: wrote");
}

TEST(no_message_goes_to_a_file_that_took_stderrs_number_or_raises_sigpipe)
{
    PROFILE(AS_USER, "SELFPROF_VERBOSE=1 @ confined reuse_stderr");
    EXPECT_TEXT(read_file("data"), "");
    EXPECT_TEXT(
        RUN(AS_USER,
            "exec 3>&1; { SELFPROF_VERBOSE=1 @ basics hot 200 2>&1 >&3; echo $? >&3; } | true")
            .out,
        "done\n0\n");
}

TEST(output_names_take_patterns_and_lists)
{
    const char *pid = RUN(AS_USER, "printf $$; RANK=7 SELFPROF_OUTPUT='a.%%e.%%q{RANK}.%%%%, "
                                   "b.%%r.%%p' exec @ basics hot > /dev/null")
                          .out;
    EXPECT_TEXT(list_files("*"), TEXT("a.basics.7.%% b.%s.%s", pid, pid));
    EXPECT_CONTAINS(read_file("a.basics.7.%"), ";hot");
    EXPECT_TEXT(read_file("a.basics.7.%"), read_file(list_files("b.*")));
}

TEST(a_profile_can_go_to_a_pipe)
{
    struct profile profile =
        profile_parse(RUN(AS_USER, "SELFPROF_OUTPUT=/dev/stdout @ signals full_stack | cat").out);
    EXPECT_BETWEEN(profile_count(&profile, "hot"), 40, 90);
}

TEST(a_default_name_that_is_taken_gets_a_number)
{
    const char *pid = RUN(AS_USER, "printf $$; echo 'old 1' > selfprof.$$.folded; exec @ sh -c "
                                   "'basics hot; :' > /dev/null")
                          .out;
    EXPECT_TEXT(read_file(TEXT("selfprof.%s.folded", pid)), "old 1\n");
    EXPECT_CONTAINS(read_file(TEXT("selfprof.%s.2.folded", pid)), ";hot");
}

TEST(a_given_name_is_replaced_and_keeps_its_mode_and_link)
{
    RUN(AS_USER,
        "echo 'old 1' > out; chmod 600 out; ln -s out link; SELFPROF_OUTPUT=link @ basics hot 300");
    EXPECT(!strstr(read_file("out"), "old 1") && strstr(read_file("out"), ";hot"));
    EXPECT_TEXT(SHELL("stat -c '%%n %%a' *"), "link 777\nout 600\n");
}

TEST(two_runs_at_once_never_share_a_file)
{
    struct outcome outcome = RUN(AS_USER, "export SELFPROF_OUTPUT=out.folded; mkfifo gate; "
                                          " @ sh -c 'basics hot; echo > gate; cat gate' & "
                                          "cat gate; @ forks plain; echo > gate");
    EXPECT_CONTAINS(outcome.err, "another run is writing");
    EXPECT(!strstr(read_file("out.folded"), "in_parent") &&
           strstr(read_file("out.folded"), ";hot"));
    EXPECT_CONTAINS(read_file("out.2.folded"), "in_parent");
}

TEST(a_failed_write_warns_once_and_keeps_the_earlier_profile)
{
    write_file("out", "earlier;profile 5\n");
    struct outcome outcome =
        RUN(AS_USER, "(ulimit -f 0; SELFPROF_OUTPUT=out @ sh -c "
                     "'basics hot 300; basics hot; basics hot'; echo $?) 2>&1 | cat");
    EXPECT_CONTAINS(outcome.out, "out: File too large");
    EXPECT_CONTAINS(outcome.out, "done\n0\n");
    EXPECT_EQUAL(count_lines(outcome.out), 5);
    EXPECT_TEXT(read_file("out"), "earlier;profile 5\n");
    EXPECT_TEXT(list_files("*"), "out");
}

TEST(a_setuid_program_is_left_alone)
{
    require_root();
    // The loader ignores such a preload by itself, so the program is linked to the library.
    compile(
        "plain",
        TEXT("cc -Wl,--no-as-needed,-rpath,%s %s", test_built(""), test_built("libselfprof.so")),
        "programs/basics.c");
    SHELL("cp plain privileged && chmod 4755 privileged");
    struct outcome outcome =
        RUN(AS_USER, "SELFPROF_OUTPUT=a ./plain hot && SELFPROF_OUTPUT=b ./privileged hot");
    EXPECT_TEXT(outcome.out, "done\ndone\n");
    EXPECT_TEXT(list_files("[ab]"), "a");
}
