// perf.data files pass both ways between selfprof and perf.
#include "base/cpu.h"
#include "support/run.h"

#include <sys/stat.h>

static const char *shared_folder(void)
{
    const char *folder = test_source("../shared/perf-data");
    if (access(folder, R_OK) < 0)
        test_skip("../shared/perf-data is absent");
    return folder;
}

static double size_of(const char *path)
{
    struct stat status = {0};
    stat(path, &status);
    return (double)status.st_size;
}

static enum mode require_perf_tool(void)
{
    require_command("perf");
    return require_perf();
}

static struct profile report(const char *arguments)
{
    struct outcome outcome = RUN(first_mode(), "selfprof report %s", arguments);
    EXPECT_THAT(outcome.status == 0, "%s", outcome.err);
    struct profile profile = profile_parse(outcome.out);
    profile.err = outcome.err;
    return profile;
}

TEST(our_perf_data_folds_to_the_same_profile)
{
    EACH_MODE (mode) {
        clear_folder();
        RUN(mode,
            "SELFPROF_OUTPUT=out.folded,out.data @ sh -c 'forks plain; stacks lawless; cxx names'");
        struct profile direct = profile_load("out.folded");
        struct profile replayed = report("out.data");
        static const char *const frames[] = {
            "^;forks;_start;*;in_parent", "^;forks;_start;*;in_child", "hot_thread*hot",
            "^;stacks;[truncated];lawless", "(anonymous namespace)::hidden"};
        EXPECT_EQUAL(replayed.total, direct.total);
        for (size_t i = 0; i < COUNT_OF(frames); i++) {
            test_case("%s: %s", mode_name(mode), frames[i]);
            EXPECT(profile_count(&direct, frames[i]) > 20);
            EXPECT_EQUAL(profile_count(&replayed, frames[i]), profile_count(&direct, frames[i]));
        }
    }
}

TEST(perf_shows_our_stacks_from_a_far_smaller_file)
{
    enum mode mode = require_perf_tool();
    RUN(mode, "SELFPROF_OUTPUT=ours.data @ forks plain; perf record -q --user-callchains -F 997 -e "
              "task-clock:u "
              "--call-graph dwarf -o theirs.data forks plain");
    EXPECT(size_of("ours.data") * 20 < size_of("theirs.data"));
    struct outcome script =
        RUN(mode, "perf script -i ours.data -F comm,ip,sym | awk '{printf \"%%s;\", $NF}'");
    EXPECT_CONTAINS(script.out, "forks;in_child;scenario_plain;main;");
    EXPECT_CONTAINS(script.out, "forks;in_parent;scenario_plain;main;");
    EXPECT_TEXT(script.err, "");
    const char *line =
        RUN(mode, "perf report -i ours.data -q --no-children -g none --sort sym | grep in_child")
            .out;
    EXPECT_BETWEEN(strtod(line, NULL), 25, 41);
    EXPECT_CONTAINS(RUN(mode, "perf report -i ours.data -D | grep -m1 'MMAP2.*/forks$'").out,
                    TEXT("<%.40s>", SHELL("readelf -n %s | awk '/Build ID/ {print $3}'",
                                          test_built("programs/forks"))));
}

TEST(perf_reads_our_other_events_and_kernel_frames)
{
    enum mode mode = require_perf_tool();
    RUN(mode, "SELFPROF_OUTPUT=faults.data "
              "SELFPROF_EVENT=page-faults/period=50,mmap_data,intr_regs/ @ events mixed");
    EXPECT_CONTAINS(RUN(mode, "perf script -i faults.data -G -F event,period,addr,ip,sym,iregs | "
                              "grep fault_pages | tail -1")
                        .out,
                    " 50 page-faults");
    if (geteuid() != 0 || !RUN(AS_ROOT, "selfprof list sys_enter_write").out[0])
        test_skip("tracepoints need root");
    RUN(AS_ROOT,
        "SELFPROF_OUTPUT=calls.data SELFPROF_EVENT=syscalls:sys_enter_write @ events calls");
    EXPECT_TEXT(SHELL("perf script -i calls.data -F event,ip,sym | grep -c write_nothing"),
                "300\n");
    RUN(AS_ROOT, "SELFPROF_OUTPUT=dd.data @ dd if=/dev/zero of=/dev/null bs=1M count=3000");
    EXPECT_CONTAINS(SHELL("perf script -i dd.data -F ip,sym | grep -m1 vfs_read"), "vfs_read");
    struct profile profile = report("dd.data");
    EXPECT_BETWEEN(
        profile_percent(&profile, "__libc_start_main;*" THEN_LIBC("read") ";*;vfs_read_[k]"), 70,
        100);
}

