#include "base/cpu.h"
#include "event/catalog.h"
#include "support/run.h"

static struct event_list list;
static struct error err;

static const struct event *parse(const char *text)
{
    test_case("%s", text);
    event_list_clear(&list);
    if (!EXPECT_THAT(event_list_parse(text, &list, &err) == 0, "%s", err.text))
        test_leave();
    return list.all.items;
}

// perf prints each field that is not zero, as "name value".
static uint64_t perfs_field(const char *dump, const char *name)
{
    const char *at = strstr(dump, TEXT(" %s ", name));
    return at ? strtoull(at + strlen(name) + 1, NULL, 0) : 0;
}

TEST(attributes_agree_with_perfs_field_by_field)
{
    static const char *const texts[] = {
        "cycles", "instructions:u", "cycles:k", "branch-misses:uk", "cpu-clock:G", "faults:H",
        "cs:hI", "ref-cycles:ppp", "cycles:pG", "cache-misses:D", "cycles:e",
        "L1-dcache-load-misses:pp", "LLC-stores", "dTLB-load-misses:u", "node-prefetches",
        "branch-loads", "r1a8:I", "page-faults/period=50/u", "cycles/freq=123/", "mem:0x1000",
        "mem:0x1000/2:w",
        // On Arm, perf's own default depends on its version.
        CPU_HAS_LINK_REGISTER ? "mem:4096/4:x" : "mem:4096:x", "mem:0x1000:rw:u",
        "{page-faults,cs}:uD", "{cycles:k,instructions}:u", "software/config=2/",
        "cycles/branch_type=any_call/"};
    require_command("perf");
    require_root();
    if (access("/sys/bus/event_source/devices/cpu_atom", F_OK) == 0)
        test_skip("perf opens two events for each name on a hybrid processor");
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const struct perf_event_attr *attr = &parse(texts[i])->attr;
        const char *dump =
            SHELL("perf record -vv -o /dev/null -e '%s' true 2>&1 | awk '/^perf_event_attr/ {n++} "
                  "/^sys_perf/ {exit} n == 1' | tr -s ' \\n' ' '",
                  texts[i]);
#define SAME(field) EXPECT_EQUAL(attr->field, perfs_field(dump, #field))
        SAME(type), SAME(config), SAME(bp_type), SAME(precise_ip), SAME(pinned), SAME(exclusive);
        SAME(exclude_user), SAME(exclude_kernel), SAME(exclude_hv), SAME(exclude_idle);
        SAME(exclude_host), SAME(exclude_guest);
        EXPECT_EQUAL(attr->config1, perfs_field(dump, "config1 }"));
        EXPECT_EQUAL(attr->config2, perfs_field(dump, "config2 }"));
        EXPECT_EQUAL(attr->branch_sample_type == PERF_SAMPLE_BRANCH_ANY_CALL,
                     strstr(dump, "ANY_CALL") != NULL);
        if (attr->sample_period) {
            SAME(freq);
            EXPECT_EQUAL(attr->sample_period, perfs_field(dump, "sample_freq }"));
        }
    }
}

TEST(pmus_of_a_hybrid_processor_are_read_from_sysfs)
{
    SHELL("mkdir -p cpu_core/format cpu_core/events cpu_atom; echo 10 > cpu_atom/type; echo 4-5,7 "
          "> cpu_atom/cpus; cd cpu_core; "
          "echo 4 > type; echo 0-3,6 > cpus; echo config:0-7,32-35 > format/event; echo "
          "config:8-15 > format/umask; "
          "echo config1:0-15 > format/ldlat; echo event=0xcd,umask=1,ldlat=3 > events/mem-loads");
    const char *real = catalog_pmu_folder;
    catalog_pmu_folder = ".";
    struct perf_event_attr attr = parse("cpu_core/event=0x1c0, umask=2/u")->attr;
    EXPECT(attr.type == 4 && attr.config == 0x1000002c0 && attr.exclude_kernel);
    attr = parse("cpu_core/mem-loads,ldlat=30/")->attr;
    EXPECT(attr.config == 0x1cd && attr.config1 == 30);
    const struct event *event = parse("mem-loads:pp");
    EXPECT(event_on_cpu(event, 6, &attr) && attr.config == 0x1cd && !event_on_cpu(event, 7, &attr));
    event = parse("instructions");
    EXPECT(event_on_cpu(event, 5, &attr) && attr.config == (10ULL << 32 | 1));
    EXPECT(event_on_cpu(event, 0, &attr) && attr.config == (4ULL << 32 | 1));
    event_list_clear(&list);
    EXPECT(event_list_parse("cpu_core/umask=256/", &list, &err) < 0);
    EXPECT(event_list_parse("cpu_core/mem-laods/", &list, &err) < 0);
    EXPECT_CONTAINS(err.text, "did you mean cpu_core/mem-loads/?");
    catalog_pmu_folder = real;
}

TEST(lists_split_outside_of_terms_groups_and_lengths)
{
    const struct event *events =
        parse(" wall, mem:ns::counter/8:w/period=3,name='x'/ ,{faults,cs}:u,,CPU\r\n");
    REQUIRE(list.all.count == 5);
    EXPECT(events[0].kind == EVENT_WALL && events[4].kind == EVENT_CPU);
    EXPECT_TEXT(events[1].symbol, "ns::counter");
    EXPECT_TEXT(events[1].name, "x");
    EXPECT(events[1].attr.bp_len == 8 && events[1].attr.sample_period == 3);
    EXPECT(events[3].leader == 2 && events[3].attr.exclude_kernel);
    event_list_clear(&list);
}

TEST(bad_events_say_what_is_wrong)
{
    static const char *const cases[][2] = {{"cycels", "did you mean cycles?"},
                                           {"wal", "did you mean wall?"},
                                           {"cycles:z", "not made of the modifiers"},
                                           {"cycles:pppp", "at most three"},
                                           {"cs/period=x/", "whole number"},
                                           {"cs/period=0/", "out of range"},
                                           {"cs/perod=1/", "no term perod"},
                                           {"cs/period=1", "closing /"},
                                           {"{cs", "closing }"},
                                           {"{cpu}", "cannot be in a group"},
                                           {"mem:", "needs an address"},
                                           {",", "no event"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        EXPECT(event_list_parse(cases[i][0], &list, &err) < 0);
        EXPECT_CONTAINS(err.text, cases[i][1]);
    }
}
