#include "config/run.h"

#include "base/clock.h"
#include "base/table.h"

#include <inttypes.h>
#include <string.h>

// Whoever sets one of these anew inside a run, say in a profiled shell, means a new run.
static uint64_t hash_options(char *const *environment)
{
    static const char *const names[] = {CONFIG_PREFIX "OUTPUT", CONFIG_PREFIX "FREQ",
                                        CONFIG_PREFIX "EVENT", CONFIG_PREFIX "PERIOD",
                                        CONFIG_PREFIX "INTERVAL"};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = environment_get(environment, names[i], strlen(names[i]));
        hash = hash_mix(hash + hash_bytes(value, value ? strlen(value) : 0));
    }
    return hash;
}

static bool parse(const char *text, struct run *run)
{
    uint64_t fields[5];
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        char *end;
        fields[i] = strtoull(text, &end, 10);
        if (end == text || *end != ':')
            return false;
        text = end + 1;
    }
    run->first_pid = (pid_t)fields[0];
    run->start_ns = (int64_t)fields[1];
    run->number = (unsigned)fields[2];
    run->options = fields[3];
    run->start_monotonic_ns = (int64_t)fields[4];
    return (size_t)snprintf(run->folder, sizeof(run->folder), "%s", text) < sizeof(run->folder);
}

bool run_join(char *const *environment, struct run *run)
{
    uint64_t options = hash_options(environment);
    const char *text = environment_get(environment, RUN_VARIABLE, strlen(RUN_VARIABLE));
    if (text && parse(text, run) && run->options == options)
        return true;

    run->first_pid = sys_getpid();
    run->start_ns = clock_ns(CLOCK_REALTIME);
    run->start_monotonic_ns = clock_now_ns();
    run->number = 1;
    run->options = options;
    if (!getcwd(run->folder, sizeof(run->folder)))
        memcpy(run->folder, ".", 2);
    return false;
}

void run_format(const struct run *run, char entry[RUN_ENTRY_BYTES])
{
    snprintf(entry, RUN_ENTRY_BYTES, RUN_VARIABLE "=%d:%" PRId64 ":%u:%" PRIu64 ":%" PRId64 ":%s",
             run->first_pid, run->start_ns, run->number, run->options, run->start_monotonic_ns,
             run->folder);
}
