// config/config.h: the user's options. Allocates nothing, so the constructor can read them before
// the engine is loaded.
#pragma once
#include "base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define CONFIG_PREFIX "SELFPROF_"
#define CONFIG_DEFAULT_OUTPUT "selfprof.%r.folded"
#define CONFIG_DEFAULT_INTERVAL_OUTPUT "selfprof.%r.%t.%n.folded"
#define CONFIG_DEFAULT_HZ 997
// As a delay: until the program calls selfprof_start().
#define CONFIG_MANUAL INT64_MAX

enum {
    CONFIG_MAX_OUTPUTS = 8,
    CONFIG_MAX_FILES = 32, // outputs times events
    CONFIG_TEXT_BYTES = 1024,
    CONFIG_MAX_FREQ_HZ = 100000,
};

enum engine_kind {
    ENGINE_AUTO,
    ENGINE_PERF,
    ENGINE_TIMER,
};

enum toggle {
    TOGGLE_AUTO,
    TOGGLE_OFF,
    TOGGLE_ON,
};

struct output_patterns {
    unsigned count;      // 0 for the default name
    char text[PATH_MAX]; // the patterns, each ended by a NUL
};

struct config {
    struct output_patterns outputs;
    int64_t period_ns;
    char events[CONFIG_TEXT_BYTES];
    uint64_t event_period; // 0 if unset
    char stat[CONFIG_TEXT_BYTES];
    int64_t delay_ns; // CONFIG_MANUAL, or else as the next two: 0 if unset
    int64_t duration_ns;
    int64_t interval_ns;
    int signal; // 0 if unset
    enum engine_kind engine;
    bool threads;
    enum toggle inlines;
    bool lines;
    bool has_details; // some output wants them; see base/details.h
    char only[CONFIG_TEXT_BYTES];
    enum toggle verbose;
};

struct option_text {
    const char *name;  // of the variable
    char letter;       // of its short flag, or 0
    const char *value; // what the flag takes; NULL for one that turns something on
    const char *help;
};

// NULL past the last.
const struct option_text *config_option(size_t index);

// Reads every option from `environment`. After a bad value, the first is described in `err` and
// the other options are still set.
int config_read(char *const *environment, struct config *config, struct error *err);

// Whether any SELFPROF_ variable is set.
bool config_is_given(char *const *environment);

// Describes the first SELFPROF_ variable that is no option. Returns 0 if there is none.
int config_find_misspelt(char *const *environment, struct error *err);

unsigned config_output_count(const struct config *config);
const char *config_output(const struct config *config, unsigned index);

// As getenv(), which a host such as bash replaces with its own.
const char *environment_get(char *const *environment, const char *name, size_t length);
