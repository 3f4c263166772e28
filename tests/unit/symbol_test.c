#include "support/run.h"
#include "symbol/demangle.h"
#include "symbol/listing.h"
#include "symbol/source_info.h"
#include "symbol/symtab.h"

TEST(symbols_lose_their_mangling_and_the_compilers_marks)
{
    static const char *const cases[][2] = {
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"parse.isra.0.cold", "parse"},
        {"main.cold", "main.cold"},
        {"_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector<int, std::allocator<int> >::push_back"},
        {"_Z3maxIiET_S0_S0_.constprop.3", "max<int>"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"},
        {"_Znot a name", "_Znot a name"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_TEXT(test_own(demangle(cases[i][0], false)), cases[i][1]);
    EXPECT_TEXT(test_own(demangle("main.cold", true)), "main");
    EXPECT_TEXT(test_own(demangle(TEXT("_Z2000a%01999dv", 0), false)), TEXT("a%01999d", 0));
}

static const char *name_at(const char *path, uint64_t address)
{
    struct image *image = image_from_path(path);
    REQUIRE(image);
    struct lookup lookup = {.address = address};
    symtab_match(image, (struct lookups){&lookup, 1});
    const char *name = TEXT("%s", lookup.symbol.name ? lookup.symbol.name : "");
    image_destroy(image);
    return name;
}

TEST(among_aliases_the_name_that_a_person_would_write_wins)
{
    const char *libc = SHELL("ldd /bin/sh | awk '/libc.so/ {printf $3}'");
    static const char *const names[] = {"read", "open", "malloc", "free", "fopen", "sigaction"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *line = SHELL("nm -D %s | grep ' %s@@'", libc, names[i]);
        EXPECT_TEXT(name_at(libc, strtoull(line, NULL, 16) + 1), names[i]);
    }
}

TEST(a_bare_label_holds_up_to_the_next_symbol_unless_symbols_were_removed)
{
    write_file("code.s", ".globl open_label\nopen_label: .skip 16\nown_label: .skip 16\n"
                         ".type sized,%function\nsized: .skip 8\n.size sized,8\n.skip 8\n"
                         "last_label: .skip 16\n");
    uint64_t start = strtoull(SHELL("cc -shared -nostdlib code.s -o whole && strip -x whole -o "
                                    "partly && nm whole | grep open_label"),
                              NULL, 16);
    static const char *const names[] = {"open_label", "open_label", "own_label",
                                        "own_label",  "sized",      "",
                                        "last_label", "last_label", ""};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        EXPECT_TEXT(name_at("whole", start + 8 * i), names[i]);
    EXPECT_TEXT(name_at("partly", start + 20), "");
}

TEST(kernel_symbols_end_where_the_next_begins)
{
    write_file("kallsyms",
               "ffff2000 t second\t[module]\nffff1000 T first\nffff1ff0 T __pfx_second\n"
               "ffff1800 D data\n00000000 T hidden\n");
    struct listing listing = {0};
    listing_read_kernel(&listing, "kallsyms");
    EXPECT(!listing_find(&listing, 0xfff) && !listing_find(&listing, 0x1ffff0000));
    EXPECT_TEXT(listing_find(&listing, 0xffff1900), "first");
    EXPECT_TEXT(listing_find(&listing, 0xffff2000), "second");
    listing_clear(&listing);
}

// What is left of "ns::f<int>(long)" or of its mangled form, to compare the two by.
static const char *last_word(const char *name)
{
    char *word = test_own(demangle(name, true));
    size_t kept = 0;
    int depth = 0;
    for (const char *at = word; *at && strncmp(at, "operator", 8) != 0; at++) {
        depth += strchr("<([{", *at) != NULL;
        if (!depth)
            word[kept++] = *at;
        depth -= strchr(">)]}", *at) != NULL;
    }
    word[kept] = '\0';
    return strrchr(word, ':') ? strrchr(word, ':') + 1 : word;
}

// `theirs` is addr2line's answer: a function and a place for each frame, innermost first.
static bool agrees(struct source_info *info, uint64_t address, char **theirs)
{
    struct source_frame frames[SOURCE_MAX_FRAMES];
    size_t count = source_info_frames(info, address, true, frames);
    bool same = true;
    while (**theirs && strncmp(*theirs, "0x", 2) != 0) {
        const char *function = strsep(theirs, "\n");
        const char *place = strsep(theirs, "\n");
        long line = strtol(strrchr(place, ':') + 1, NULL, 10);
        // It falls back on symbols where there is no DWARF, as in the padding between functions.
        if (!count || !frames[count - 1].function) {
            same &= count || !line;
            count -= count > 0;
            continue;
        }
        const struct source_frame *ours = &frames[--count];
        same &= ours->line == line && strcmp(last_word(ours->function), last_word(function)) == 0 &&
                (!line || strstr(place, basename(ours->file)));
    }
    return same && !count;
}

TEST(inlined_frames_and_lines_agree_with_addr2line)
{
    static const char *const compilers[] = {"g++ -gdwarf-4", "g++ -gdwarf-5",
                                            "clang++ -std=c++17 -gdwarf-4",
                                            "clang++ -std=c++17 -gdwarf-5"};
    for (size_t i = 0; i < COUNT_OF(compilers); i++) {
        test_case("%s", compilers[i]);
        compile("program", TEXT("%s %s", compilers[i], test_is_in_guest() ? "-DBRIEF" : ""),
                "fixtures/templates.cc");
        char *answers =
            TEXT("%s", SHELL("objdump -d -j .text program | awk -F: '/^ +[0-9a-f]+:\\t.*\\t/ && "
                             "!/nop|xchg|int3/ && ++n %% 5 == 0 {print \"0x\" $1}' | tr -d ' ' | "
                             "llvm-addr2line -afie program"));
        struct image *image = image_from_path("program");
        struct source_info *info = source_info_open(image, NULL);
        REQUIRE(info);
        size_t asked = 0;
        size_t wrong = 0;
        for (; *answers; asked++) {
            uint64_t address = strtoull(strsep(&answers, "\n"), NULL, 16);
            if (!agrees(info, address, &answers) && ++wrong <= 3)
                EXPECT_THAT(false, "%#lx differs", address);
        }
        EXPECT_BETWEEN(asked, test_is_in_guest() ? 100 : 2000, 100000);
        source_info_close(info);
        image_destroy(image);
    }
}
