// Runs the tests whose file or name contains one of the arguments, or all of them.
#include "test.h"

#include <CUnit/Basic.h>
#include <ftw.h>
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/stat.h>

struct test {
    const char *file;
    const char *name;
    void (*body)(void);
};

static ARRAY(struct test) tests;
static ARRAY(void *) owned;
static char stage[] = "/tmp/selfprof-test-XXXXXX";
static char source_root[PATH_MAX];
static char current_case[256];
static jmp_buf test_end;
static unsigned skipped;

void test_register(const char *file, const char *name, void (*body)(void))
{
    ARRAY_PUSH(tests, (struct test){file, name, body});
}

bool test_expect(bool holds, const char *file, int line, const char *format, ...)
{
    char message[2048];
    size_t used = (size_t)snprintf(message, sizeof(message), "%s", current_case);
    va_list args;
    va_start(args, format);
    vsnprintf(message + used, sizeof(message) - used, format, args);
    va_end(args);
    CU_assertImplementation(holds, (unsigned)line, message, file, "", CU_FALSE);
    return holds;
}

bool test_expect_between(double value, double low, double high, const char *what, const char *file,
                         int line)
{
    return test_expect(value >= low && value <= high, file, line,
                       "%s is %.10g, not in [%.10g, %.10g]", what, value, low, high);
}

bool test_expect_text(const char *text, const char *wanted, bool is_whole, const char *file,
                      int line)
{
    bool holds = text && (is_whole ? strcmp(text, wanted) == 0 : strstr(text, wanted) != NULL);
    return test_expect(holds, file, line, "wanted \"%.600s\", got \"%.900s\"", wanted,
                       text ? text : "(null)");
}

void test_leave(void)
{
    longjmp(test_end, 1);
}

void test_skip(const char *reason)
{
    printf("(skipped: %s) ", reason);
    skipped++;
    test_leave();
}

void test_case(const char *format, ...)
{
    char name[sizeof(current_case) - 4];
    va_list args;
    va_start(args, format);
    vsnprintf(name, sizeof(name), format, args);
    va_end(args);
    snprintf(current_case, sizeof(current_case), "[%s] ", name);
}

bool test_is_in_guest(void)
{
    return getenv("TEST_IN_GUEST");
}

long test_scaled(long amount)
{
    return test_is_in_guest() ? MAX(amount / 10, 1) : amount;
}

void *test_own(void *memory)
{
    ARRAY_PUSH(owned, memory);
    return memory;
}

const char *test_built(const char *name)
{
    return TEXT("%s/%s", stage, name);
}

const char *test_source(const char *name)
{
    return TEXT("%s/%s", source_root, name);
}

char *read_file(const char *path)
{
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    char *text = NULL;
    size_t size = 0;
    bool has_text = file && getdelim(&text, &size, '\0', file) > 0;
    test_own(text);
    return has_text ? text : TEXT("%s", "");
}

void write_file(const char *path, const char *text)
{
    AUTO_FCLOSE FILE *file = fopen(path, "we");
    REQUIRE(file && fputs(text, file) >= 0 && chmod(path, DEFFILEMODE) == 0);
}

char *list_files(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    char *list = TEXT("%s", "");
    for (size_t i = 0; i < found.gl_pathc; i++)
        list = TEXT("%s%s%s", list, i ? " " : "", found.gl_pathv[i]);
    globfree(&found);
    return list;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        struct FTW *where)
{
    return where->level ? remove(path) : 0;
}

static void empty_folder(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void clear_folder(void)
{
    empty_folder(test_built("work"));
}

static void run_body(void (*body)(void))
{
    current_case[0] = '\0';
    if (!setjmp(test_end))
        body();
}

static void run_current(void)
{
    ARRAY_EACH (test, tests) {
        if (strcmp(test->name, CU_get_current_test()->pName) == 0)
            run_body(test->body);
    }
    clear_folder();
    while (owned.count)
        free(owned.items[--owned.count]);
}

// The build may be in a folder that only its owner can enter.
static bool prepare_stage(void)
{
    AUTO_FREE char *build = realpath("/proc/self/exe", NULL);
    if (!build || !getcwd(source_root, sizeof(source_root)) || !mkdtemp(stage))
        return false;
    *strrchr(build, '/') = '\0';
    AUTO_FREE char *copy = must_format("cd '%s' && for f in programs ../*.so* ../selfprof; do ! [ "
                                       "-e $f ] || cp -dr $f %s; done && "
                                       "cd %s && mkdir work && chmod -R a+rX . && chmod 777 work",
                                       build, stage, stage);
    return system(copy) == 0 && chdir(test_built("work")) == 0;
}

static bool is_chosen(const struct test *test, char **words)
{
    for (char **word = words; *word; word++) {
        if (strstr(test->name, *word) || strstr(test->file, *word))
            return true;
    }
    return !*words;
}

int main(UNUSED int argc, char **argv)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    if (!prepare_stage() || CU_initialize_registry() != CUE_SUCCESS)
        return 2;
    CU_pSuite suite = NULL;
    ARRAY_EACH (test, tests) {
        if (!is_chosen(test, argv + 1))
            continue;
        if (!suite || strcmp(suite->pName, test->file) != 0)
            suite = CU_add_suite(test->file, NULL, NULL);
        CU_add_test(suite, test->name, run_current);
    }
    CU_basic_set_mode(CU_BRM_VERBOSE);
    CU_basic_run_tests();

    unsigned run = CU_get_number_of_tests_run();
    unsigned failed = CU_get_number_of_tests_failed();
    printf("%u passed, %u failed, %u skipped\n", run - failed - skipped, failed, skipped);
    CU_cleanup_registry();
    empty_folder(stage);
    rmdir(stage);
    return failed || !run;
}
