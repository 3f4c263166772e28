// selfprof run: profiles a command, and shows where its time went.
#include "base/clock.h"
#include "cli/cli.h"
#include "cli/input.h"
#include "cli/launch.h"
#include "config/pattern.h"
#include "event/event.h"

#include <ctype.h>
#include <getopt.h>
#include <glob.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define SHOWN_FUNCTIONS 10
#define FIRST_LONG_FLAG 256
#define MAX_FLAGS 32
// As env(1) has it, so that it is not taken for the command's own status.
#define EXIT_CANNOT_RUN 125

// SELFPROF_OUTPUT gives --output.
static char *flag_name(const struct option_text *option)
{
    char *name = must_format("%s", option->name + strlen(CONFIG_PREFIX));
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return name;
}

void run_print_flags(FILE *out)
{
    const struct option_text *option;
    for (size_t i = 0; (option = config_option(i)); i++) {
        AUTO_FREE char *name = flag_name(option);
        AUTO_FREE char *flag =
            must_format("%c%c%c --%s%s%s", option->letter ? '-' : ' ',
                        option->letter ? option->letter : ' ', option->letter ? ',' : ' ', name,
                        option->value ? " " : "[=0|1]", option->value ? option->value : "");
        fprintf(out, "    %-22s %s\n", flag, option->help);
    }
}

// Sets the variable of each flag. Returns -1 to go on, or else the exit status.
static int read_flags(int argc, char **argv)
{
    static struct option flags[MAX_FLAGS];
    char letters[2 * MAX_FLAGS] = "+h";
    const struct option_text *option;
    size_t count = 0;
    for (; (option = config_option(count)); count++) {
        flags[count] = (struct option){
            flag_name(option), option->value ? required_argument : optional_argument, NULL,
            option->letter ? option->letter : FIRST_LONG_FLAG + (int)count};
        if (option->letter)
            snprintf(strchr(letters, '\0'), 3, "%c%s", option->letter, option->value ? ":" : "");
    }
    flags[count] = (struct option){"help", no_argument, NULL, 'h'};

    uint32_t given = 0;
    for (int flag; (flag = getopt_long(argc, argv, letters, flags, NULL)) != -1;) {
        size_t index = 0;
        while (index < count && flags[index].val != flag)
            index++;
        if (index == count)
            return usage(argv[0], flag == 'h');
        // As with perf, -e and -o add up.
        const char *name = config_option(index)->name;
        bool adds = (flag == 'e' || flag == 'o') && given >> index & 1;
        AUTO_FREE char *value =
            must_format("%s%s%s", adds ? getenv(name) : "", adds ? "," : "", optarg ? optarg : "1");
        setenv(name, value, true);
        given |= 1U << index;
    }
    return optind == argc ? usage(argv[0], false) : -1;
}

static bool any_file_matches(const char *pattern)
{
    glob_t found = {0};
    bool any = glob(pattern, 0, NULL, &found) == 0;
    globfree(&found);
    return any;
}

// A page to look at and stacks for other tools, under a name that no earlier run has.
static void choose_default_output(void)
{
    for (unsigned number = 1;; number++) {
        AUTO_FREE char *stem =
            must_format(number > 1 ? "selfprof.%d-%u" : "selfprof.%d", getpid(), number);
        AUTO_FREE char *taken = must_format("%s.*", stem);
        AUTO_FREE char *outputs = must_format("%s.folded,%s.html", stem, stem);
        if (!any_file_matches(taken)) {
            setenv(CONFIG_PREFIX "OUTPUT", outputs, true);
            return;
        }
    }
}

static void print_hottest(const struct input_options *options, pid_t pid, int64_t since_ns)
{
    static struct stacks stacks;
    char pattern[2 * PATH_MAX];
    glob_t found = {0};
    pattern_as_glob(config_output(&options->config, 0), pid, pattern);
    glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat status;
        if (stat(found.gl_pathv[i], &status) == 0 && S_ISREG(status.st_mode) && status.st_size &&
            timespec_ns(status.st_mtim) >= since_ns)
            input_read(&found.gl_pathv[i], 1, options, &stacks);
    }
    globfree(&found);
    if (stacks.tree.nodes.count)
        top_print(stderr, &stacks, SHOWN_FUNCTIONS, false);
}

// Dies of the same signal, but leaves the core dump to the command.
static int pass_on(int status)
{
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    signal(WTERMSIG(status), SIG_DFL);
    sys_sigmask(SIG_SETMASK, ~SIGNAL_BIT(WTERMSIG(status)));
    raise(WTERMSIG(status));
    return 128 + WTERMSIG(status);
}

int run_main(int argc, char **argv)
{
    static struct input_options options;
    struct error err;
    int early = read_flags(argc, argv);
    if (early >= 0)
        return early;
    if (!input_options_init(&options, NULL))
        return EXIT_USAGE;
    if (!options.config.outputs.count)
        choose_default_output();
    if (options.config.verbose == TOGGLE_AUTO)
        setenv(CONFIG_PREFIX "VERBOSE", "1", true);
    input_options_init(&options, NULL);

    AUTO_FREE char *library = launch_find_library();
    if (!library)
        return EXIT_CANNOT_RUN;
    if (launch_check_program(argv[optind], &err) < 0) {
        complain("%s", err.text);
        return EXIT_CANNOT_RUN;
    }
    pid_t pid;
    int64_t since_ns = clock_ns(CLOCK_REALTIME_COARSE);
    int status = launch_and_wait(library, argv + optind, &pid);
    // The counts of different events do not add up.
    struct event_list events = {0};
    if (options.config.verbose != TOGGLE_OFF &&
        event_list_parse(options.config.events, &events, &err) == 0 && events.all.count == 1)
        print_hottest(&options, pid, since_ns);
    event_list_clear(&events);
    return pass_on(status);
}
