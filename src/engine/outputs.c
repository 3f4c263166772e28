#include "engine/outputs.h"

#include "engine/file_names.h"
#include "engine/message.h"
#include "engine/opening.h"
#include "engine/timeline.h"
#include "profile/cap.h"

#define MAX_RUN_NUMBER 100000

#define OUTPUTS_EACH(output, outputs)                                                             \
    for (struct output * (output) = (outputs)->all; (output) < (outputs)->all + (outputs)->count; \
         (output)++)

static struct collector *collector_of(const struct outputs *outputs)
{
    return outputs->events->collector;
}

static unsigned event_count(const struct outputs *outputs)
{
    return (unsigned)outputs->events->set.list.all.count;
}

static void tap(void *context, unsigned profile, const struct entry *entry)
{
    OUTPUTS_EACH (output, (struct outputs *)context) {
        if (output->data && output->profile == profile)
            perf_data_add(output->data, entry);
    }
}

static struct opening opening_for(const struct outputs *outputs, unsigned interval)
{
    return (struct opening){outputs->link, &outputs->events->set.list, outputs->environment,
                            .interval = interval};
}

static void take_up(struct outputs *outputs, const struct opening *opening)
{
    struct collector *collector = collector_of(outputs);
    outputs->interval = opening->interval;
    outputs->count = opening->count;
    outputs->link->is_sealed |= opening->handed.count > 0;
    for (unsigned i = 0; i < opening->count; i++) {
        struct output *output = &outputs->all[i];
        *output = (struct output){.file = opening->files[i], .profile = i % event_count(outputs)};
        if (output->file.format != &PERF_DATA_FORMAT)
            continue;
        output->data = perf_data_create(&outputs->events->set.list.all.items[output->profile],
                                        events_feed(outputs->events, output->profile), collector,
                                        outputs->link->pid);
        collector_set_tap(collector, tap, outputs);
    }
}

static void forget(struct output *output)
{
    calltree_clear(&output->unwritten);
    perf_data_destroy(output->data);
    free(output->file.path);
    *output = (struct output){0};
}

static void forget_kept(struct outputs *outputs)
{
    for (size_t i = 0; i < COUNT_OF(outputs->kept); i++)
        calltree_clear(&outputs->kept[i]);
}

static char **copy_environment(char *const *environment)
{
    size_t count = 0;
    while (environment && environment[count])
        count++;
    char **copy = must_alloc(count + 1, sizeof(*copy));
    while (count--)
        copy[count] = must_format("%s", environment[count]);
    return copy;
}

int outputs_open(struct outputs *outputs, struct link *link, struct events *events,
                 struct error *err)
{
    // These are left from the parent of a fork, whose descriptors did not come along.
    OUTPUTS_EACH (output, outputs)
        forget(output);
    outputs->count = 0;
    if (link->is_new_process)
        forget_kept(outputs);
    outputs->link = link;
    outputs->events = events;
    if (!outputs->environment &&
        memmem(link->config.outputs.text, sizeof(link->config.outputs.text), "%q", 2))
        outputs->environment = copy_environment(link->environment);

    struct opening opening =
        opening_for(outputs, timeline_interval(&link->config, &link->run, clock_now_ns()));
    opening.begins_run = link->begins_run;
    opening.handed = link->handed;
    int rc;
    while ((rc = opening_run(&opening, err)) == -EEXIST && link->begins_run &&
           link->run.number < MAX_RUN_NUMBER)
        link->run.number++;
    if (rc < 0)
        return rc;
    if (link->begins_run && link->run.number > 1 && link->config.outputs.count)
        message_add(&link->warnings, "%s, so this one writes %s", err->text, opening.files[0].path);
    take_up(outputs, &opening);
    return 0;
}

void outputs_pin(struct outputs *outputs, struct handed_fds *out)
{
    out->count = 0;
    OUTPUTS_EACH (output, outputs) {
        run_file_pin(&output->file);
        out->fds[out->count++] = output->file.fd;
    }
}

