#include "config/config.h"

#include "base/clock.h"
#include "base/text.h"
#include "config/pattern.h"
#include "config/run.h"
#include "config/value.h"

#include <string.h>

static bool parse_outputs(const char *text, void *field, struct error *why)
{
    struct output_patterns *outputs = field;
    char *out = outputs->text;
    for (const char *end; *text; text = *end ? end + 1 : end) {
        end = strchrnul(text, ',');
        size_t length = text_trim(&text, (size_t)(end - text));
        if (!length)
            continue;
        *(char *)mempcpy(out, text, length) = '\0';
        if (outputs->count == CONFIG_MAX_OUTPUTS || pattern_check(out, why) < 0)
            return false;
        outputs->count++;
        out += length + 1;
    }
    return true;
}

static bool parse_freq(const char *text, void *field, UNUSED struct error *why)
{
    static const struct unit units[] = {{"", 1}, {"hz", 1}, {"k", 1000}, {"khz", 1000}, {0}};
    double hz;
    if (!value_number(text, units, &hz) || hz < 1 || hz > CONFIG_MAX_FREQ_HZ)
        return false;
    *(int64_t *)field = (int64_t)((double)NS_PER_S / hz);
    return true;
}

static bool parse_engine(const char *text, void *field, UNUSED struct error *why)
{
    static const char *const words[] = {
        [ENGINE_AUTO] = "auto", [ENGINE_PERF] = "perf", [ENGINE_TIMER] = "timer", NULL};
    int index = text_choice(text, words);
    *(enum engine_kind *)field = (enum engine_kind)MAX(index, 0);
    return index >= 0;
}

static bool parse_flag(const char *text, void *field, UNUSED struct error *why)
{
    return value_flag(text, field);
}

static bool parse_toggle(const char *text, void *field, UNUSED struct error *why)
{
    bool on;
    if (!value_flag(text, &on))
        return strcasecmp(text, "auto") == 0;
    *(enum toggle *)field = on ? TOGGLE_ON : TOGGLE_OFF;
    return true;
}

static bool parse_text(const char *text, void *field, UNUSED struct error *why)
{
    return strlen(text) < CONFIG_TEXT_BYTES && memcpy(field, text, strlen(text) + 1);
}

static bool parse_period(const char *text, void *field, UNUSED struct error *why)
{
    static const struct unit units[] = {{"", 1}, {"k", 1e3}, {"m", 1e6}, {"g", 1e9}, {0}};
    double events = 0;
    if (*text && (!value_number(text, units, &events) || events < 1 || events > 1e18))
        return false;
    *(uint64_t *)field = (uint64_t)events;
    return events == (double)(uint64_t)events;
}

static bool parse_time(const char *text, void *field, UNUSED struct error *why)
{
    static const struct unit units[] = {{"", 1e9},     {"ms", 1e6},    {"s", 1e9},
                                        {"sec", 1e9},  {"m", 60e9},    {"min", 60e9},
                                        {"h", 3600e9}, {"d", 86400e9}, {0}};
    double ns = 0;
    if (!value_number(text, units, &ns) || ns > 1e18)
        return false;
    *(int64_t *)field = (int64_t)ns;
    return true;
}

static bool parse_delay(const char *text, void *field, struct error *why)
{
    *(int64_t *)field = CONFIG_MANUAL;
    return strcasecmp(text, "manual") == 0 || parse_time(text, field, why);
}

static bool parse_interval(const char *text, void *field, struct error *why)
{
    return parse_time(text, field, why) &&
           (!*(int64_t *)field || *(int64_t *)field >= 100 * NS_PER_MS);
}

// The host's faults and children must stay its own.
static bool parse_signal(const char *text, void *field, UNUSED struct error *why)
{
    static const struct unit no_unit[] = {{"", 1}, {0}};
    static const int named[] = {SIGUSR1, SIGUSR2, SIGHUP,   SIGQUIT,
                                SIGPROF, SIGURG,  SIGWINCH, SIGPWR};
    double number = 0;
    value_number(text, no_unit, &number);
    text += strncasecmp(text, "SIG", 3) == 0 ? 3 : 0;
    int *signal = field;
    *signal = number >= SIGRTMIN && number <= SIGRTMAX ? (int)number : 0;
    for (size_t i = 0; i < COUNT_OF(named); i++) {
        if (number == named[i] || strcasecmp(text, sigabbrev_np(named[i])) == 0)
            *signal = named[i];
    }
    return *signal || !*text;
}

