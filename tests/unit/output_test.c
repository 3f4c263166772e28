#include "base/random.h"
#include "output/run_file.h"
#include "support/profile.h"

#include <fcntl.h>

static void add_stack(struct stacks *stacks, const char *frames, uint64_t count)
{
    node_id node = 0;
    for (char *rest = TEXT("%s", frames), *frame; (frame = strsep(&rest, ";"));)
        node = calltree_child(&stacks->tree, node, names_add(&stacks->names, "%s", frame));
    calltree_node(&stacks->tree, node)->count += count;
}

static const char *written(const struct stacks *stacks)
{
    AUTO_CLOSE int fd = open("out", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    EXPECT_EQUAL(
        FOLDED_FORMAT.write(fd, true, &(struct addition){&stacks->tree, .names = &stacks->names}),
        0);
    return read_file("out");
}

TEST(random_stacks_are_written_in_byte_order_and_read_back)
{
    static const char *const frames[] = {"f",  "f.cold", "f<int, long>", "f0",
                                         "fg", "f!",     "\xc3\xa9"};
    struct stacks stacks = {0};
    uint64_t seed = 1;
    for (int i = 0; i < 5000; i++) {
        const char *stack = "t";
        for (uint64_t depth = random_below(&seed, 7); depth; depth--)
            stack = TEXT("%s;%s", stack, frames[random_below(&seed, COUNT_OF(frames))]);
        add_stack(&stacks, stack, 2);
    }
    const char *text = written(&stacks);
    struct profile profile = profile_parse(text);
    EXPECT(profile.is_finished);
    EXPECT_EQUAL(profile.total, 10000);

    stacks_clear(&stacks);
    AUTO_CLOSE int fd = open("out", O_RDONLY);
    EXPECT_EQUAL(FOLDED_FORMAT.read((struct input_stream){fd, "", 0}, &stacks, &(struct error){0}),
                 0);
    EXPECT_TEXT(written(&stacks), text);
    stacks_clear(&stacks);
}

static name_id keep_name(UNUSED void *context, UNUSED struct names *names, name_id name,
                         UNUSED bool is_last_chance)
{
    return name;
}

static const struct reviser NO_REVISION = {.revise = keep_name};

static void append(struct run_file *file, const char *frames, uint64_t count)
{
    struct stacks stacks = {0};
    struct error err;
    add_stack(&stacks, frames, count);
    struct addition addition = {&stacks.tree, &stacks.names, .about = &stacks.about};
    REQUIRE(run_file_append(file, &addition, &err) == 0);
    stacks_clear(&stacks);
}

TEST(a_line_that_a_killed_writer_left_unfinished_is_dropped)
{
    struct run_file file;
    struct error err;
    write_file("out", "t;b 1\nt;a 2\nt;cut 12");
    REQUIRE(run_file_open("out", CLAIM_JOIN, 0, &file, &err) == 0);
    append(&file, "t;b", 4);
    EXPECT_TEXT(read_file("out"), "t;b 1\nt;a 2\nt;b 4\n");
    EXPECT(run_file_close(&file, true, &NO_REVISION));
    EXPECT_TEXT(read_file("out"), "t;a 2\nt;b 5\n");
}

TEST(a_file_grows_with_its_distinct_stacks_and_not_with_time)
{
    struct run_file file;
    struct error err;
    REQUIRE(run_file_open("out", CLAIM_NEW, 0, &file, &err) == 0);
    const char *stack = TEXT("t;f%050000d", 0);
    for (int i = 0; i < 400; i++) {
        append(&file, stack, 1);
        run_file_compact(&file, &NO_REVISION);
    }
    EXPECT_BETWEEN(strlen(read_file("out")), 50000, 5 * MIB);
    run_file_close(&file, true, &NO_REVISION);
    EXPECT_TEXT(read_file("out"), TEXT("%s 400\n", stack));
}

TEST(an_incomplete_run_puts_the_earlier_profile_back)
{
    struct run_file file;
    struct error err;
    write_file("out", "earlier 1\n");
    REQUIRE(run_file_open("out", CLAIM_REPLACE, 0, &file, &err) == 0);
    append(&file, "new", 2);
    EXPECT(!run_file_close(&file, false, &NO_REVISION));
    EXPECT_TEXT(read_file("out"), "earlier 1\n");
    EXPECT_TEXT(read_file("out.selfprof-partial"), "new 2\n");
}
