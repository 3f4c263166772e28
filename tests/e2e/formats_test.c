// The page in a real browser, and pprof files in the real pprof.
#include "support/run.h"

#define ODD_NAME "</script><img src=x onerror=document.title='run'><!--&amp"

// The page's elements after its scripts have run, without the scripts.
static const char *open_page(const char *address)
{
    require_command("chromium");
    return SHELL("HOME=$PWD chromium --headless %s --disable-gpu --disable-background-networking "
                 "--disable-component-update --disable-sync --no-first-run "
                 "--dump-dom \"file://$PWD/%s\" 2>/dev/null | sed '/<style>/,$d'",
                 getuid() == 0 ? "--no-sandbox" : "", address);
}

TEST(every_format_holds_the_same_process_tree)
{
    EACH_MODE (mode) {
        RUN(mode,
            "SELFPROF_OUTPUT=a.folded,a.html,a.pb.gz @ sh -c 'basics hot & basics hot; wait'");
        struct profile stacks = profile_load("a.folded");
        EXPECT_BETWEEN(profile_count(&stacks, "hot"), 80, 160);
        EXPECT_TEXT(SHELL("selfprof report a.html"), read_file("a.folded"));
        EXPECT_TEXT(SHELL("selfprof report a.pb.gz"), read_file("a.folded"));
    }
}

TEST(a_killed_run_leaves_every_format_readable)
{
    RUN(AS_USER,
        "SELFPROF_OUTPUT=a.html,a.pb.gz @ basics hot 60000 & until selfprof report a.pb.gz "
        "| grep -q hot; do sleep 0.1; done; kill -9 $!");
    EXPECT_CONTAINS(SHELL("selfprof report a.html"), ";hot");
    EXPECT_CONTAINS(SHELL("selfprof report a.pb.gz"), ";hot");
}

TEST(a_page_keeps_names_as_text_and_sums_a_search)
{
    write_file("in", "app;[truncated];walk 10\napp;main;" ODD_NAME " 60\napp;main;walk;walk 30\n");
    SHELL("selfprof report in -o a.html");
    EXPECT_TEXT(SHELL("selfprof report a.html"), read_file("in"));
    const char *table = open_page("a.html#view=table");
    EXPECT_CONTAINS(table, "<title>app – selfprof</title>");
    EXPECT_CONTAINS(table,
                    "</i>&lt;/script&gt;&lt;img src=x onerror=document.title='run'&gt;&lt;!--"
                    "&amp;amp</td>");
    EXPECT_CONTAINS(table, "10.0% [truncated]");
    EXPECT_CONTAINS(open_page("a.html#view=bottom&search=WALK"), "40.0% matched");
}

TEST(a_page_follows_the_keyboard)
{
    write_file("in", "app;main;large 75\napp;main;small 25\n");
    write_file("keys", "<script>onload = () => ['Down', 'Down', 'Down', 'Right'].forEach((key) => "
                       "document.body.dispatchEvent(new KeyboardEvent('keydown', {key: 'Arrow' + "
                       "key, bubbles: true})))</script>");
    SHELL("selfprof report in -o a.html; cat keys >>a.html");
    EXPECT_CONTAINS(open_page("a.html"), "25.0% of the frame above · small<");
}

TEST(a_page_compares_two_profiles)
{
    write_file("before", "app;a 5000\napp;b 5000\n");
    write_file("after", "app;a 14000\napp;b 6000\n");
    SHELL("selfprof diff before after -o a.html");
    const char *table = open_page("a.html#view=table");
    EXPECT_CONTAINS(table, "class=\"more\" style=\"--share: 20.0%;\">+20.0%<");
    EXPECT_CONTAINS(table, "class=\"less\" style=\"--share: -20.0%;\">-20.0%<");
}

TEST(pprof_reads_our_counts_lines_inlines_mappings_and_labels)
{
    require_command("go");
    compile("example", "cc -O2 -g -pthread -Wl,--build-id=0x5e1f5e1f5e1f5e1f", "../docs/example.c");
    RUN(AS_USER, "SELFPROF_OUTPUT=a.folded,a.pb.gz @ ./example");
    const char *pprof = "HOME=$PWD go tool pprof -symbolize=none";
    struct profile stacks = profile_load("a.folded");
    EXPECT_CONTAINS(SHELL("%s -top -sample_index=samples a.pb.gz", pprof),
                    TEXT("of %.0f total", stacks.total));
    EXPECT_CONTAINS(SHELL("%s -top a.pb.gz", pprof), "is_prime (inline)");
    const char *raw = SHELL("%s -raw a.pb.gz", pprof);
    const char *const parts[] = {
        "Period: 1003009",           "Time: 20",       "Duration: ", "thread:[example]",
        "/example 5e1f5e1f5e1f5e1f", "docs/example.c:"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        EXPECT_CONTAINS(raw, parts[i]);
}

TEST(a_page_with_data_of_version_1_is_read)
{
    write_file("old.html", "<!DOCTYPE html>\n<script type=\"text/x-selfprof\" data-version=\"1\">\n"
                           "=1003009 cpu\n#a note\n:app\n0 0 0\n:f\tint>\n1 1 2.5\n</script>\n");
    EXPECT_TEXT(SHELL("selfprof report old.html"), "app;f<int> 2.5\n");
}
