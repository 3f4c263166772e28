// config/config.h: the user's options. Allocates nothing, so the constructor can read them before
// the engine is loaded.
#pragma once
#include "base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define CONFIG_PREFIX "SELFPROF_"
#define CONFIG_DEFAULT_OUTPUT "selfprof.%r.folded"
#define CONFIG_DEFAULT_HZ 997

enum {
    CONFIG_MAX_OUTPUTS = 8,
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
    enum engine_kind engine;
    bool threads;
    enum toggle inlines;
    bool lines;
    char only[NAME_MAX + 1];
    enum toggle verbose;
};

// Reads every option from `environment`. After a bad value, the first is described in `err` and
// the other options are still set.
int config_read(char *const *environment, struct config *config, struct error *err);

// Describes the first SELFPROF_ variable that is no option. Returns 0 if there is none.
int config_find_misspelt(char *const *environment, struct error *err);

unsigned config_output_count(const struct config *config);
const char *config_output(const struct config *config, unsigned index);

// As getenv(), which a host such as bash replaces with its own.
const char *environment_get(char *const *environment, const char *name, size_t length);
