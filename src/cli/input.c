#include "cli/input.h"

#include "base/clock.h"
#include "cli/cli.h"
#include "output/run_file.h"
#include "profile/recording.h"
#include "symbol/debug_files.h"

#include <inttypes.h>

#define PROGRESS_INTERVAL_NS (200 * NS_PER_MS)
#define RECORDS_PER_PROGRESS 1024

struct loading {
    const struct input_options *options;
    struct stacks *out;
    bool shows_progress;
    int64_t progress_due_ns;
    bool has_progress_line;
};

static void show_progress(struct loading *loading, const char *name, uint64_t done, uint64_t all)
{
    if (!loading->shows_progress || clock_now_ns() < loading->progress_due_ns)
        return;
    loading->progress_due_ns = clock_now_ns() + PROGRESS_INTERVAL_NS;
    loading->has_progress_line = true;
    fprintf(stderr, "\r\033[Kselfprof: %" PRIu64 " %s", done, name);
    if (all)
        fprintf(stderr, " of %" PRIu64, all);
}

static void hide_progress(struct loading *loading)
{
    if (loading->has_progress_line)
        fputs("\r\033[K", stderr);
    loading->has_progress_line = false;
}

// Returns false if the wanted event has no samples.
static bool name_events(const struct loading *loading, const struct recording *recording,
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
    if (recording->chosen == RECORDING_NO_EVENT && loading->options->event)
        complain("%s has no samples of %s; it has %s", name, loading->options->event,
                 others ? others : "none at all");
    else if (recording->chosen == RECORDING_NO_EVENT)
        complain("%s has no samples", name);
    else if (others && !loading->options->event)
        complain("%s: this is %s; -e picks one of %s", name,
                 recording->file->events.items[recording->chosen]->name, others);
    return recording->chosen != RECORDING_NO_EVENT || !loading->options->event;
}

static bool fold_perf_data(struct loading *loading, struct source *source)
{
    struct perf_file *file = source_open_perf_data(source);
    if (!file)
        return false;
    struct collector *collector = collector_create(&loading->options->config);
    collector->namer.debuginfod_cache = debug_files_cache(environ);
    AUTO_FREE struct recording *recording = NEW(struct recording);
    recording_init(recording, file, collector);
    recording->wanted_event = loading->options->event;
    recording->fetch = debuginfod_fetcher();

    struct error err;
    struct record record;
    struct bytes raw;
    int rc;
    for (size_t count = 0; (rc = perf_file_next(file, &record, &raw, &err)) > 0; count++) {
        recording_add(recording, &record, raw);
        if (count % RECORDS_PER_PROGRESS == 0)
            show_progress(loading, "MiB", file->offset / MIB, source->size / MIB);
    }
    recording_finish(recording);
    calltree_add_named(&loading->out->tree, &loading->out->names, &recording->named,
                       &collector->names, 1);
    if (recording->chosen != RECORDING_NO_EVENT) {
        struct about *about = &loading->out->about;
        about->clock_ns = collector_feed(collector, FEED_FIRST_EVENT)->clock_ns;
        snprintf(about->event, sizeof(about->event), "%s",
                 file->events.items[recording->chosen]->name);
    }
    hide_progress(loading);
    bool has_event = name_events(loading, recording, source->name);
    if (rc < 0)
        complain("%s: %s", source->name, err.text);

    recording_clear(recording);
    collector_destroy(collector);
    perf_file_close(file);
    return rc == 0 && has_event;
}

static bool read_input(struct loading *loading, const char *path)
{
    struct source source;
    struct error err;
    if (!source_open(path, &source))
        return false;
    struct input_stream in = {source.fd, source.start, source.start_bytes};
    bool is_whole = true;
    // An empty profile is a valid one, but perf leaves an empty file when it fails.
    if (source_is_perf_data(&source) ||
        (!source.start_bytes && file_kind_of(path, NULL) == FILE_PERF_DATA)) {
        is_whole = fold_perf_data(loading, &source);
    } else if (format_of_start(in)->read(in, loading->out, &err) < 0) {
        hide_progress(loading);
        complain("%s: %s", source.name, err.text);
        is_whole = false;
    }
    close(source.fd);
    return is_whole;
}

bool input_options_init(struct input_options *options, const char *output)
{
    struct error err;
    options->event = NULL;
    if (config_read(environ, &options->config, &err) < 0) {
        complain("%s", err.text);
        return false;
    }
    options->config.has_details = output && format_of_path(output)->has_details;
    return true;
}

bool input_read(char *const *paths, size_t count, const struct input_options *options,
                struct stacks *out)
{
    struct loading loading = {options, out, isatty(STDERR_FILENO),
                              clock_now_ns() + PROGRESS_INTERVAL_NS, false};
    out->style = (struct name_style){options->config.lines, options->config.has_details};
    bool is_whole = true;
    for (size_t i = 0; i < count; i++) {
        is_whole &= read_input(&loading, paths[i]);
        show_progress(&loading, "files", i + 1, count);
    }
    hide_progress(&loading);
    return is_whole;
}

bool output_write(const char *path, const struct addition *addition)
{
    struct error err;
    struct run_file file;
    int rc;
    if (strcmp(path, "-") == 0) {
        if ((rc = FOLDED_FORMAT.write(STDOUT_FILENO, true, addition)) < 0)
            error_set(&err, rc, "cannot write the output: %s", strerror(-rc));
    } else if ((rc = run_file_open(path, CLAIM_REPLACE, 0, &file, &err)) == 0) {
        rc = run_file_append(&file, addition, &err);
        run_file_close(&file, rc == 0, NULL);
    }
    if (rc < 0)
        complain("%s", err.text);
    return rc == 0;
}
