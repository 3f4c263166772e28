// However a program ends, it ends as it would have, and its profile is kept.
#include "support/run.h"

#include <signal.h>

static void expect_endings(const char *const *scenarios)
{
    for (; *scenarios; scenarios++)
        expect_unharmed_and_seen(
            TEXT("ulimit -c 100000 2> /dev/null; exec @ endings %s", *scenarios), "hot", 60);
}

#define ENDINGS(...) expect_endings((const char *const[]){__VA_ARGS__, NULL})

TEST(every_way_to_exit_keeps_the_profile)
{
    ENDINGS("returning", "exit", "exit_in_thread", "_exit", "_Exit", "quick_exit", "exit_group",
            "pthread_exit", "last_thread_exit", "atexit", "daemon");
}

TEST(fatal_signals_keep_the_profile)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGPROF, SIGSEGV, 40};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        ENDINGS(TEXT("signal %d", signals[i]));
    ENDINGS("pipe", "suspend", "reraise", "back_to_default");
}

TEST(crashes_keep_the_profile_and_the_core_dump)
{
    ENDINGS("abort", "assert", "broken_heap", "segv", "overflow", "overflow_in_thread",
            "abort_on_small_stack", "one_shot_handler", "abort_with_handler");
}

TEST(every_exec_keeps_both_images)
{
    static const char *const scenarios[] = {"execl",    "execlp",       "execle",    "execv",
                                            "execve",   "execvp",       "execvpe",   "fexecve",
                                            "execveat", "exec_syscall", "exec_fails"};
    EACH_MODE (mode) {
        for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
            struct profile profile = expect_unharmed(mode, TEXT("@ endings %s", scenarios[i]));
            EXPECT_BETWEEN(profile_count(&profile, "hot"), 40, 100);
            EXPECT_BETWEEN(profile_count(&profile, "after"), 16, 60);
            EXPECT(profile.is_finished);
        }
    }
    ENDINGS("exec_emptied");
}

TEST(an_ending_that_no_hook_sees_loses_at_most_a_fifth_of_a_second)
{
    EACH_MODE (mode) {
        struct profile killed = expect_unharmed(mode, "exec @ endings unhookable kill 700 0 0");
        EXPECT_BETWEEN(profile_count(&killed, "hot"), 490, 800);
        // A short burst between two sleeps must not wait for more samples to follow it.
        struct profile idle = expect_unharmed(mode, "exec @ endings unhookable exit 20 600 12");
        EXPECT_BETWEEN(profile_count(&idle, "hot"), 12, 40);
        EXPECT_BETWEEN(profile_count(&idle, "after"), 6, 30);
    }
}

TEST(the_wait_at_exit_is_bounded_when_the_file_is_locked)
{
    write_file("hold.py", "import fcntl, os, sys\n"
                          "file = open('out', 'r+')\n"
                          "fcntl.lockf(file, fcntl.LOCK_EX, 1)\n"
                          "print(flush=True)\n"
                          "open('gate').read()\n");
    struct outcome outcome =
        RUN(AS_USER, "mkfifo gate; SELFPROF_OUTPUT=out @ bash -c "
                     "'read < <(LD_PRELOAD= exec /usr/bin/python3 hold.py); exit 3'; "
                     "echo $?; echo > gate");
    EXPECT_TEXT(outcome.out, "3\n");
    EXPECT_CONTAINS(outcome.err, "gave up waiting");
}
