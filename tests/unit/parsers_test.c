// Seeded stand-ins for the fuzzers, and a file in the other byte order.
#include "fuzz/targets.h"
#include "profile/cap.h"
#include "record/record.h"
#include "support/run.h"

#include <glob.h>

typedef bool fuzz_target(const uint8_t *bytes, size_t size);

// Returns how many of the damaged copies were still accepted.
static size_t try_damaged(fuzz_target *target, const void *whole, size_t size, size_t rounds)
{
    static uint64_t seed = 1;
    size_t accepted = 0;
    while (rounds--) {
        AUTO_FREE uint8_t *bytes = must_copy(whole, size);
        for (uint64_t left = 1 + random_below(&seed, 4); left; left--)
            bytes[random_below(&seed, random_below(&seed, 2) ? size : MIN(size, 600))] =
                (uint8_t)random_below(&seed, 256);
        accepted += target(bytes, random_below(&seed, 4) ? size : random_below(&seed, size));
    }
    return accepted;
}

TEST(damaged_files_are_read_or_refused)
{
    SHELL("SELFPROF_OUTPUT=own.data @ basics hot 20; cp %s/*data* . 2> /dev/null; rm -f LICENSE*",
          test_source("../shared/perf-data"));
    glob_t files;
    REQUIRE(glob("*data*", 0, NULL, &files) == 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        static uint8_t bytes[128 * KIB];
        AUTO_FCLOSE FILE *file = fopen(files.gl_pathv[i], "re");
        size_t size = fread(bytes, 1, sizeof(bytes), file);
        test_case("%s", files.gl_pathv[i]);
        EXPECT_EQUAL(fuzz_file(bytes, size), size < sizeof(bytes));
        EXPECT(try_damaged(fuzz_file, bytes, size, 60) < 60);
    }
    globfree(&files);
}

TEST(damaged_records_events_and_lines_are_read_or_refused)
{
    static const char events[] =
        "{cs/period=5,name=x/,mem:0x10/4:w}:u,LLC-load-misses:pp,r1a8,mem:a::b:x";
    static const char lines[] = "main;work 12\r\nmain;rest;more 0.5\n\nmain 1e3";
    uint64_t record[64] = {UINT64_MAX, 0x1f, 0, 3, 1, 1};
    EXPECT_BETWEEN(try_damaged(fuzz_event, events, strlen(events), 3000), 1, 2999);
    EXPECT_BETWEEN(try_damaged(fuzz_stacks, lines, strlen(lines), 3000), 1, 2999);
    for (record[6] = 1; record[6] < RECORD_TYPES; record[6]++)
        EXPECT(try_damaged(fuzz_record, record, sizeof(record), 300) > 0);
}

TEST(a_file_in_the_other_byte_order_gives_the_same_profile)
{
    for (int big = 0; big < 2; big++) {
        SHELL("/usr/bin/python3 %s '%c' > file.data",
              test_source("tests/fixtures/make_perf_data.py"), "<>"[big]);
        EXPECT_TEXT(SHELL("selfprof report file.data"),
                    "worker;[lost] 14\nworker;[truncated];app+0x21f;app+0x110 7\n");
        const char *records = SHELL("selfprof records file.data");
        EXPECT_CONTAINS(records, "# HOSTNAME: far\n");
        EXPECT_CONTAINS(records, "LOST misc=0x2 id=9 lost=2 pid=5 tid=6 time=40 cpu=3\n");
        EXPECT_CONTAINS(records, "UNKNOWN type=4711 size=16\n");
        EXPECT_CONTAINS(records, "CGROUP misc=0x2 cgroup=77 path=/jobs pid=5");
        EXPECT_CONTAINS(records,
                        "STAT misc=0x2 id=9 cpu=-1 thread=0 value=1 enabled=2 running=3\n");
    }
}

TEST(stacks_past_the_cap_are_still_counted)
{
    struct names names = {0};
    struct calltree kept = {0};
    name_id thread = names_add(&names, "thread");
    for (int round = 0; round < 2; round++) {
        struct calltree fresh = {0};
        for (int i = 0; i < 10; i++) {
            node_id leaf = calltree_child(&fresh, calltree_child(&fresh, 0, thread),
                                          names_add(&names, "f%d", i));
            calltree_node(&fresh, leaf)->count = 3;
        }
        cap_keep(&kept, &fresh, &names, 5);
        EXPECT_EQUAL(
            calltree_node(&fresh, calltree_find(&fresh, 1, names_add(&names, "f3")))->count, 3);
        EXPECT_EQUAL(
            calltree_node(&fresh, calltree_find(&fresh, 1, names_add(&names, "[too many stacks]")))
                ->count,
            18);
        calltree_clear(&fresh);
    }
    EXPECT_EQUAL(kept.nodes.count, 6);
    EXPECT_EQUAL(calltree_node(&kept, 6)->count, 36);
    calltree_clear(&kept);
    names_clear(&names);
}