static name_id revise(void *namer, struct names *names, name_id name, bool is_last_chance)
{
    return namer_revise(namer, names, name, is_last_chance);
}

static struct reviser reviser_of(const struct outputs *outputs)
{
    struct namer *namer = &collector_of(outputs)->namer;
    return (struct reviser){revise, namer, namer->has_stand_ins && namer_can_revise(namer),
                            .has_last_word = namer->has_stand_ins, .style = namer->style};
}

// For calltree_add(): the names, if they have details that the format has no use for.
static struct names *names_to_simplify(const struct outputs *outputs, const struct format *format)
{
    struct collector *collector = collector_of(outputs);
    return collector->namer.style.has_details && !format->has_details ? &collector->names : NULL;
}

static void gather(struct outputs *outputs, unsigned profile)
{
    struct collector *collector = collector_of(outputs);
    struct calltree taken = {0};
    collector_take(collector, profile, &taken);
    cap_keep(&outputs->kept[profile], &taken, &collector->names, CAP_NODES);
    OUTPUTS_EACH (output, outputs) {
        if (output->profile != profile || output->data)
            continue;
        bool is_last = output + event_count(outputs) >= outputs->all + outputs->count;
        if (is_last && !output->unwritten.nodes.count &&
            !names_to_simplify(outputs, output->file.format)) {
            output->unwritten = taken;
            return;
        }
        calltree_add(&output->unwritten, &taken, names_to_simplify(outputs, output->file.format));
    }
    calltree_clear(&taken);
}

static void gather_all(struct outputs *outputs)
{
    for (unsigned profile = 0; profile < event_count(outputs); profile++)
        gather(outputs, profile);
}

static void describe(const struct outputs *outputs, unsigned profile, const char *notes,
                     struct about *about)
{
    const struct link *link = outputs->link;
    const struct event *event = &outputs->events->set.list.all.items[profile];
    int64_t from_ns = timeline_interval_start_ns(&link->config, &link->run, outputs->interval);
    *about = (struct about){
        .clock_ns = events_feed(outputs->events, profile)->clock_ns,
        .period = event->attr.freq ? 0 : event->attr.sample_period,
        .start_ns = link->run.start_ns + from_ns - link->run.start_monotonic_ns,
        .duration_ns = MAX(clock_now_ns() - from_ns, 0),
    };
    snprintf(about->event, sizeof(about->event), "%s", event->name);
    for (; notes && *notes; notes += strcspn(notes, "\n") + 1) {
        notes += strlen(MESSAGE_PREFIX);
        about_add_note(about, notes, strcspn(notes, "\n"));
    }
}

// `notes` is NULL for a checkpoint. At the end, even a file without samples needs its header.
static bool flush(struct outputs *outputs, struct output *output, const char *notes)
{
    if (!output->data && !output->unwritten.nodes.count &&
        !(notes && output->file.format != &FOLDED_FORMAT))
        return true;
    struct about about;
    describe(outputs, output->profile, notes, &about);
    struct addition addition = {&output->unwritten, &collector_of(outputs)->names, &about,
                                .data = output->data};
    if (run_file_append(&output->file, &addition, &output->failure) < 0)
        return false;
    calltree_clear(&output->unwritten);
    if (output->data)
        perf_data_written(output->data);
    return true;
}

void outputs_checkpoint(struct outputs *outputs)
{
    gather_all(outputs);
    struct reviser reviser = reviser_of(outputs);
    OUTPUTS_EACH (output, outputs) {
        if (!output->file.is_stream && flush(outputs, output, NULL))
            run_file_compact(&output->file, &reviser);
    }
}

void outputs_merge(struct outputs *outputs)
{
    struct reviser reviser = reviser_of(outputs);
    OUTPUTS_EACH (output, outputs) {
        run_file_merge(&output->file, &reviser);
    }
}

