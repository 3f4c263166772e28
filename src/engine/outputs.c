#include "engine/outputs.h"

#include "config/pattern.h"
#include "engine/handover.h"
#include "engine/message.h"

#define MAX_RUN_NUMBER 100000

// a.folded becomes a.2.folded.
static char *numbered(const char *path, unsigned number)
{
    if (number == 1)
        return must_format("%s", path);
    const char *dot = strrchr(basename(path), '.');
    const char *ending = dot ? dot : strchr(path, '\0');
    return must_format("%.*s.%u%s", (int)(ending - path), path, number, ending);
}

static enum run_file_claim claim_for(const struct link *link, const char *pattern)
{
    if (link->begins_run)
        return link->config.outputs.count ? CLAIM_REPLACE : CLAIM_NEW;
    // A name that differs between processes may be new to the run, or be left from another.
    return strchr(pattern, '%') && link->config.outputs.count ? CLAIM_IF_OLDER : CLAIM_JOIN;
}

static int open_output(struct outputs *outputs, struct error *err)
{
    struct link *link = outputs->link;
    unsigned index = outputs->count;
    const char *pattern = config_output(&link->config, index);
    struct pattern_values values = {&link->run, link->pid, link->program, link->environment};
    char expanded[PATH_MAX];
    int rc = pattern_expand(pattern, &values, expanded, err);
    if (rc < 0)
        return rc;

    AUTO_FREE char *path = numbered(expanded, link->run.number);
    struct run_file *file = &outputs->all[index].file;
    if (!link->handed.count) {
        rc = run_file_open(path, claim_for(link, pattern), link->run.start_ns, file, err);
        if (rc < 0 && index == 0 && !link->begins_run)
            handover_fetch(&link->run, getppid(), &link->handed);
    }
    if (link->handed.count) {
        if (index >= link->handed.count)
            return error_set(err, -EBADF, "cannot reach %s any more", path);
        run_file_adopt(path, link->handed.fds[index], file);
        link->is_sealed = true;
    } else if (rc < 0) {
        return rc;
    }

    // A process's locks do not keep out the process itself.
    for (unsigned i = 0; i < index; i++) {
        if (strcmp(outputs->all[i].file.path, file->path) == 0)
            rc = error_set(err, -EINVAL, CONFIG_PREFIX "OUTPUT names %s twice", file->path);
    }
    outputs->count++;
    return link->handed.count ? 0 : rc;
}

static name_id revise(void *namer, struct names *names, name_id name, bool is_last_chance)
{
    return namer_revise(namer, names, name, is_last_chance);
}

static struct reviser reviser_of(const struct outputs *outputs)
{
    struct namer *namer = &outputs->collector->namer;
    return (struct reviser){revise, namer, namer->has_stand_ins && namer_can_revise(namer),
                            namer->has_stand_ins};
}

// Leaves earlier profiles as they were.
static void give_up(struct outputs *outputs)
{
    struct reviser reviser = reviser_of(outputs);
    while (outputs->count)
        run_file_close(&outputs->all[--outputs->count].file, !outputs->link->begins_run, &reviser);
}

static int open_all(struct outputs *outputs, struct error *err)
{
    int rc = 0;
    while (rc == 0 && outputs->count < config_output_count(&outputs->link->config))
        rc = open_output(outputs, err);
    if (rc < 0)
        give_up(outputs);
    return rc;
}

int outputs_open(struct outputs *outputs, struct link *link, struct collector *collector,
                 struct error *err)
{
    for (unsigned i = 0; i < CONFIG_MAX_OUTPUTS; i++) {
        // Left from the parent of a fork, whose descriptors did not come along.
        calltree_clear(&outputs->all[i].unwritten);
        free(outputs->all[i].file.path);
    }
    *outputs = (struct outputs){.link = link, .collector = collector};

    int rc;
    while ((rc = open_all(outputs, err)) == -EEXIST && link->begins_run &&
           link->run.number < MAX_RUN_NUMBER)
        link->run.number++;
    if (rc == 0 && link->begins_run && link->run.number > 1 && link->config.outputs.count)
        message_add(&link->warnings, "%s, so this one writes %s", err->text,
                    outputs->all[0].file.path);
    return rc;
}

void outputs_pin(struct outputs *outputs, struct handed_fds *out)
{
    out->count = outputs->count;
    for (unsigned i = 0; i < outputs->count; i++) {
        run_file_pin(&outputs->all[i].file);
        out->fds[i] = outputs->all[i].file.fd;
    }
}

static node_id add_same(UNUSED void *context, struct calltree *into, node_id parent, uint32_t key)
{
    return calltree_child(into, parent, key);
}

static void gather(struct outputs *outputs)
{
    struct calltree taken = {0};
    collector_take(outputs->collector, &taken);
    for (unsigned i = outputs->count; i--;) {
        struct calltree *unwritten = &outputs->all[i].unwritten;
        if (i == 0 && !unwritten->nodes.count) {
            *unwritten = taken;
            return;
        }
        calltree_translate(&taken, unwritten, add_same, NULL);
    }
    calltree_clear(&taken);
}

static bool flush(struct output *output, const struct names *names)
{
    if (output->unwritten.nodes.count &&
        run_file_append(&output->file, &output->unwritten, names, &output->failure) < 0)
        return false;
    calltree_clear(&output->unwritten);
    return true;
}

void outputs_checkpoint(struct outputs *outputs)
{
    gather(outputs);
    struct reviser reviser = reviser_of(outputs);
    for (struct output *output = outputs->all; output < outputs->all + outputs->count; output++) {
        if (!output->file.is_stream && flush(output, &outputs->collector->names))
            run_file_compact(&output->file, &reviser);
    }
}

bool outputs_close(struct outputs *outputs)
{
    gather(outputs);
    struct reviser reviser = reviser_of(outputs);
    bool all_complete = true;
    outputs->link->is_in_reach = outputs->link->is_sealed;
    for (struct output *output = outputs->all; output < outputs->all + outputs->count; output++) {
        outputs->link->is_in_reach =
            outputs->link->is_in_reach && run_file_is_in_reach(&output->file);
        bool is_complete = flush(output, &outputs->collector->names);
        if (!run_file_close(&output->file, is_complete, &reviser))
            message_add(&outputs->link->warnings,
                        "%s; samples are missing, and any earlier profile of that name is kept",
                        output->failure.text);
        calltree_clear(&output->unwritten);
        all_complete &= is_complete;
    }
    outputs->count = 0;
    return all_complete;
}
