#include "base/cursor.h"
#include "base/guard.h"
#include "base/lines.h"
#include "base/names.h"
#include "support/test.h"

#include <fcntl.h>

TEST(a_table_agrees_with_an_array_under_random_changes)
{
    static uint64_t truth[3000];
    struct table table = {0};
    uint64_t seed = 1;
    size_t wrong = 0;
    for (int i = 0; i < 200000; i++) {
        uint64_t key = random_below(&seed, COUNT_OF(truth));
        wrong += table_get(&table, key << 20) != truth[key];
        truth[key] = random_below(&seed, 3) ? 1 + random_below(&seed, 1000) : 0;
        truth[key] ? table_put(&table, key << 20, truth[key]) : table_remove(&table, key << 20);
    }
    size_t entries = 0;
    TABLE_EACH (entry, &table)
        entries++;
    EXPECT_EQUAL(wrong, 0);
    EXPECT_EQUAL(entries, table.count);
    table_clear(&table);
}

TEST(rank_counts_the_smaller_keys)
{
    static const uint64_t keys[] = {2, 4, 4, 9};
    static const size_t ranks[] = {0, 0, 0, 1, 1, 3, 3, 3, 3, 3, 4};
    for (size_t key = 0; key < COUNT_OF(ranks); key++)
        EXPECT_EQUAL(sorted_rank(keys, COUNT_OF(keys), sizeof(*keys), key), ranks[key]);
}

TEST(a_cursor_never_reads_past_its_end)
{
    struct cursor in = cursor_over("\1\0\0\0text", 8);
    EXPECT_EQUAL(cursor_u32(&in), 1);
    EXPECT(!in.overrun);
    EXPECT_TEXT(cursor_string(&in), "");
    EXPECT(in.overrun);
    in = cursor_over("12345678", 8);
    EXPECT(!cursor_take(&in, UINT64_MAX / 4 + 2, 4));
}

TEST(any_text_becomes_one_printable_frame)
{
    static const char *const cases[][2] = {
        {"plain<int, long>", "plain<int, long>"},
        {"a;b", "a,b"},
        {"tab\tand\x7f", "tab?and?"},
        {"pool 1.5", "pool_1.5"},
        {"space ", "space_"},
        {"\xe6\x97\xa5\xe6\x9c", "\xe6\x97\xa5??"},
        {"\xc0\xaf \xed\xa0\x80 \xc2\x9b.", "?? ??? ??."},
        {"a\xc2\xa0"
         "1",
         "a__1"},
        {"", "[unnamed]"},
    };
    struct names names = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        name_id id = names_add(&names, "%s", cases[i][0]);
        EXPECT_TEXT(names_get(&names, id).text, cases[i][1]);
        EXPECT_EQUAL(names_add(&names, "%s", cases[i][1]), id);
    }
    names_clear(&names);
}

static void abandon(void *reached)
{
    ++*(int *)reached;
    guard_abandon();
}

static void survive_inner_failure(void *reached)
{
    *(int *)reached += guard_run(abandon, reached) ? 0 : 10;
}

TEST(abandoned_work_ends_only_the_innermost_guard)
{
    int reached = 0;
    EXPECT(guard_run(survive_inner_failure, &reached));
    EXPECT_EQUAL(reached, 11);
}

static void join_line(void *joined, char *line, size_t length)
{
    *(char **)joined = TEXT("%s%zu:%.3s ", *(char **)joined, length, line);
}

TEST(lines_of_any_length_are_read_and_an_unfinished_one_waits)
{
    write_file("text", TEXT("one\r\n\n%0100000d\nlast", 7));
    AUTO_CLOSE int fd = open("text", O_RDWR | O_APPEND);
    char *joined = "";
    off_t offset = 0;
    EXPECT_EQUAL(lines_read(fd, &offset, join_line, &joined), 0);
    EXPECT_TEXT(joined, "3:one 0: 100000:000 ");
    EXPECT_EQUAL(write(fd, "!\n", 2), 2);
    lines_read(fd, &offset, join_line, &joined);
    EXPECT_TEXT(joined, "3:one 0: 100000:000 5:las ");
}