TEST(perfs_stack_copies_are_unwound_with_every_sample_kept)
{
    enum mode mode = require_perf_tool();
    copy_fixture("work.py");
    RUN(mode, "perf record -q --user-callchains -F 997 -e task-clock:u --call-graph dwarf -o "
              "file.data sh -c "
              "'/usr/bin/python3 work.py; forks plain'; "
              "perf record -q --user-callchains -F 997 -e task-clock:u --call-graph dwarf -o - "
              "forks plain > pipe.data");
    struct profile profile = report("file.data");
    double theirs = strtod(
        RUN(mode, "perf script -i file.data --no-inline -F ip,sym | grep -c ' _start$'").out, NULL);
    EXPECT_EQUAL(profile.total - profile_count(&profile, "[lost]"),
                 strtod(RUN(mode, "perf script -i file.data -G -F tid | wc -l").out, NULL));
    EXPECT_BETWEEN(profile_count(&profile, "_start"), MAX(theirs, 200), profile.total);
    // On some Arm CPUs, perf's copy of a child's stack ends at a page that it has not touched yet.
    const char *child = CPU_HAS_LINK_REGISTER ? "^;forks;*;in_child" : "^;forks;_start;*;in_child";
    EXPECT_BETWEEN(profile_count(&profile, child), 45, 90);

    EXPECT_EQUAL(report("- < file.data").total, profile.total);
    EXPECT_TEXT(SHELL("cat file.data | selfprof report - | cksum"),
                SHELL("selfprof report file.data -o out; cksum < out"));
    struct profile piped = profile_parse(SHELL("cat pipe.data | selfprof report -"));
    EXPECT_BETWEEN(profile_count(&piped, child), 45, 90);
}

TEST(the_first_event_with_samples_is_folded_and_the_others_are_named)
{
    enum mode mode = require_perf_tool();
    compile("framed", "cc -fno-omit-frame-pointer", "programs/events.c");
    RUN(mode,
        "perf record -q --user-callchains -g -e "
        "alignment-faults:u,page-faults/period=50/u,task-clock/period=1000000/u ./framed mixed");
    struct profile faults = report("perf.data");
    EXPECT_BETWEEN(profile_count(&faults, "main;scenario_mixed;fault_pages"), 19600, 20400);
    EXPECT_CONTAINS(faults.err, "-e picks one of task-clock");
    struct profile time = report("perf.data -e task-clock");
    EXPECT_BETWEEN(profile_count(&time, "hot"), 45, 90);
    struct outcome missing = RUN(first_mode(), "selfprof report perf.data -e cycles");
    EXPECT(missing.status != 0);
    EXPECT_CONTAINS(missing.err, "has no samples of cycles; it has page-faults");
}

TEST(group_reads_and_real_lost_records_are_decoded)
{
    enum mode mode = require_perf_tool();
    RUN(mode, "perf record -q --user-callchains -o group.data -e '{task-clock,page-faults}:Su' "
              "basics hot; "
              "taskset -c 0 perf record -q --user-callchains -o lost.data -m 8 -e page-faults:u -c "
              "1 --call-graph "
              "dwarf,4096 events mixed");
    EXPECT_CONTAINS(SHELL("selfprof records group.data | grep -m1 ' SAMPLE '"), " read=0x2,");
    EXPECT_CONTAINS(SHELL("selfprof records --stats lost.data"), "LOST ");
    struct profile lost = report("lost.data");
    EXPECT(profile_count(&lost, "[lost]") > 1000);
    EXPECT_BETWEEN(lost.total, 10000, 20400);
}