void outputs_withdraw(struct outputs *outputs)
{
    struct reviser reviser = reviser_of(outputs);
    reviser.withdrawn_names = &collector_of(outputs)->names;
    OUTPUTS_EACH (output, outputs) {
        // What never reached the file must not be taken from other processes' stacks.
        struct calltree written = {0};
        calltree_add(&written, &outputs->kept[output->profile],
                     names_to_simplify(outputs, output->file.format));
        calltree_add_named(&written, &collector_of(outputs)->names, &output->unwritten,
                           reviser.withdrawn_names, -1);
        reviser.withdrawn = &written;
        run_file_merge(&output->file, &reviser);
        calltree_clear(&written);
        calltree_clear(&output->unwritten);
    }
    forget_kept(outputs);
}

static int dump_profile(struct outputs *outputs, const char *path, unsigned profile)
{
    struct error err;
    struct run_file file;
    OUTPUTS_EACH (output, outputs) {
        // Closing a second descriptor of a file would drop our locks on it.
        if (!output->file.is_stream && run_file_is_named(&output->file, path)) {
            outputs_merge(outputs);
            return 0;
        }
    }
    int rc = run_file_open(path, CLAIM_REPLACE, 0, &file, &err);
    if (rc < 0)
        return rc;
    struct about about;
    struct calltree tree = {0};
    struct reviser reviser = reviser_of(outputs);
    describe(outputs, profile, NULL, &about);
    calltree_add(&tree, &outputs->kept[profile], names_to_simplify(outputs, file.format));
    rc = run_file_append(
        &file, &(struct addition){&tree, &collector_of(outputs)->names, .about = &about}, &err);
    calltree_clear(&tree);
    run_file_close(&file, rc == 0, &reviser);
    return rc;
}

int outputs_dump(struct outputs *outputs, const char *path)
{
    int rc = format_of_path(path) == &PERF_DATA_FORMAT ? -ENOTSUP : 0;
    for (unsigned profile = 0; rc == 0 && profile < event_count(outputs); profile++) {
        AUTO_FREE char *named = file_name_for_event(path, &outputs->events->set.list, profile);
        rc = dump_profile(outputs, named, profile);
    }
    return rc;
}

static bool leave_file(struct outputs *outputs, struct output *output, const char *notes)
{
    struct link *link = outputs->link;
    struct reviser reviser = reviser_of(outputs);
    link->is_in_reach = link->is_in_reach && run_file_is_in_reach(&output->file);
    bool is_complete = flush(outputs, output, notes);
    if (!run_file_close(&output->file, is_complete, &reviser) && !outputs->has_warned) {
        message_add(&link->warnings,
                    "%s; samples are missing, and any earlier profile of that name is kept",
                    output->failure.text);
        outputs->has_warned = true;
    }
    forget(output);
    return is_complete;
}

static bool leave_files(struct outputs *outputs, const char *notes)
{
    bool all_complete = true;
    outputs->link->is_in_reach = outputs->link->is_sealed;
    // A perf.data file goes last, since it takes samples while the others are written.
    for (int is_data = 0; is_data < 2; is_data++) {
        OUTPUTS_EACH (output, outputs) {
            if ((output->data != NULL) == is_data)
                all_complete &= leave_file(outputs, output, notes);
        }
    }
    outputs->count = 0;
    return all_complete;
}

void outputs_rotate(struct outputs *outputs, unsigned interval)
{
    struct opening opening = opening_for(outputs, interval);
    if (opening_run(&opening, &outputs->stuck) < 0) {
        outputs->interval = interval;
        outputs->was_stuck = true;
        return;
    }
    leave_files(outputs, "");
    forget_kept(outputs);
    take_up(outputs, &opening);
}

bool outputs_close(struct outputs *outputs, const char *notes)
{
    gather_all(outputs);
    if (outputs->was_stuck)
        message_add(&outputs->link->warnings,
                    "%s, so that interval went into an earlier one's file", outputs->stuck.text);
    outputs->was_stuck = false;
    return leave_files(outputs, notes);
}