#define FIELD(name) offsetof(struct config, name)

static const struct option {
    struct option_text text;
    const char *fallback;
    const char *accepts;
    // May leave a more exact reason in `why`.
    bool (*parse)(const char *text, void *field, struct error *why);
    size_t offset;
} OPTIONS[] = {
    {{CONFIG_PREFIX "OUTPUT", 'o', "FILES", "by their ending: .html, .pb.gz, .data, or folded"},
     "",
     "up to 8 file names, separated by commas",
     parse_outputs,
     FIELD(outputs)},
    {{CONFIG_PREFIX "FREQ", 'F', "HZ", "samples per second of each thread"},
     STRINGIFY(CONFIG_DEFAULT_HZ),
     "a rate from 1 to 100k, such as 997 or 1kHz",
     parse_freq,
     FIELD(period_ns)},
    {{CONFIG_PREFIX "EVENT", 'e', "EVENTS", "cpu, wall, offcpu, or events in perf's syntax"},
     "cpu",
     "a list of under 1,024 bytes",
     parse_text,
     FIELD(events)},
    {{CONFIG_PREFIX "PERIOD", 'c', "N", "one sample for this many events"},
     "",
     "a whole number of events, such as 50 or 1M",
     parse_period,
     FIELD(event_period)},
    {{CONFIG_PREFIX "STAT", 0, "EVENTS", "events to count in total"},
     "",
     "a list of under 1,024 bytes",
     parse_text,
     FIELD(stat)},
    {{CONFIG_PREFIX "DELAY", 0, "TIME", "start this late, or when the program asks: manual"},
     "0",
     "a time such as 30s or 5m, or manual",
     parse_delay,
     FIELD(delay_ns)},
    {{CONFIG_PREFIX "DURATION", 0, "TIME", "stop after this long"},
     "0",
     "a time such as 30s or 5m",
     parse_time,
     FIELD(duration_ns)},
    {{CONFIG_PREFIX "INTERVAL", 0, "TIME", "begin a new file this often"},
     "0",
     "a time of at least 100ms, such as 30s or 5m",
     parse_interval,
     FIELD(interval_ns)},
    {{CONFIG_PREFIX "SIGNAL", 0, "NAME", "write the profile so far on this signal"},
     "",
     "USR1, USR2, HUP, QUIT, PROF, URG, WINCH, PWR or a real-time signal's number",
     parse_signal,
     FIELD(signal)},
    {{CONFIG_PREFIX "ENGINE", 0, "NAME", "force perf or timer"},
     "auto",
     "auto, perf or timer",
     parse_engine,
     FIELD(engine)},
    {{CONFIG_PREFIX "THREADS", 0, NULL, "keep threads of one name apart"},
     "0",
     "0 or 1",
     parse_flag,
     FIELD(threads)},
    {{CONFIG_PREFIX "INLINE", 0, NULL, "inlined frames, from separate debug files too"},
     "auto",
     "auto, 0 or 1",
     parse_toggle,
     FIELD(inlines)},
    {{CONFIG_PREFIX "LINES", 0, NULL, "file and line in each frame"},
     "0",
     "0 or 1",
     parse_flag,
     FIELD(lines)},
    {{CONFIG_PREFIX "ONLY", 0, "GLOB", "profile only programs of this name"},
     "",
     "a glob of under 1,024 bytes",
     parse_text,
     FIELD(only)},
    {{CONFIG_PREFIX "VERBOSE", 0, NULL, "with 0, print nothing"},
     "auto",
     "auto, 0 or 1",
     parse_toggle,
     FIELD(verbose)},
};

const struct option_text *config_option(size_t index)
{
    return index < COUNT_OF(OPTIONS) ? &OPTIONS[index].text : NULL;
}

