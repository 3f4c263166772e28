#include "event/catalog.h"

#include "base/lines.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>

const char *catalog_pmu_folder = "/sys/bus/event_source/devices";
const char *catalog_tracing_folder = "/sys/kernel/tracing";

// Each entry is a list of spellings, with the usual one first, and its index is its number.
static const char *const HARDWARE[] = {"cycles|cpu-cycles",
                                       "instructions",
                                       "cache-references",
                                       "cache-misses",
                                       "branches|branch-instructions",
                                       "branch-misses",
                                       "bus-cycles",
                                       "stalled-cycles-frontend|idle-cycles-frontend",
                                       "stalled-cycles-backend|idle-cycles-backend",
                                       "ref-cycles",
                                       NULL};
static const char *const SOFTWARE[] = {"cpu-clock",
                                       "task-clock",
                                       "page-faults|faults",
                                       "context-switches|cs",
                                       "cpu-migrations|migrations",
                                       "minor-faults",
                                       "major-faults",
                                       "alignment-faults",
                                       "emulation-faults",
                                       "dummy",
                                       "bpf-output",
                                       "cgroup-switches",
                                       NULL};
static const char *const CACHES[] = {"L1-dcache|l1-d|l1d|L1-data",
                                     "L1-icache|l1-i|l1i|L1-instruction",
                                     "LLC|L2",
                                     "dTLB|d-tlb|Data-TLB",
                                     "iTLB|i-tlb|Instruction-TLB",
                                     "branch|bpu|btb|bpc",
                                     "node",
                                     NULL};
static const char *const OPERATIONS[] = {"loads|load|read", "stores|store|write",
                                         "prefetches|prefetch|speculative-read|speculative-load",
                                         NULL};
static const char *const RESULTS[] = {"refs|Reference|ops|access", "misses|miss", NULL};

static int usual_length(const char *spellings)
{
    return (int)strcspn(spellings, "|");
}

// The entry that *text starts with, up to a dash or its end, or -1. Moves *text past both.
static int take_word(const char *const *entries, const char **text, bool is_whole)
{
    for (int i = 0; entries[i]; i++) {
        for (const char *word = entries[i]; *word; word += *word == '|') {
            size_t length = (size_t)usual_length(word);
            bool starts = strncasecmp(*text, word, length) == 0;
            if (starts && (!(*text)[length] || (!is_whole && (*text)[length] == '-'))) {
                *text += length + ((*text)[length] == '-');
                return i;
            }
            word += length;
        }
    }
    return -1;
}

static bool find_cache(const char *name, struct perf_event_attr *attr)
{
    int cache = take_word(CACHES, &name, false);
    int operation = take_word(OPERATIONS, &name, false);
    int result = take_word(RESULTS, &name, false);
    attr->type = PERF_TYPE_HW_CACHE;
    attr->config = (uint64_t)(MAX(cache, 0) | MAX(operation, 0) << 8 | MAX(result, 0) << 16);
    return cache >= 0 && !*name;
}

static bool find_raw(const char *name, struct perf_event_attr *attr)
{
    size_t digits = strspn(name + 1, "0123456789abcdefABCDEF");
    attr->type = PERF_TYPE_RAW;
    attr->config = strtoull(name + 1, NULL, 16);
    return name[0] == 'r' && digits && digits <= 16 && !name[1 + digits];
}

bool catalog_find(const char *name, struct perf_event_attr *attr)
{
    int hardware = take_word(HARDWARE, &(const char *){name}, true);
    int software = take_word(SOFTWARE, &(const char *){name}, true);
    attr->type = hardware >= 0 ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE;
    attr->config = (uint64_t)MAX(hardware, software);
    return hardware >= 0 || software >= 0 || find_cache(name, attr) ||
           (name[0] && find_raw(name, attr));
}

static char *cache_name(uint64_t config)
{
    static const char *const singular[] = {"load", "store", "prefetch"};
    const char *cache = CACHES[config & 0xff];
    size_t operation = config >> 8 & 0xff;
    bool is_miss = config >> 16;
    const char *doing = is_miss ? singular[operation] : OPERATIONS[operation];
    return must_format("%.*s-%.*s%s", usual_length(cache), cache, usual_length(doing), doing,
                       is_miss ? "-misses" : "");
}

