#include "base/guard.h"
#include "base/text.h"
#include "cli/cli.h"

#include <selfprof.h>
#include <signal.h>
#include <stdarg.h>

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *arguments;
    const char *help;
} COMMANDS[] = {
    {"report", report_main, "FILE... [-o OUT] [-e EVENT]",
     "    Folds perf.data files and merges folded ones; - is standard input.\n"
     "    -o, --output OUT   write to OUT and not to standard output\n"
     "    -e, --event EVENT  of a perf.data file; by default the first that has samples\n"
     "    SELFPROF_THREADS, SELFPROF_INLINE and SELFPROF_LINES work as for the library.\n"},
    {"records", records_main, "[--stats] FILE",
     "    Prints the features and the records of a perf.data file.\n"
     "    --stats            only how many there are of each type\n"},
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

int usage(const char *command, bool was_asked)
{
    FILE *out = was_asked ? stdout : stderr;
    for (const struct command *it = COMMANDS; it < COMMANDS + COUNT_OF(COMMANDS); it++) {
        if (!command || strcmp(command, it->name) == 0)
            fprintf(out, "selfprof %s %s\n%s", it->name, it->arguments, it->help);
    }
    if (!command)
        fputs("\nTo profile a program: LD_PRELOAD=libselfprof.so PROGRAM\n", out);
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
    bool wants_help = text_choice(word, (const char *[]){"--help", "-h", "help", NULL}) >= 0;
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
