// selfprof records: prints what a perf.data file holds.
#include "cli/cli.h"

#include <getopt.h>
#include <inttypes.h>

#define SHOWN_BYTES 32

static void print_feature(const struct feature *feature)
{
    static const char *const names[] = {NULL,
                                        "TRACING_DATA",
                                        "BUILD_ID",
                                        "HOSTNAME",
                                        "OSRELEASE",
                                        "VERSION",
                                        "ARCH",
                                        "NRCPUS",
                                        "CPUDESC",
                                        "CPUID",
                                        "TOTAL_MEM",
                                        "CMDLINE",
                                        "EVENT_DESC",
                                        "CPU_TOPOLOGY",
                                        "NUMA_TOPOLOGY",
                                        "BRANCH_STACK",
                                        "PMU_MAPPINGS",
                                        "GROUP_DESC",
                                        "AUXTRACE",
                                        "STAT",
                                        "CACHE",
                                        "SAMPLE_TIME",
                                        "MEM_TOPOLOGY",
                                        "CLOCKID",
                                        "DIR_FORMAT",
                                        "BPF_PROG_INFO",
                                        "BPF_BTF",
                                        "COMPRESSED",
                                        "CPU_PMU_CAPS",
                                        "CLOCK_DATA",
                                        "HYBRID_TOPOLOGY",
                                        "PMU_CAPS"};
    if (feature->id && feature->id < COUNT_OF(names))
        printf("# %s: ", names[feature->id]);
    else
        printf("# feature %" PRIu64 ": ", feature->id);
    if (feature->text)
        print_safely(feature->text);
    else
        printf("%zu bytes", feature->size);
    putchar('\n');
}

static void print_bytes(const uint8_t *bytes, size_t count)
{
    if (count > SHOWN_BYTES)
        printf("(%zu bytes)", count);
    for (size_t i = 0; count <= SHOWN_BYTES && i < count; i++)
        printf("%02x", bytes[i]);
}

// How much of the file's description has been printed. A pipe's comes bit by bit.
struct shown {
    size_t features;
    size_t events;
    size_t builds;
};

static void print_description(const struct perf_file *file, struct shown *shown)
{
    while (shown->features < file->features.count)
        print_feature(&file->features.items[shown->features++]);
    while (shown->events < file->events.count) {
        const struct file_event *event = file->events.items[shown->events++];
        fputs("# event: ", stdout);
        print_safely(event->name);
        printf(" type=%u config=%#llx %s=%llu sample_type=%#llx\n", event->attr.type,
               event->attr.config, event->attr.freq ? "freq" : "period", event->attr.sample_period,
               event->attr.sample_type);
    }
    while (shown->builds < file->builds.count) {
        const struct known_build *build = &file->builds.items[shown->builds++];
        fputs("# build id: ", stdout);
        print_bytes(build->id.bytes, build->id.size);
        putchar(' ');
        print_safely(build->path);
        putchar('\n');
    }
}

static void print_field(UNUSED void *context, const struct field_value *value)
{
    printf(" %s=", value->name);
    if (value->kind == VALUE_TEXT) {
        print_safely(value->data);
    } else if (value->kind == VALUE_BYTES) {
        print_bytes(value->data, value->number);
    } else if (value->kind == VALUE_WORDS) {
        struct cursor words = cursor_over(value->data, value->number * sizeof(uint64_t));
        for (size_t i = 0; i < value->number; i++)
            printf("%s%#" PRIx64, i ? "," : "", cursor_u64(&words));
    } else if (value->kind == VALUE_SIGNED) {
        printf("%" PRId32, (int32_t)value->number);
    } else {
        printf(value->kind == VALUE_HEX ? "%#" PRIx64 : "%" PRIu64, value->number);
    }
}

static void print_record(const struct perf_file *file, const struct record *record,
                         struct bytes raw)
{
    printf("%" PRIu64 " ", file->record_offset);
    if (record_type_name(record->type))
        printf("%s misc=%#x", record_type_name(record->type), record->misc);
    else
        printf("UNKNOWN type=%" PRIu32 " size=%zu", record->type, raw.count);
    record_visit(&file->layouts, raw.items, raw.count, print_field, NULL);
    putchar('\n');
}

static int print_file(struct perf_file *file, bool only_counts, struct error *err)
{
    uint64_t counts[RECORD_TYPES] = {0}; // no record has type 0, so that counts the unknown ones
    struct shown shown = {0};
    struct record record;
    struct bytes raw;
    int rc;
    do {
        if (!only_counts)
            print_description(file, &shown);
        if ((rc = perf_file_next(file, &record, &raw, err)) > 0)
            counts[record_type_name(record.type) ? record.type : 0]++;
        if (rc > 0 && !only_counts)
            print_record(file, &record, raw);
    } while (rc > 0);

    for (uint32_t type = 1; only_counts && type <= RECORD_TYPES; type++) {
        if (counts[type % RECORD_TYPES])
            printf("%s %" PRIu64 "\n", record_type_name(type) ? record_type_name(type) : "UNKNOWN",
                   counts[type % RECORD_TYPES]);
    }
    return rc;
}

int records_main(int argc, char **argv)
{
    static const struct option options[] = {
        {"stats", no_argument, NULL, 's'}, {"help", no_argument, NULL, 'h'}, {0}};
    bool only_counts = false;
    for (int letter; (letter = getopt_long(argc, argv, "h", options, NULL)) != -1;
         only_counts = true) {
        if (letter != 's')
            return usage(argv[0], letter == 'h');
    }
    if (optind != argc - 1)
        return usage(argv[0], false);

    struct source source;
    struct perf_file *file =
        source_open(argv[optind], &source) ? source_open_perf_data(&source) : NULL;
    if (!file)
        return EXIT_FAILURE;
    struct error err;
    int rc = print_file(file, only_counts, &err);
    if (rc < 0)
        complain("%s: %s", source.name, err.text);
    perf_file_close(file);
    return rc < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
