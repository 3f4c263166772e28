// support/test.h: defines tests. Each file is a CUnit suite, and each test runs in an empty folder.
#pragma once
#include "base/alloc.h"

#include <CUnit/CUnit.h>

void test_register(const char *file, const char *name, void (*body)(void));

#define TEST(name)                                                 \
    static void name(void);                                        \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        test_register(__FILE__, #name, name);                      \
    }                                                              \
    static void name(void)

bool test_expect(bool holds, const char *file, int line, const char *format, ...) PRINTF_LIKE(4);

#define EXPECT(condition) test_expect(condition, __FILE__, __LINE__, "%s", #condition)
// With a message that shows the values.
#define EXPECT_THAT(condition, ...) test_expect(condition, __FILE__, __LINE__, __VA_ARGS__)
#define EXPECT_BETWEEN(value, low, high) \
    test_expect_between((double)(value), (double)(low), (double)(high), #value, __FILE__, __LINE__)
#define EXPECT_EQUAL(value, wanted) EXPECT_BETWEEN(value, wanted, wanted)
#define EXPECT_TEXT(text, wanted) test_expect_text(text, wanted, true, __FILE__, __LINE__)
#define EXPECT_CONTAINS(text, part) test_expect_text(text, part, false, __FILE__, __LINE__)

bool test_expect_between(double value, double low, double high, const char *what, const char *file,
                         int line);
bool test_expect_text(const char *text, const char *wanted, bool is_whole, const char *file,
                      int line);

// Ends the test if the condition fails.
#define REQUIRE(condition) (EXPECT(condition) ? (void)0 : test_leave())
_Noreturn void test_leave(void);
_Noreturn void test_skip(const char *reason);

// Names the case that the next failures belong to.
void test_case(const char *format, ...) PRINTF_LIKE(1);

// Whether this is a guest of `make test-vm`, whose kernel settings are ours to change.
bool test_is_in_guest(void);
// An amount of work that takes about as long in an emulated guest as `amount` does elsewhere.
long test_scaled(long amount);

// Memory that is freed when the test ends.
void *test_own(void *memory);
#define TEXT(...) ((char *)test_own(must_format(__VA_ARGS__)))

// A copy of something that the build made, where any user can read it.
const char *test_built(const char *name);
// A path in the source tree.
const char *test_source(const char *name);

// The file's contents; "" if it is missing.
char *read_file(const char *path);
void write_file(const char *path, const char *text);
// The names that match a glob, separated by spaces.
char *list_files(const char *pattern);
// Deletes everything in the test's folder.
void clear_folder(void);
