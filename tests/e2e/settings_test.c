// Whatever the kernel's settings, the profile is right and the summary is true.
#include "support/run.h"

#define PARANOID "/proc/sys/kernel/perf_event_paranoid"
#define MAX_RATE "/proc/sys/kernel/perf_event_max_sample_rate"

// Returns the value before.
static long set(const char *setting, long value)
{
    if (!test_is_in_guest())
        test_skip("changes kernel settings, so only `make test-vm` runs it");
    return strtol(SHELL("cat %s; echo %ld > %s", setting, value, setting), NULL, 10);
}

static struct profile expect_split(enum mode mode, const char *settings, double hz)
{
    struct profile profile = PROFILE(mode, "SELFPROF_VERBOSE=1 %s @ basics split", settings);
    double stacks = profile.total - profile_count(&profile, "[throttled]");
    EXPECT_BETWEEN(100 * profile_count(&profile, "_start;*;main;*;half") / stacks, 46, 54);
    EXPECT_BETWEEN(100 * profile_count(&profile, "second_thread;three_tenths") / stacks, 26, 34);
    EXPECT_BETWEEN(100 * profile_count(&profile, "second_thread;fifth") / stacks, 16, 24);
    EXPECT_BETWEEN(profile.total, 0.97 * 2 * hz, 1.05 * 2 * hz);
    EXPECT_CONTAINS(profile.err, TEXT("basics: %.0f samples for 2.", profile.total));
    return profile;
}

TEST(each_level_of_paranoia_gives_a_right_profile_and_names_its_engine)
{
    for (long level = -1; level <= 3; level++) {
        long before = set(PARANOID, level);
        for (enum mode mode = AS_ROOT; mode <= AS_USER; mode++) {
            bool has_perf = mode == AS_ROOT || level < 3;
            const char *label = TEXT("PARANOID=%ld", level);
            EXPECT_CONTAINS(expect_split(mode, label, 997).err,
                            has_perf ? "perf engine" : "timer engine at 2");

            struct profile dd =
                PROFILE(mode, "%s @ timeout 0.5 dd if=/dev/zero of=/dev/null bs=1M || true", label);
            EXPECT_BETWEEN(profile_percent(&dd, "^;dd;*;__libc_start_main;*" THEN_LIBC("read")), 70,
                           100);
            // The kernel's addresses may be hidden, but its frames are there.
            EXPECT_EQUAL(profile_count(&dd, "^;dd;*;vfs_read_[k]") > 0,
                         mode == AS_ROOT || level < 2);
        }
        set(PARANOID, before);
    }
}

TEST(a_lowered_limit_on_the_rate_is_marked_and_told)
{
    long before = set(MAX_RATE, 500);
    for (enum mode mode = AS_ROOT; mode <= AS_USER; mode++) {
        struct profile profile = expect_split(mode, "", 997);
        EXPECT_BETWEEN(profile_percent(&profile, "[throttled]"), 35, 70);
        EXPECT_CONTAINS(profile.err, "is [throttled]");
        EXPECT_CONTAINS(profile.err, "perf_event_max_sample_rate");
    }
    set(MAX_RATE, before);
}