const char *environment_get(char *const *environment, const char *name, size_t length)
{
    for (; environment && *environment; environment++) {
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return *environment + length + 1;
    }
    return NULL;
}

static int read_option(const struct option *option, char *const *environment, struct config *config,
                       struct error *err)
{
    const char *typed = environment_get(environment, option->text.name, strlen(option->text.name));
    size_t length = typed ? text_trim(&typed, strlen(typed)) : 0;
    char text[sizeof(config->outputs.text)];
    if (!length)
        length = strlen(typed = option->fallback);
    *(char *)mempcpy(text, typed, MIN(length, sizeof(text) - 1)) = '\0';

    struct error why;
    error_set(&why, 0, "it takes %s", option->accepts);
    if (length < sizeof(text) && option->parse(text, (char *)config + option->offset, &why))
        return 0;
    return error_set(err, -EINVAL, "%s=%.200s: %s", option->text.name, text, why.text);
}

int config_read(char *const *environment, struct config *config, struct error *err)
{
    memset(config, 0, sizeof(*config));
    int rc = 0;
    struct error later;
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++) {
        if (read_option(&OPTIONS[i], environment, config, rc ? &later : err) < 0)
            rc = -EINVAL;
    }
    for (unsigned i = 0; i < config->outputs.count; i++)
        config->has_details |= file_kind_of(config_output(config, i), NULL) == FILE_PPROF;
    // For our own clocks an event is a nanosecond, as for perf's, if nothing else is sampled.
    if (config->event_period &&
        text_choice(config->events, (const char *[]){"cpu", "wall", "offcpu", NULL}) >= 0) {
        config->period_ns = (int64_t)config->event_period;
        if (rc == 0 &&
            (config->period_ns < NS_PER_S / CONFIG_MAX_FREQ_HZ || config->period_ns > NS_PER_S))
            rc = error_set(err, -EINVAL,
                           CONFIG_PREFIX "PERIOD counts nanoseconds of %s time, from 10k to 1G",
                           config->events);
    }
    return rc;
}

static int check_name(const char *name, size_t length, struct error *err)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++) {
        const char *known = OPTIONS[i].text.name;
        size_t known_length = strlen(known);
        if (length == known_length && strncmp(name, known, length) == 0)
            return 0;
        // FREQUENCY for FREQ and OUT for OUTPUT are nearer than their edit distance says.
        size_t distance = strncasecmp(name, known, MIN(length, known_length)) == 0
                              ? 0
                              : text_distance(name, length, known, known_length);
        if (distance < least) {
            least = distance;
            nearest = known;
        }
    }
    return error_set(err, -EINVAL, "%.*s is not an option and is ignored; did you mean %s?",
                     (int)MIN(length, 80), name, nearest);
}

bool config_is_given(char *const *environment)
{
    while (environment && *environment &&
           strncmp(*environment, CONFIG_PREFIX, strlen(CONFIG_PREFIX)) != 0)
        environment++;
    return environment && *environment;
}

int config_find_misspelt(char *const *environment, struct error *err)
{
    for (; environment && *environment; environment++) {
        const char *entry = *environment;
        size_t length = strcspn(entry, "=");
        bool is_ours = strncasecmp(entry, CONFIG_PREFIX, strlen(CONFIG_PREFIX)) == 0 &&
                       strncmp(entry, RUN_VARIABLE "=", strlen(RUN_VARIABLE "=")) != 0;
        if (is_ours && entry[length] && entry[length + 1] && check_name(entry, length, err) < 0)
            return -EINVAL;
    }
    return 0;
}

unsigned config_output_count(const struct config *config)
{
    return MAX(config->outputs.count, 1);
}

const char *config_output(const struct config *config, unsigned index)
{
    const char *pattern = config->outputs.count ? config->outputs.text
                          : config->interval_ns ? CONFIG_DEFAULT_INTERVAL_OUTPUT
                                                : CONFIG_DEFAULT_OUTPUT;
    while (index--)
        pattern += strlen(pattern) + 1;
    return pattern;
}
