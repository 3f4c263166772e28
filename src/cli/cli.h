// cli/cli.h: the selfprof command. Each subcommand has a file, and returns the exit status.
#pragma once
#include "output/format.h"
#include "source/perf_file.h"

enum {
    EXIT_USAGE = 2
};

int run_main(int argc, char **argv);
int top_main(int argc, char **argv);
int diff_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int report_main(int argc, char **argv);
int records_main(int argc, char **argv);
int list_main(int argc, char **argv);

// What subcommands lend each other.
void run_print_flags(FILE *out);
void top_print(FILE *out, const struct stacks *stacks, size_t rows, bool is_by_total);
bool event_works(const char *name);

// A flag's value that is not negative; a percent sign may follow. Complains about any other.
bool read_number(const char *text, double *out);
bool is_help_flag(const char *word);

// Prints "selfprof: ..." on stderr, made safe for a terminal.
void complain(const char *format, ...) PRINTF_LIKE(1);
// Prints text that came from a file in the same way, on stdout.
void print_safely(const char *text);
// Prints a subcommand's help: on stdout if it was asked for, and else as an error.
int usage(const char *command, bool was_asked);

// A file or "-", opened, with its first bytes read to tell what it is.
struct source {
    const char *name;
    int fd;
    char start[16];
    size_t start_bytes;
    uint64_t size; // 0 if unknown
};

// These complain on failure.
bool source_open(const char *path, struct source *out);
bool source_is_perf_data(const struct source *source);
// NULL on failure.
struct perf_file *source_open_perf_data(struct source *source);

// For struct recording: asks the servers of DEBUGINFOD_URLS. NULL if none is set.
char *(*debuginfod_fetcher(void))(const struct build_id *id, bool is_debug_file);
