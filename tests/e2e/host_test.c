// Awkward hosts behave as they do without us.
#include "base/cpu.h"
#include "support/run.h"

#include <sys/syscall.h>

TEST(signal_actions_masks_and_timers_are_the_hosts_own)
{
    static const char *const scenarios[] = {"actions", "sigwait", "signalfd", "sigprof"};
    for (size_t i = 0; i < COUNT_OF(scenarios); i++)
        expect_unharmed_and_seen(TEXT("@ signals %s", scenarios[i]), "hot", 60);
}

TEST(waits_are_not_interrupted_and_errno_is_kept)
{
    EACH_MODE (mode) {
        struct profile profile = expect_unharmed(mode, "@ signals no_eintr");
        EXPECT_TEXT(profile.out, "0 failures\n");
        EXPECT(profile_count(&profile, "burst") > 0);
    }
}

TEST(our_handlers_overflow_no_small_stack)
{
    expect_unharmed_and_seen("@ signals tiny_signal_stack", "hot", 60);
    expect_unharmed_and_seen("@ signals own_signal_stack", "hot", 60);
    expect_unharmed_and_seen("@ signals full_stack", "hot", 60);
}

TEST(the_profile_survives_chdir_closed_descriptors_and_a_low_limit)
{
    expect_unharmed_and_seen("@ confined close_all", "hot", 260);
    expect_unharmed_and_seen("ulimit -n 12; @ confined close_all", "hot", 260);
    expect_unharmed_and_seen("ulimit -n 12; @ threads crowd 20 40 1", "hot", 800);
}

TEST(no_thread_of_ours_keeps_dropped_privileges)
{
    require_root();
    static const char *const scenarios[] = {"setuid", "setuid threaded", "capset"};
    for (size_t i = 0; i < 2 * COUNT_OF(scenarios); i++) {
        struct profile profile =
            expect_unharmed(AS_ROOT, TEXT("SELFPROF_ENGINE=%s @ confined %s",
                                          i % 2 ? "timer" : "auto", scenarios[i / 2]));
        EXPECT_CONTAINS(profile.out, "Uid:\t65534\t65534\t65534");
        EXPECT_BETWEEN(profile_count(&profile, "hot"), 40, 100);
    }
}

TEST(children_of_a_jailed_or_dropped_process_reach_the_file)
{
    require_root();
    SHELL("chmod 755 .");
    struct profile jailed = expect_unharmed(AS_ROOT, "@ confined jail");
    struct profile dropped = expect_unharmed(AS_ROOT, "@ confined drop_then_spawn");
    struct profile setpriv = expect_unharmed(
        AS_ROOT, "@ setpriv --reuid 65534 --regid 65534 --clear-groups basics look_around");
    SHELL("chmod 777 .");
    EXPECT_BETWEEN(profile_count(&jailed, "main;*;hot"), 40, 100);
    EXPECT_BETWEEN(profile_count(&jailed, "main;*;in_child"), 40, 100);
    EXPECT_BETWEEN(profile_count(&dropped, "in_child"), 40, 100);
    EXPECT_BETWEEN(profile_count(&dropped, "basics;*;hot"), 90, 180);
    EXPECT_BETWEEN(profile_count(&setpriv, "basics;*;hot"), 40, 100);
    EXPECT(jailed.is_finished && dropped.is_finished && setpriv.is_finished);
}

TEST(namespaces_can_be_made_and_entered)
{
    expect_unharmed_and_seen("@ confined unshare", "hot", 60);
    if (RUN(AS_USER, "unshare -Urpf true").status != 0)
        test_skip("user namespaces are denied here");
    expect_unharmed_and_seen("@ unshare -U basics hot", "hot", 60);
    expect_unharmed_and_seen("@ unshare -Urpf basics hot", "hot", 60);
    expect_unharmed_and_seen("@ unshare -Urpf --mount-proc forks plain", "in_child", 60);
    expect_unharmed_and_seen(
        "rm -f gate; mkfifo gate; unshare -Urm sh -c 'echo > gate; cat gate' & cat gate; "
        " @ nsenter -t $! -U -m --preserve-credentials basics hot; echo > gate",
        "hot", 60);
}

TEST(mlockall_works_within_the_hosts_own_limit)
{
    expect_unharmed_and_seen("@ confined mlockall", "hot", 260);
    expect_unharmed_and_seen("ulimit -l 64; @ confined mlockall", "hot", 260);
}

TEST(a_seccomp_filter_never_kills_the_host_for_our_calls)
{
    expect_unharmed_and_seen(TEXT("@ confined seccomp %d", SYS_perf_event_open), "hot", 120);
    expect_unharmed_and_seen(TEXT("@ confined seccomp %d", SYS_reboot), "hot", 120);
    expect_unharmed_and_seen(TEXT("@ confined seccomp %d", CPU_SYS_EPOLL_WAIT), "hot", 60);
    if (RUN(AS_USER, "confined strict_seccomp").status == 0) {
        struct profile profile = expect_unharmed(AS_USER, "@ confined strict_seccomp");
        EXPECT_CONTAINS(profile.err, "seccomp filter would kill it");
    }
}

TEST(the_hosts_allocator_is_never_entered_behind_its_back)
{
    expect_unharmed_and_seen("@ own_malloc", "hot", 60);
}

TEST(jemalloc_hosts_run)
{
    compile("host", "cc -Wl,--no-as-needed -ljemalloc", "programs/forks.c");
    expect_unharmed_and_seen("@ ./host plain", "in_child", 60);
}

TEST(address_sanitizer_hosts_run)
{
    compile("host", "gcc -fsanitize=address", "programs/forks.c");
    expect_unharmed_and_seen("ASAN_OPTIONS=verify_asan_link_order=0 @ ./host plain", "hot", 60);
}

TEST(thread_sanitizer_hosts_run)
{
    compile("host", "gcc -fsanitize=thread", "programs/forks.c");
    if (RUN(AS_USER, "./host plain").status != 0)
        test_skip("ThreadSanitizer does not run on this kernel");
    expect_unharmed_and_seen("@ ./host plain", "hot", 60);
}

TEST(exceptions_backtraces_and_cancellation_work)
{
    expect_unharmed_and_seen("@ cxx throwing", "(anonymous namespace)::unwind_a_lot", 300);
    expect_unharmed_and_seen("@ threads cancel", "hot", 60);
    compile("plugin.so", "g++ -shared -fPIC", "fixtures/throwing_plugin.cc");
    expect_unharmed_and_seen("@ loader run ./plugin.so", "hot", 60);
    EXPECT_TEXT(RUN(AS_USER, "@ loader run ./plugin.so").out, "libgcc_s.so.1\n");
}
