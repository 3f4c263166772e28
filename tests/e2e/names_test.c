// Frames have their true names, or say that they have none.
#include "base/random.h"
#include "support/run.h"

static void expect_frames(const char *command, const char *frames, double ms)
{
    struct profile profile = PROFILE(AS_USER, "%s", command);
    EXPECT_THAT(profile_count(&profile, frames) >= 0.6 * ms, "no %s in %s", frames,
                read_file(list_files("selfprof.*")));
}

TEST(cxx_names_are_whole_and_distinct)
{
    static const char *const names[] = {
        "shapes::Painter<(Colour)0, void (int)>::operator()",
        "shapes::Painter<(Colour)1, int (char, long)>::operator()",
        "(anonymous namespace)::hidden",
        "scenario_names()::*::operator();hot",
    };
    struct profile profile = PROFILE(AS_USER, "@ cxx names");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        EXPECT_THAT(profile_count(&profile, names[i]) >= 25, "no %s", names[i]);
}

TEST(every_linker_gives_the_same_names_with_and_without_pie)
{
    static const char *const linkers[] = {"bfd", "gold", "lld"};
    for (size_t i = 0; i < 2 * COUNT_OF(linkers); i++) {
        require_command(TEXT("ld.%s", linkers[i / 2]));
        compile("host", TEXT("cc -fuse-ld=%s %s", linkers[i / 2], i % 2 ? "-no-pie" : "-pie -fPIE"),
                "programs/basics.c");
        expect_frames("@ ./host hot", "^;host;_start;__libc_start_main;*;main;scenario_hot;hot",
                      60);
    }
}

TEST(a_stripped_function_is_named_by_its_start_and_never_by_a_neighbour)
{
    compile("host", "cc -rdynamic", "programs/basics.c");
    unsigned long start = strtoul(SHELL("nm host | grep ' hot$'; strip host"), NULL, 16);
    expect_frames("@ ./host hot", TEXT("main;host+0x*;host+0x%lx;$", start), 60);
}

TEST(inlined_calls_and_lines_come_from_each_compiler_and_dwarf_version)
{
    static const char *const compilers[] = {"g++ -gdwarf-4",     "g++ -gdwarf-5",
                                            "g++ -g -flto",      "clang++ -gdwarf-4",
                                            "clang++ -gdwarf-5", "g++ -g -gsplit-dwarf"};
    const char *inlined = "scenario_inlined;(anonymous namespace)::outer_[i];"
                          "(anonymous namespace)::Widget::inner_[i];hot;burn_[i]";
    long line =
        strtol(SHELL("grep -n 'outer(100)' %s", test_source("tests/programs/cxx.cc")), NULL, 10);
    for (size_t i = 0; i < COUNT_OF(compilers); i++) {
        compile("host", compilers[i], "programs/cxx.cc");
        expect_frames(TEXT("@ ./host inlined # %s", compilers[i]), inlined, 100);
        expect_frames(
            "SELFPROF_LINES=1 @ ./host inlined",
            TEXT("scenario_inlined (cxx.cc:%ld);(anonymous namespace)::outer (cxx.cc:*)_[i]", line),
            100);
    }
    expect_frames("SELFPROF_INLINE=0 @ ./host inlined", "scenario_inlined;hot;$", 100);
}

static void split_debug_file(const char *flags)
{
    compile("host", TEXT("cc -g %s", flags), "programs/basics.c");
    SHELL("objcopy --only-keep-debug host host.debug && strip host");
}

TEST(a_debug_link_is_followed_only_to_the_matching_file)
{
    static const char *const flags[] = {"-Wl,--build-id", "-Wl,--build-id=none"};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        split_debug_file(flags[i]);
        SHELL("objcopy --add-gnu-debuglink=host.debug host && mkdir -p .debug && mv host.debug "
              ".debug");
        expect_frames("@ ./host hot", "scenario_hot;hot;$", 60);
        expect_frames("SELFPROF_INLINE=1 @ ./host hot", "scenario_hot;hot;burn_[i]", 60);
        compile(".debug/host.debug", TEXT("cc -g %s", flags[i]), "programs/endings.c");
        expect_frames("@ ./host hot", "host+0x*;host+0x*;$", 60);
    }
}

TEST(the_debuginfod_cache_is_read_by_build_id)
{
    split_debug_file("-Wl,--build-id=0x0123456789abcdef");
    SHELL("d=.cache/debuginfod_client/0123456789abcdef; mkdir -p $d && mv host.debug $d/debuginfo");
    expect_frames("@ ./host hot", "scenario_hot;hot", 60);
}

TEST(mini_debug_info_is_read)
{
    split_debug_file("");
    SHELL("strip --strip-debug host.debug && xz host.debug && "
          "objcopy --add-section .gnu_debugdata=host.debug.xz host");
    expect_frames("@ ./host hot", "scenario_hot;hot", 60);
}

static void build_plugins(void)
{
    compile("a.so", "cc -shared -fPIC -DWORKER=worker_a", "fixtures/plugin.c");
    compile("b.so", "cc -shared -fPIC -DWORKER=worker_b", "fixtures/plugin.c");
}

