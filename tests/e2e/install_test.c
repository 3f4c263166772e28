// make install and uninstall, on a copy of the tree that is gone before the files are used.
#include "support/run.h"

TEST(an_installed_tree_works_without_the_checkout_and_uninstalls_whole)
{
    if (test_is_in_guest())
        test_skip("a build takes too long under emulation");
    const char *make = "env -u MAKEFLAGS make -s -j2 CC=clang CFLAGS=-O0 PREFIX=/opt/p";
    SHELL("mkdir copy; (cd %s; tar c Makefile .ci .dist bench docs include preload src tests) | "
          "tar x -C copy; %s -C copy install DESTDIR=$PWD/root && mv copy gone",
          test_source("."), make);
    const char *const commands[] = {
        "root/opt/p/bin/selfprof run -o out basics hot",
        "LD_LIBRARY_PATH=$PWD/root/opt/p/lib LD_PRELOAD=libselfprof.so SELFPROF_OUTPUT=out basics "
        "hot",
    };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        RUN(AS_USER, "rm -f out; %s", commands[i]);
        struct profile profile = profile_load("out");
        EXPECT_BETWEEN(profile_count(&profile, "hot"), 40, 80);
    }
    EXPECT_CONTAINS(SHELL("PKG_CONFIG_PATH=root/opt/p/lib/pkgconfig pkg-config --libs selfprof"),
                    "-L/opt/p/lib -lselfprof");
    EXPECT_TEXT(SHELL("%s -C gone uninstall DESTDIR=$PWD/root; find root ! -type d", make), "");
}
