#include "support/capture.h"
#include "support/run.h"
#include "unwind/code.h"
#include "unwind/frame_table.h"
#include "unwind/rule.h"
#include "unwind/signing.h"

#include <dwarf.h>
#include <fcntl.h>

TEST(a_mapping_replaces_exactly_what_it_covers)
{
    enum {
        PAGES = 64
    };
    struct {
        uint64_t inode, offset;
    } truth[PAGES] = {{0}};
    struct modules modules = {0};
    struct maps maps = {.modules = &modules};
    uint64_t seed = 1;
    size_t wrong = 0;
    for (uint64_t inode = 1; inode < 300; inode++) {
        uint64_t start = random_below(&seed, PAGES);
        uint64_t length = 1 + random_below(&seed, MIN(PAGES - start, 12));
        maps_add(&maps, &(struct record_mmap){start << 12, length << 12, 0, inode,
                                              .path = TEXT("/absent/%lu", inode)});
        for (uint64_t i = 0; i < length; i++) {
            truth[start + i].inode = inode;
            truth[start + i].offset = i << 12;
        }
        for (uint64_t page = 0; page < PAGES; page++) {
            uint64_t address;
            const struct module *module = maps_resolve(&maps, page << 12, &address);
            wrong += strtoull(module_name(module), NULL, 10) != truth[page].inode ||
                     address != truth[page].offset;
        }
    }
    EXPECT_EQUAL(wrong, 0);
    maps_clear(&maps);
    modules_clear(&modules);
}

// Returns whether libunwind got to the end too: it gives up in some epilogues, where we go on.
static bool expect_same_stack(struct capture *capture, struct unwinder *unwinder,
                              const struct record_sample *sample)
{
    static site_id sites[STACK_MAX_FRAMES];
    static uint64_t pcs[STACK_MAX_FRAMES];
    struct stack ours = {.sites = sites};
    unwinder_walk(unwinder, sample, &ours);
    size_t depth = capture_unwind_plainly(capture, sample, pcs, COUNT_OF(pcs));
    size_t same = 0;
    for (uint64_t address; same < MIN(depth, ours.depth); same++) {
        struct module *module = maps_resolve(&capture->maps, pcs[same], &address);
        if (modules_site_at(&capture->modules, module, address) != sites[same])
            break;
    }
    EXPECT_THAT(same == depth || !ours.is_whole, "frame %zu of %zu differs", same, depth);
    // On Arm, libunwind 1.8 leaves out the first frame, for its null frame pointer.
    return ours.is_whole && same + CPU_HAS_LINK_REGISTER >= ours.depth;
}

TEST(cached_steps_give_the_stacks_of_plain_libunwind_on_real_samples)
{
    copy_fixture("work.sql");
    const char *commands[] = {
        TEXT("exec /usr/bin/python3 %s 10000", test_source("tests/fixtures/work.py")),
        "exec sqlite3 :memory: '.read work.sql' 'SELECT sum(a.s < b.s) FROM t a, t b' > /dev/null",
        "exec xz -T1 < /dev/urandom > /dev/null",
    };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        struct capture capture;
        test_case("%s", commands[i]);
        bool has_perf = capture_start(&capture, commands[i], 500);
        struct unwinder unwinder = {.maps = &capture.maps};
        size_t agreed = 0;
        ARRAY_EACH (sample, capture.samples)
            agreed += expect_same_stack(&capture, &unwinder, sample);
        unwinder_clear(&unwinder);
        capture_end(&capture);
        if (!has_perf)
            test_skip("perf_event_open is denied here");
        EXPECT_BETWEEN(agreed, 450, 1000);
    }
}

TEST(signing_is_erased_from_opcodes_and_left_in_operands)
{
    enum {
        NEGATE = DW_CFA_AARCH64_negate_ra_state
    };
    // clang-format off
    uint8_t instructions[] = {
        NEGATE, DW_CFA_advance_loc1, NEGATE, DW_CFA_offset | 29, 0x80, NEGATE,
        DW_CFA_expression, NEGATE, 2, NEGATE, NEGATE, NEGATE, DW_CFA_def_cfa,
    };
    // clang-format on
    uint8_t wanted[sizeof(instructions)];
    memcpy(wanted, instructions, sizeof(wanted));
    wanted[0] = wanted[11] = DW_CFA_nop;
    signing_erase(instructions, sizeof(instructions));
    EXPECT(memcmp(instructions, wanted, sizeof(wanted)) == 0);
}

// Around a save or a restore, both the register and the slot hold the return address.
static bool agrees_with_table(struct frame_shape shape, union rule rule)
{
    return shape.cfa_bytes == rule.cfa_words * sizeof(uint64_t) &&
           (!shape.return_bytes || !rule.return_words ||
            shape.return_bytes == rule.return_words * sizeof(uint64_t));
}

TEST(frames_read_from_libcs_code_agree_with_its_tables)
{
    if (!CPU_HAS_LINK_REGISTER)
        test_skip("only Arm's frames are read from the code");
    struct modules modules = {0};
    struct maps maps = {.modules = &modules};
    AUTO_CLOSE int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    maps_scan(&maps, fd);
    const struct record_mmap libc = maps_find(&maps, (uintptr_t)qsort)->at;
    double asked = 0, answered = 0, agreed = 0;
    for (uint64_t seed = 1; asked < 3000;) {
        uint64_t pc = libc.start + 4 * random_below(&seed, libc.length / 4);
        union rule rule = rule_learn(&maps, pc, false);
        const struct site *site = modules_site(&modules, rule.site);
        struct frame_shape shape;
        if (!site->function_start || (rule.kind != RULE_FROM_SP && rule.kind != RULE_LINK_REGISTER))
            continue;
        bool has_shape = code_frame_shape(site->module->image, site->address, &shape);
        asked++;
        answered += has_shape;
        agreed += has_shape && agrees_with_table(shape, rule);
    }
    EXPECT_BETWEEN(100 * answered / asked, 80, 100);
    EXPECT_BETWEEN(100 * agreed / answered, 99.9, 100);
    ARRAY_EACH (module, modules.all)
        frame_table_release(*module);
    maps_clear(&maps);
    modules_clear(&modules);
}