TEST(plugins_that_reuse_an_address_keep_their_own_names)
{
    build_plugins();
    EACH_MODE (mode) {
        struct profile profile = PROFILE(mode, "@ loader in_turn ./a.so ./b.so");
        EXPECT_BETWEEN(profile_count(&profile, "main;*;plugin_run;worker_a"), 480, 760);
        EXPECT_BETWEEN(profile_count(&profile, "main;*;plugin_run;worker_b"), 110, 310);
        EXPECT_EQUAL(profile_count(&profile, "[unknown]"), 0);
    }
}

TEST(a_plugin_that_is_deleted_or_replaced_never_gets_another_files_names)
{
    build_plugins();
    EACH_MODE (mode) {
        static const char *const changes[] = {"rm p.so", "cp b.so new && mv new p.so"};
        for (size_t i = 0; i < COUNT_OF(changes); i++) {
            struct profile profile = PROFILE(
                mode, "rm -f p.so; cp a.so p.so; @ loader after_command ./p.so '%s'", changes[i]);
            EXPECT_EQUAL(profile_count(&profile, "worker_b"), 0);
            EXPECT_BETWEEN(profile_count(&profile, "main;*;worker_a") +
                               profile_count(&profile, "main;*;p.so+0x*"),
                           45, 90);
        }
        struct profile rewritten =
            PROFILE(mode, "rm -f p.so; cp a.so p.so; @ loader reload ./p.so 'cat b.so > p.so'");
        EXPECT_BETWEEN(profile_count(&rewritten, "worker_a"), 45, 90);
        EXPECT_BETWEEN(profile_count(&rewritten, "worker_b"), 45, 90);
    }
}

TEST(a_library_still_opens_another_through_its_own_runpath)
{
    SHELL("mkdir private");
    compile("private/inner.so", "cc -shared -fPIC", "fixtures/plugin.c");
    compile("outer.so", "cc -shared -fPIC -DOPENS='\"inner.so\"' -Wl,-rpath,'$ORIGIN/private'",
            "fixtures/plugin.c");
    expect_unharmed_and_seen("@ loader run ./outer.so", "plugin_run;plugin_run;worker", 60);
}

static void expect_jit_name(enum mode mode, const char *arguments, const char *frame)
{
    struct profile profile =
        PROFILE(mode, "@ stacks jit %s > map; rm -f $(cat map) map", arguments);
    EXPECT_BETWEEN(profile_percent(&profile, TEXT("_start;*;scenario_jit;%s;hot", frame)), 95, 100);
    EXPECT(profile.is_finished);
}

TEST(jit_code_is_stepped_through_and_named_from_its_map)
{
    EACH_MODE (mode) {
        expect_jit_name(mode, "early 'JS:f a;b.js 3'", "JS:f a,b.js 3_[j]");
        expect_jit_name(mode, "late method", "method_[j]");
        expect_jit_name(mode, "never", "[jit]_[j]");
    }
}

TEST(another_users_jit_map_is_not_trusted)
{
    require_root();
    expect_jit_name(AS_ROOT, "early forged 12345", "[jit]_[j]");
}

// Overwrites bytes at random within one section.
static void damage(const char *path, const char *section, uint64_t *seed)
{
    char *end;
    long offset =
        strtol(SHELL("objdump -h %s | awk '$2 == \"%s\" {print $6, $3}'", path, section), &end, 16);
    uint64_t size = strtoull(end, NULL, 16);
    AUTO_FCLOSE FILE *file = fopen(path, "r+e");
    REQUIRE(file && size);
    for (uint64_t i = 0; i < 2 + size / 40; i++) {
        fseek(file, offset + (long)random_below(seed, size), SEEK_SET);
        fputc((int)random_below(seed, 256), file);
    }
}

TEST(a_damaged_file_costs_names_but_never_the_host_or_the_samples)
{
    static const char *const sections[] = {".eh_frame",     ".eh_frame_hdr", ".debug_info",
                                           ".debug_abbrev", ".debug_line",   ".debug_rnglists"};
    compile("whole", "gcc -gdwarf-5", "programs/basics.c");
    uint64_t seed = 1;
    for (size_t round = 0; round < 5 * COUNT_OF(sections) + 4; round++) {
        SHELL("cp whole host");
        if (round < 4)
            SHELL("truncate -s -%d host", 100 << 2 * round);
        else
            damage("host", sections[round % COUNT_OF(sections)], &seed);
        struct profile profile = PROFILE(AS_USER, "SELFPROF_LINES=1 @ ./host hot 30 # %zu", round);
        EXPECT_TEXT(profile.out, "done\n");
        EXPECT_BETWEEN(profile.total, 22, 60);
    }
}

TEST(a_debug_file_that_shrinks_while_it_is_mapped_costs_only_names)
{
    compile("p.so", "cc -shared -fPIC -g", "fixtures/plugin.c");
    compile("host", "cc -g", "programs/loader.c");
    SHELL("objcopy --only-keep-debug host host.debug && strip host && "
          "objcopy --add-gnu-debuglink=host.debug host && chmod 666 host.debug");
    struct profile profile =
        PROFILE(AS_USER, "SELFPROF_LINES=1 @ ./host truncate ./p.so host.debug");
    EXPECT_BETWEEN(profile_count(&profile, "worker*"), 330, 480);
    EXPECT(profile_count(&profile, "scenario_truncate*") > 0);
}