TEST(a_binary_of_another_build_is_never_used_but_debuginfod_is)
{
    compile("host", "cc -Wl,--build-id=0x0123456789abcdef", "programs/basics.c");
    SHELL("SELFPROF_OUTPUT=out.data @ ./host hot; mkdir -p served/buildid/0123456789abcdef; "
          "cp host served/buildid/0123456789abcdef/debuginfo; strip host; cp host "
          "served/buildid/0123456789abcdef/executable");
    compile("other", "cc", "programs/basics.c");
    SHELL("cat other > host");
    struct profile nameless = report("out.data");
    EXPECT_EQUAL(profile_count(&nameless, "hot"), 0);
    EXPECT_BETWEEN(profile_count(&nameless, "host+0x*"), 45, 90);

    write_file(
        "serve.py",
        "import functools, http.server, os, subprocess, threading\n"
        "handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory='served')\n"
        "server = http.server.ThreadingHTTPServer(('127.0.0.1', 0), handler)\n"
        "threading.Thread(target=server.serve_forever, daemon=True).start()\n"
        "os.environ['DEBUGINFOD_URLS'] = f'http://127.0.0.1:{server.server_port}'\n"
        "subprocess.run(['selfprof', 'report', 'out.data'], check=True)\n");
    struct profile named = profile_parse(SHELL("/usr/bin/python3 serve.py"));
    EXPECT_BETWEEN(profile_count(&named, "scenario_hot;hot"), 45, 90);
}

TEST(record_counts_of_public_files_match_perfs)
{
    const char *folder = shared_folder();
    EXPECT_TEXT(SHELL("cd %s; for f in perf.data.*; do selfprof records --stats $f | sed \"s/^/$f "
                      "/\"; done | tr ' ' '\\t' | sort",
                      folder),
                SHELL("tail -n +2 %s/counts.tsv | sort", folder));
    EXPECT_TEXT(SHELL("cd %s; for f in perf.data.* *.data; do selfprof records $f > /dev/null && "
                      "selfprof report $f | grep -q . || echo $f; done",
                      folder),
                "");
    EXPECT_CONTAINS(SHELL("selfprof records --stats %s/fibo.compressed2.pipe.data", folder),
                    "\nSAMPLE 547\n");
    EXPECT_CONTAINS(SHELL("selfprof report %s/perf.data.piped.target.throttled-3.4", folder),
                    ";[throttled] ");
}

TEST(a_cut_file_gives_what_was_readable_and_says_where_it_ends)
{
    SHELL("SELFPROF_OUTPUT=out.data @ basics hot 200; truncate -s -3001 out.data");
    struct outcome outcome = RUN(first_mode(), "selfprof report out.data");
    struct profile profile = profile_parse(outcome.out);
    EXPECT(outcome.status != 0);
    EXPECT_CONTAINS(outcome.err, "out.data: it is cut short in the record at offset ");
    EXPECT_BETWEEN(profile_count(&profile, "hot"), 20, 200);
}

TEST(folded_files_merge_however_they_were_saved)
{
    write_file("a", "\xef\xbb\xbfmain;work 2\r\n\r\nmain;rest 0.25\r\n  main;a b\t1e3 ");
    write_file("b", "main;work 3\rmain;rest 1.5\nmain;\033[2J 1\nmain;none 0\n");
    EXPECT_TEXT(SHELL("selfprof report a - < b"),
                "main;?[2J 1\nmain;a b 1000\nmain;rest 1.75\nmain;work 5\n");

    write_file("c", "main;work 1\n\nno count here\nmain;work -4\n");
    struct outcome outcome = RUN(AS_USER, "selfprof report c missing");
    EXPECT(outcome.status != 0);
    EXPECT_TEXT(outcome.out, "main;work 1\n");
    EXPECT_CONTAINS(outcome.err,
                    "c: line 3 is not \"frame;frame count\": no count here (and 1 more lines)");
    EXPECT_CONTAINS(outcome.err, "cannot read missing");
    EXPECT_TEXT(SHELL("selfprof report b b -o b; selfprof report missing -o b; grep work b"),
                "main;work 6\n");
}
