#include "config/pattern.h"
#include "support/test.h"

#include <signal.h>

static struct config config;
static struct error err;

static int read_one(const char *entry)
{
    test_case("%s", entry);
    return config_read((char *[]){(char *)entry, NULL}, &config, &err);
}

TEST(rates_are_taken_as_people_type_them)
{
    static const char *const thousands[] = {"1000",     "1k",     "1K",   "1kHz",
                                            " 1 KHZ\r", "1000hz", "1.0k", "+1000"};
    for (size_t i = 0; i < COUNT_OF(thousands); i++) {
        EXPECT_EQUAL(read_one(TEXT("SELFPROF_FREQ=%s", thousands[i])), 0);
        EXPECT_EQUAL(config.period_ns, 1000000);
    }
    EXPECT_EQUAL(read_one("SELFPROF_FREQ= "), 0);
    EXPECT_EQUAL(config.period_ns, 1003009);
}

TEST(a_bad_rate_names_the_variable_and_what_it_takes)
{
    static const char *const bad[] = {
        "0",   "-5",   "1e3",   "1,000", "k",
        "nan", "101k", "10 10", "1ms",   "99999999999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        EXPECT(read_one(TEXT("SELFPROF_FREQ=%s", bad[i])) < 0);
        EXPECT_CONTAINS(err.text, TEXT("SELFPROF_FREQ=%s: it takes a rate from 1 to 100k", bad[i]));
    }
}

TEST(times_and_signals_are_taken_as_people_type_them)
{
    static const char *const ninety_seconds[] = {"90",   "90s",     " 90 SEC",
                                                 "1.5m", "1.5 min", "90000ms"};
    for (size_t i = 0; i < COUNT_OF(ninety_seconds); i++) {
        EXPECT_EQUAL(read_one(TEXT("SELFPROF_INTERVAL=%s", ninety_seconds[i])), 0);
        EXPECT_EQUAL(config.interval_ns, 90e9);
    }
    EXPECT(read_one("SELFPROF_INTERVAL=1ms") < 0 && read_one("SELFPROF_DELAY=soon") < 0);
    EXPECT(read_one("SELFPROF_SIGNAL=usr2") == 0 && config.signal == SIGUSR2);
    EXPECT(read_one("SELFPROF_SIGNAL=SEGV") < 0 && read_one("SELFPROF_PERIOD=1.5") < 0);
}

TEST(flags_take_words_in_any_case)
{
    static const char *const words[] = {"0", "1", "Off", "ON ", "FALSE", " true", "no", "Yes"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        EXPECT_EQUAL(read_one(TEXT("SELFPROF_THREADS=%s", words[i])), 0);
        EXPECT_EQUAL(config.threads, i % 2);
    }
}

TEST(outputs_are_split_trimmed_and_limited)
{
    EXPECT_EQUAL(read_one("SELFPROF_OUTPUT= a b , ,c,"), 0);
    EXPECT_EQUAL(config_output_count(&config), 2);
    EXPECT_TEXT(config_output(&config, 0), "a b");
    EXPECT_TEXT(config_output(&config, 1), "c");
    EXPECT(read_one("SELFPROF_OUTPUT=1,2,3,4,5,6,7,8,9") < 0);
    EXPECT(read_one(TEXT("SELFPROF_OUTPUT=%05000d", 1)) < 0);
    EXPECT(read_one("SELFPROF_OUTPUT=a%") < 0);
    EXPECT(read_one("SELFPROF_OUTPUT=%q{open") < 0);
}

TEST(a_misspelt_name_is_matched_to_the_nearest)
{
    static const char *const cases[][2] = {
        {"SELFPROF_OUPUT=x", "SELFPROF_OUTPUT?"},
        {"SELFPROF_FREQUENCY=1", "SELFPROF_FREQ?"},
        {"selfprof_threads=1", "SELFPROF_THREADS?"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        EXPECT(config_find_misspelt((char *[]){(char *)cases[i][0], NULL}, &err) < 0);
        EXPECT_CONTAINS(err.text, cases[i][1]);
    }
    EXPECT_EQUAL(
        config_find_misspelt((char *[]){"SELFPROF_FREQ=1", "SELFPROF_RUN=x", "A=b", NULL}, &err),
        0);
}

TEST(patterns_expand_within_the_runs_folder)
{
    struct run run = {
        .first_pid = 10, .start_ns = INT64_C(1709251199) * 1000000000, .folder = "/start"};
    struct pattern_values values = {&run, 12, "app", (char *[]){"RANK=3", NULL}, .interval = 1};
    char path[PATH_MAX];
    EXPECT_EQUAL(pattern_expand("%e/%r.%p.%q{RANK}.%t.100%%", &values, path, &err), 0);
    EXPECT_TEXT(path, "/start/app/10.12.3.20240229T235959Z.100%");
    EXPECT_EQUAL(pattern_expand("/abs", &values, path, &err), 0);
    EXPECT_TEXT(path, "/abs");
}

TEST(a_run_is_joined_through_its_variable)
{
    struct run first;
    struct run second;
    char entry[RUN_ENTRY_BYTES];
    EXPECT(!run_join((char *[]){"SELFPROF_RUN=junk", NULL}, &first));
    first.first_pid = 77;
    run_format(&first, entry);
    EXPECT(run_join((char *[]){entry, NULL}, &second));
    EXPECT(second.first_pid == 77 && second.start_ns == first.start_ns);
    EXPECT_TEXT(second.folder, first.folder);
    EXPECT(!run_join((char *[]){entry, "SELFPROF_FREQ=5", NULL}, &second));
}