char *catalog_name_of(const struct perf_event_attr *attr)
{
    uint64_t config = attr->config & UINT32_MAX; // the rest picks a PMU
    const char *known = NULL;
    if (attr->type == PERF_TYPE_HARDWARE && config < COUNT_OF(HARDWARE))
        known = HARDWARE[config];
    if (attr->type == PERF_TYPE_SOFTWARE && config < COUNT_OF(SOFTWARE))
        known = SOFTWARE[config];
    if (known)
        return must_format("%.*s", usual_length(known), known);
    if (attr->type == PERF_TYPE_HW_CACHE && (config & 0xff) < PERF_COUNT_HW_CACHE_MAX &&
        (config >> 8 & 0xff) < PERF_COUNT_HW_CACHE_OP_MAX)
        return cache_name(config);
    if (attr->type == PERF_TYPE_RAW)
        return must_format("r%" PRIx64, (uint64_t)attr->config);
    return must_format("%u/config=%#" PRIx64 "/", attr->type, (uint64_t)attr->config);
}

int catalog_find_tracepoint(const char *subsystem, const char *name, struct perf_event_attr *attr)
{
    char id[32];
    AUTO_FREE char *events = must_format("%s/events", catalog_tracing_folder);
    AUTO_FREE char *path = must_format("%s/%s/%s/id", events, subsystem, name);
    if (!read_small_file(path, id, sizeof(id)))
        return errno == EACCES || access(events, X_OK) < 0 ? -EACCES : -ENOENT;
    attr->type = PERF_TYPE_TRACEPOINT;
    attr->config = strtoull(id, NULL, 10);
    return 0;
}

struct visit {
    catalog_visitor *visit;
    void *context;
};

static void visit_built_in(const struct visit *to, uint32_t type, uint64_t config, const char *kind)
{
    AUTO_FREE char *name =
        catalog_name_of(&(struct perf_event_attr){.type = type, .config = config});
    to->visit(to->context, name, kind);
}

static void visit_pmus(const struct visit *to)
{
    AUTO_FREE char *pattern = must_format("%s/*/events/*", catalog_pmu_folder);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *pmu = found.gl_pathv[i] + strlen(catalog_pmu_folder) + 1;
        AUTO_FREE char *name = must_format("%.*s/%s/", (int)strcspn(pmu, "/"), pmu, basename(pmu));
        // The others give an event's unit or scale.
        if (!strchr(basename(pmu), '.'))
            to->visit(to->context, name, "PMU");
    }
    globfree(&found);
}

static void visit_tracepoint(void *context, char *line, UNUSED size_t length)
{
    const struct visit *to = context;
    to->visit(to->context, line, "tracepoint");
}

void catalog_visit(catalog_visitor *visit, void *context, bool with_tracepoints)
{
    struct visit to = {visit, context};
    for (uint64_t i = 0; SOFTWARE[i]; i++) {
        if (i != PERF_COUNT_SW_DUMMY && i != PERF_COUNT_SW_BPF_OUTPUT)
            visit_built_in(&to, PERF_TYPE_SOFTWARE, i, "software");
    }
    for (uint64_t i = 0; HARDWARE[i]; i++)
        visit_built_in(&to, PERF_TYPE_HARDWARE, i, "hardware");
    for (uint64_t i = 0; i < (uint64_t)PERF_COUNT_HW_CACHE_MAX * 6; i++)
        visit_built_in(&to, PERF_TYPE_HW_CACHE, i / 6 | i / 2 % 3 << 8 | i % 2 << 16, "cache");
    visit_pmus(&to);

    AUTO_FREE char *path = must_format("%s/available_events", catalog_tracing_folder);
    AUTO_CLOSE int fd = with_tracepoints ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0)
        lines_read(fd, &(off_t){0}, visit_tracepoint, &to);
}

struct nearest {
    const char *typed;
    char name[256];
    size_t distance;
};

static void consider(void *context, const char *name, UNUSED const char *kind)
{
    struct nearest *nearest = context;
    size_t distance =
        text_distance(nearest->typed, strnlen(nearest->typed, 200), name, strlen(name));
    if (distance < nearest->distance) {
        nearest->distance = distance;
        snprintf(nearest->name, sizeof(nearest->name), "%s", name);
    }
}

int catalog_suggest(const char *name, struct error *err)
{
    static const char *const ours[] = {"cpu", "wall", "offcpu"};
    struct nearest nearest = {.typed = name, .distance = SIZE_MAX};
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        consider(&nearest, ours[i], NULL);
    catalog_visit(consider, &nearest, strchr(name, ':'));
    return error_set(err, -EINVAL, "there is no event %.200s; did you mean %s?", name,
                     nearest.name);
}
