// Stacks are whole, and all of the time is there.
#include "base/cpu.h"
#include "support/run.h"

static void expect_stack(const char *command, const char *frames, double least_percent)
{
    EACH_MODE (mode) {
        struct profile profile = PROFILE(mode, "%s", command);
        EXPECT_BETWEEN(profile_percent(&profile, frames), least_percent, 100);
    }
}

TEST(a_deep_stack_keeps_its_true_caller)
{
    EACH_MODE (mode) {
        struct profile profile = PROFILE(mode, "@ stacks two_callers");
        EXPECT_BETWEEN(profile_percent_whole(&profile), 97, 100);
        double longer = profile_count(&profile, "main;*;long_caller;descend");
        double shorter = profile_count(&profile, "main;*;short_caller;descend");
        EXPECT_BETWEEN(100 * longer / (longer + shorter), 71, 79);
        EXPECT_BETWEEN(100 * (longer + shorter) / profile_count(&profile, "descend"), 97, 100);
    }
}

TEST(stacks_are_whole_up_to_the_depth_limit_and_marked_beyond)
{
    expect_stack("@ stacks depth 16000", "^;stacks;_start;*;hot", 85);
    expect_stack("@ stacks depth 17000", "^;stacks;[truncated];descend;*;hot", 90);
}

TEST(an_untouched_local_hides_no_caller)
{
    expect_stack("@ stacks untouched 200000", "untouched_thread;untouched;hot", 97);
    expect_stack("@ stacks untouched 20000", "untouched_thread;untouched;hot", 97);
}

TEST(unusual_frames_are_stepped_through)
{
    expect_stack("@ stacks signal_frame", "_start;*;scenario_signal_frame;*;handler;hot", 95);
    expect_stack("@ stacks realigned", "_start;*;scenario_realigned;realigned;hot", 95);
    expect_stack("@ stacks via_register", "_start;*;scenario_via_register;via_register;hot", 95);
}

TEST(prologues_epilogues_plt_stubs_and_the_vdso_are_whole)
{
    compile("framed", "cc -fno-omit-frame-pointer", "programs/stacks.c");
    EACH_MODE (mode) {
        for (int framed = 0; framed < 2; framed++) {
            struct profile profile = PROFILE(mode, "@ %s edges", framed ? "./framed" : "stacks");
            EXPECT_EQUAL(profile_count(&profile, "[truncated]"), 0);
            EXPECT_BETWEEN(profile_percent(&profile, "main;*scenario_edges"), 95, 100);
            EXPECT(profile_count(&profile, "tiny;*@plt") > 0);
            EXPECT(profile_count(&profile, "clock_gettime;*clock_gettime") > 0);
        }
    }
}

TEST(code_with_guarded_returns_and_jumps_unwinds)
{
    compile("host",
            CPU_HAS_LINK_REGISTER ? "cc -mbranch-protection=pac-ret+leaf+bti"
                                  : "cc -fcf-protection",
            "programs/stacks.c");
    expect_stack("@ ./host edges", "_start;*;main;scenario_edges", 95);
    expect_stack("@ ./host signal_frame", "_start;*;scenario_signal_frame;*;handler;hot", 95);
}

TEST(code_with_only_a_debug_frame_unwinds)
{
    static const char *const compilers[] = {"gcc", "gcc -gz", "clang"};
    for (size_t i = 0; i < COUNT_OF(compilers); i++) {
        compile("host",
                TEXT("%s -g -fno-asynchronous-unwind-tables -fno-unwind-tables", compilers[i]),
                "programs/basics.c");
        expect_stack("@ ./host hot 200", "_start;*;main;*scenario_hot;hot", 95);
    }
}

TEST(coroutine_stacks_are_whole_and_may_be_unmapped)
{
    EACH_MODE (mode) {
        struct profile profile = expect_unharmed(mode, "@ stacks coroutines");
        EXPECT_BETWEEN(profile_count(&profile, "coroutine;hot"), 160, 280);
        EXPECT_BETWEEN(profile_percent_whole(&profile), 97, 100);
    }
}

TEST(a_wild_frame_pointer_gives_a_marked_stack)
{
    expect_stack("@ stacks lawless", "^;stacks;[truncated];lawless", 90);
}

TEST(a_template_heavy_compile_is_rooted)
{
    SHELL("cp %s .", test_source("tests/fixtures/templates.cc"));
    for (enum mode mode = AS_USER; mode < MODES; mode++) {
        struct profile profile = PROFILE(mode, "@ g++ -O2 -S %s templates.cc -o /dev/null",
                                         test_is_in_guest() ? "-DBRIEF" : "");
        EXPECT_BETWEEN(profile_percent_whole(&profile), 99, 100);
        EXPECT_BETWEEN(profile_percent(&profile, "cc1plus;*;toplev::main"), 90, 100);
    }
}

static double percent_reading_or_writing(const struct profile *profile)
{
    // On Arm, glibc 2.41 jumps from both to three levels of helpers, which it may leave unnamed.
    double in_helpers = MAX(profile_percent(profile, "__syscall_cancel"),
                            profile_percent(profile, "libc.so.6+*;libc.so.6+*;libc.so.6+*"));
    return MAX(in_helpers, profile_percent(profile, "read") + profile_percent(profile, "write"));
}

TEST(time_in_the_kernel_is_charged_to_its_user_stack)
{
    EACH_MODE (mode) {
        struct profile profile =
            PROFILE(mode, "@ dd if=/dev/zero of=/dev/null bs=256k count=%ld", test_scaled(150000));
        EXPECT_BETWEEN(percent_reading_or_writing(&profile), 85, 100);

        struct profile faults = PROFILE(mode, "@ stacks phases 400");
        EXPECT_BETWEEN(profile_count(&faults, "touch_pages"), 340, 470);
        EXPECT_BETWEEN(profile_count(&faults, "hot"), 370, 470);
        EXPECT_BETWEEN(faults.total, 0.97 * 800, 1.05 * 820);
    }
}

TEST(a_thread_that_stays_in_user_code_gets_no_timer)
{
    enum mode mode = require_perf();
    EXPECT_CONTAINS(PROFILE(mode, "SELFPROF_VERBOSE=1 @ basics hot 500").err,
                    "perf engine at 997 Hz");
}

TEST(a_thread_goes_back_to_the_full_rate_when_it_leaves_the_kernel)
{
    if (!mode_has_perf(AS_USER) || read_file("/proc/sys/kernel/perf_event_paranoid")[0] != '2')
        test_skip("needs a user who may sample only user code");
    struct profile profile = PROFILE(AS_USER, "SELFPROF_VERBOSE=1 @ stacks phases 4000");
    const char *rate = strstr(profile.err, "some threads at ");
    REQUIRE(rate);
    EXPECT_BETWEEN(strtod(rate + strlen("some threads at "), NULL), 500, 950);
    EXPECT_BETWEEN(profile.total, 0.97 * 4400, 1.05 * 4400);
}

TEST(kernel_frames_are_named_where_that_is_allowed)
{
    require_root();
    if (!mode_has_perf(AS_ROOT) || strtoull(SHELL("tail -1 /proc/kallsyms"), NULL, 16) == 0)
        test_skip("the kernel's addresses are hidden here");
    struct profile profile =
        PROFILE(AS_ROOT, "@ dd if=/dev/zero of=/dev/null bs=1M count=%ld", test_scaled(20000));
    EXPECT_BETWEEN(profile_percent(
                       &profile, "__libc_start_main;*" THEN_LIBC("read") ";*;vfs_read_[k];*_[k];$"),
                   80, 100);
}
