// Other languages and their runtimes. Each test is skipped where its compiler is missing.
#include "support/run.h"

// Toolchains are often in their user's home, and not on the PATH that the tests give programs.
static void build_with(const char *tool, const char *arguments)
{
    if (system(TEXT("command -v %s > /dev/null", tool)) != 0)
        test_skip(TEXT("%s is not installed", tool));
    REQUIRE(system(TEXT("%s %s", tool, arguments)) == 0);
}

TEST(node_is_rooted_through_its_jit_code_and_named)
{
    require_command("node");
    copy_fixture("work.js");
    EACH_MODE (mode) {
        struct profile profile = expect_unharmed(
            mode,
            "@ node --perf-basic-prof work.js & wait $!; s=$?; rm -f /tmp/perf-$!.map; exit $s");
        EXPECT_BETWEEN(profile_percent_whole(&profile), 97, 100);
        EXPECT_BETWEEN(profile_percent(&profile, "node::Start;*fibonacci*_[j]"), 20, 100);
    }
}

TEST(java_runs_and_is_named_from_the_map_that_it_writes_at_exit)
{
    require_command("java");
    copy_fixture("Work.java");
    build_with("javac", "Work.java");
    EACH_MODE (mode) {
        struct profile profile = expect_unharmed(
            mode, "@ java -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
                  "-XX:+DumpPerfMapAtExit "
                  "-XX:-UsePerfData Work & wait $!; s=$?; rm -f /tmp/perf-$!.map; exit $s");
        EXPECT_BETWEEN(profile_percent(&profile, "JavaMain;*Work.fibonacci*_[j]"), 50, 100);
    }
}

TEST(rust_is_whole_and_demangled)
{
    copy_fixture("work.rs");
    static const char *const flags[] = {"", "-C symbol-mangling-version=v0"};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        build_with("rustc", TEXT("-O %s work.rs", flags[i]));
        EACH_MODE (mode) {
            struct profile profile = expect_unharmed(mode, "@ ./work");
            EXPECT_BETWEEN(profile_percent(&profile, i ? "work::numbers::churn::<2>"
                                                       : "work::numbers::churn*"),
                           85, 100);
            EXPECT_BETWEEN(profile_percent_whole(&profile), 97, 100);
        }
    }
}

TEST(go_with_cgo_is_sampled_on_both_sides)
{
    copy_fixture("work.go");
    build_with("go", "build work.go");
    EACH_MODE (mode) {
        struct profile profile = expect_unharmed(mode, "@ ./work");
        EXPECT_BETWEEN(
            profile_percent(&profile, "^;work;runtime.goexit*;runtime.main;main.main;main.inGo"),
            20, 90);
        EXPECT_BETWEEN(profile_percent(&profile, "runtime.asmcgocall*;in_c"), 10, 80);
    }
}
