// selfprof report: folds perf.data files and merges folded ones.
#include "base/clock.h"
#include "cli/cli.h"
#include "config/pattern.h"
#include "output/run_file.h"
#include "profile/recording.h"
#include "symbol/debug_files.h"

#include <getopt.h>
#include <inttypes.h>

#define PROGRESS_INTERVAL_NS (200 * NS_PER_MS)
#define RECORDS_PER_PROGRESS 1024

struct report {
    struct config config;
    const char *event;
    struct calltree tree;
    struct names names;
    bool shows_progress;
    int64_t progress_due_ns;
    bool has_progress_line;
};

static void show_progress(struct report *report, const char *name, uint64_t done, uint64_t all)
{
    if (!report->shows_progress || clock_now_ns() < report->progress_due_ns)
        return;
    report->progress_due_ns = clock_now_ns() + PROGRESS_INTERVAL_NS;
    report->has_progress_line = true;
    fprintf(stderr, "\r\033[Kselfprof: %" PRIu64 " %s", done, name);
    if (all)
        fprintf(stderr, " of %" PRIu64, all);
}

static void hide_progress(struct report *report)
{
    if (report->has_progress_line)
        fputs("\r\033[K", stderr);
    report->has_progress_line = false;
}

// Returns false if the wanted event has no samples.
static bool name_events(const struct report *report, const struct recording *recording,
                        const char *name)
{
    AUTO_FREE char *others = NULL;
    for (size_t i = 0; i < recording->sample_counts.count; i++) {
        if (i == recording->chosen || !recording->sample_counts.items[i])
            continue;
        AUTO_FREE char *before = others;
        others = must_format("%.1000s%s%s", before ? before : "", before ? ", " : "",
                             recording->file->events.items[i]->name);
    }
    if (recording->chosen == RECORDING_NO_EVENT && report->event)
        complain("%s has no samples of %s; it has %s", name, report->event,
                 others ? others : "none at all");
    else if (recording->chosen == RECORDING_NO_EVENT)
        complain("%s has no samples", name);
    else if (others && !report->event)
        complain("%s: this is %s; -e picks one of %s", name,
                 recording->file->events.items[recording->chosen]->name, others);
    return recording->chosen != RECORDING_NO_EVENT || !report->event;
}

static bool fold_perf_data(struct report *report, struct source *source)
{
    struct perf_file *file = source_open_perf_data(source);
    if (!file)
        return false;
    struct collector *collector = collector_create(&report->config);
    collector->namer.debuginfod_cache = debug_files_cache(environ);
    AUTO_FREE struct recording *recording = NEW(struct recording);
    recording_init(recording, file, collector);
    recording->wanted_event = report->event;
    recording->fetch = debuginfod_fetcher();

    struct error err;
    struct record record;
    struct bytes raw;
    int rc;
    for (size_t count = 0; (rc = perf_file_next(file, &record, &raw, &err)) > 0; count++) {
        recording_add(recording, &record, raw);
        if (count % RECORDS_PER_PROGRESS == 0)
            show_progress(report, "MiB", file->offset / MIB, source->size / MIB);
    }
    recording_finish(recording);
    calltree_add_named(&report->tree, &report->names, &recording->named, &collector->names, 1);
    hide_progress(report);
    bool has_event = name_events(report, recording, source->name);
    if (rc < 0)
        complain("%s: %s", source->name, err.text);

    recording_clear(recording);
    collector_destroy(collector);
    perf_file_close(file);
    return rc == 0 && has_event;
}

static bool read_input(struct report *report, const char *path)
{
    struct source source;
    struct error err;
    if (!source_open(path, &source))
        return false;
    bool is_whole = true;
    // An empty profile is a valid one, but perf leaves an empty file when it fails.
    if (source_is_perf_data(&source) || (!source.start_bytes && pattern_is_perf_data(path))) {
        is_whole = fold_perf_data(report, &source);
    } else if (folded_import(source.fd, source.start, source.start_bytes, &report->tree,
                             &report->names, &err) < 0) {
        hide_progress(report);
        complain("%s: %s", source.name, err.text);
        is_whole = false;
    }
    close(source.fd);
    return is_whole;
}

// As in a run, an earlier file of that name stays until the new one is whole.
static bool write_output(const struct report *report, const char *path)
{
    struct error err;
    struct run_file file;
    struct addition all = run_file_folded(&report->tree, &report->names);
    int rc = path ? run_file_open(path, CLAIM_REPLACE, 0, &file, &err)
                  : all.write(STDOUT_FILENO, true, &all);
    if (!path && rc < 0)
        error_set(&err, rc, "cannot write the output: %s", strerror(-rc));
    if (path && rc == 0) {
        rc = run_file_append(&file, &all, &err);
        run_file_close(&file, rc == 0, NULL);
    }
    if (rc < 0)
        complain("%s", err.text);
    return rc == 0;
}

int report_main(int argc, char **argv)
{
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"event", required_argument, NULL, 'e'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    static struct report report;
    const char *output = "-";
    for (int letter; (letter = getopt_long(argc, argv, "o:e:h", options, NULL)) != -1;) {
        if (letter != 'o' && letter != 'e')
            return usage(argv[0], letter == 'h');
        *(letter == 'o' ? &output : &report.event) = optarg;
    }
    struct error err;
    if (optind == argc)
        return usage(argv[0], false);
    if (config_read(environ, &report.config, &err) < 0 || pattern_check_format(output, &err) < 0 ||
        (pattern_is_perf_data(output) &&
         error_set(&err, -1, "report writes folded stacks, not .data files"))) {
        complain("%s", err.text);
        return EXIT_USAGE;
    }

    report.shows_progress = isatty(STDERR_FILENO);
    report.progress_due_ns = clock_now_ns() + PROGRESS_INTERVAL_NS;
    bool is_whole = true;
    for (int i = optind; i < argc; i++) {
        is_whole &= read_input(&report, argv[i]);
        show_progress(&report, "files", (uint64_t)(i - optind + 1), (uint64_t)(argc - optind));
    }
    hide_progress(&report);
    // Input that gave nothing must not cost the file that is there.
    if (!is_whole && !report.tree.nodes.count)
        return EXIT_FAILURE;
    return write_output(&report, strcmp(output, "-") == 0 ? NULL : output) && is_whole
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}
