#include "base/guard.h"
#include "base/text.h"
#include "cli/cli.h"
#include "config/value.h"

#include <selfprof.h>
#include <signal.h>
#include <stdarg.h>

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *arguments;
    const char *help;
} COMMANDS[] = {
    {"run", run_main, "[FLAGS] [--] COMMAND...",
     "    Profiles a command, writes a page and folded stacks, and shows the hottest functions.\n"
     "    Each flag sets the SELFPROF_ variable of its name.\n"},
    {"top", top_main, "FILE... [-n ROWS] [-t] [-f FUNCTION] [-e EVENT]",
     "    Shows self and total for each function.\n"
     "    -n, --rows ROWS        how many; 30 by default\n"
     "    -t, --total            order by total, not by self\n"
     "    -f, --function NAME    show the callers and callees of one\n"},
    {"diff", diff_main, "BEFORE AFTER [-n ROWS] [-o OUT] [-T POINTS] [-e EVENT]",
     "    Shows how each function's share has changed.\n"
     "    -o, --output OUT       a .html page, or else two-column stacks for flamegraph.pl\n"
     "    -T, --threshold POINTS exit with 3 if a share grew by more, beyond noise\n"},
    {"report", report_main, "FILE... [-o OUT] [-e EVENT]",
     "    Merges folded, perf.data, pprof and .html files; - is standard input.\n"
     "    -o, --output OUT       .html, .pb.gz or folded, but not .data; by default stdout\n"
     "    -e, --event EVENT      of a perf.data file; by default the first that has samples\n"
     "    SELFPROF_THREADS, SELFPROF_INLINE and SELFPROF_LINES work as for the library.\n"},
    {"doctor", doctor_main, "",
     "    Shows what this user gets on this machine, and how to get more.\n"},
    {"records", records_main, "[--stats] FILE",
     "    Prints the features and the records of a perf.data file.\n"
     "    --stats                only how many there are of each type\n"},
    {"list", list_main, "[WORD]",
     "    Shows the events that work here, for this user; with WORD, those that hold it.\n"},
};

static void print_to(FILE *out, char *text)
{
    text_make_printable(text, strlen(text));
    fputs(text, out);
    free(text);
}

void print_safely(const char *text)
{
    print_to(stdout, must_format("%s", text));
}

void complain(const char *format, ...)
{
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    fflush(stdout);
    print_to(stderr, must_format("selfprof: %s", text));
    fputc('\n', stderr);
}

bool read_number(const char *text, double *out)
{
    static const struct unit units[] = {{"", 1}, {"%", 1}, {0}};
    bool is_number = value_number(text + strspn(text, " "), units, out) && *out < 1e15;
    if (!is_number)
        complain("%s is not a number", text);
    return is_number;
}

bool is_help_flag(const char *word)
{
    return text_choice(word, (const char *[]){"--help", "-h", "help", NULL}) >= 0;
}

int usage(const char *command, bool was_asked)
{
    FILE *out = was_asked ? stdout : stderr;
    for (const struct command *it = COMMANDS; it < COMMANDS + COUNT_OF(COMMANDS); it++) {
        if (command && strcmp(command, it->name) != 0)
            continue;
        fprintf(out, "selfprof %s %s\n%s", it->name, it->arguments, it->help);
        if (it->run == run_main)
            run_print_flags(out);
    }
    if (!command)
        fputs("\nWithout this command: LD_PRELOAD=libselfprof.so PROGRAM\n", out);
    return was_asked ? EXIT_SUCCESS : EXIT_USAGE;
}

struct invocation {
    int argc;
    char **argv;
    int status;
};

static int dispatch(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    for (const struct command *it = COMMANDS; it < COMMANDS + COUNT_OF(COMMANDS); it++) {
        if (strcmp(word, it->name) == 0)
            return it->run(argc - 1, argv + 1);
    }
    if (strcmp(word, "--version") == 0)
        return puts("selfprof " SELFPROF_VERSION) < 0;
    bool wants_help = is_help_flag(word);
    if (word[0] && !wants_help)
        complain("there is no command %s", word);
    return usage(NULL, wants_help);
}

static void run(void *context)
{
    struct invocation *invocation = context;
    invocation->status = dispatch(invocation->argc, invocation->argv);
}

// A damaged binary that a recording names should cost its names, as it does in the library.
static void on_fault(UNUSED int number)
{
    guard_abandon();
}

int main(int argc, char **argv)
{
    static char signal_stack[64 * KIB];
    static const int faults[] = {SIGSEGV, SIGBUS, SIGABRT};
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof(signal_stack)}, NULL);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigaction(faults[i],
                  &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK | SA_NODEFER},
                  NULL);

    struct invocation invocation = {argc, argv, EXIT_FAILURE};
    if (!guard_run(run, &invocation))
        fputs("selfprof: out of memory, or an internal fault\n", stderr);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("selfprof: cannot write the output");
        return EXIT_FAILURE;
    }
    return invocation.status;
}
