#include "engine/opening.h"

#include "engine/file_names.h"
#include "engine/handover.h"

static enum run_file_claim claim_for(const struct opening *opening, const char *pattern)
{
    const struct config *config = &opening->link->config;
    if (opening->begins_run)
        return config->outputs.count ? CLAIM_REPLACE : CLAIM_NEW;
    // A name that differs between processes or intervals may be new, or be left from another run.
    return config->outputs.count && (strchr(pattern, '%') || config->interval_ns) ? CLAIM_IF_OLDER
                                                                                  : CLAIM_JOIN;
}

static int open_next(struct opening *opening, struct error *err)
{
    const struct link *link = opening->link;
    unsigned events = (unsigned)opening->events->all.count;
    unsigned index = opening->count;
    const char *pattern = config_output(&link->config, index / events);
    AUTO_FREE char *path = file_name(link, opening->environment, pattern, opening->events,
                                     index % events, opening->interval, err);
    if (!path)
        return -EINVAL;
    // A process's locks do not keep out the process itself.
    for (unsigned i = 0; i < index; i++) {
        if (strcmp(opening->files[i].path, path) == 0 && !opening->files[i].is_stream)
            return error_set(err, -EINVAL, CONFIG_PREFIX "OUTPUT names %s twice", path);
    }

    int rc = opening->handed.count ? 0
                                   : run_file_open(path, claim_for(opening, pattern),
                                                   link->run.start_ns, &opening->files[index], err);
    if (rc < 0 && index == 0 && !opening->begins_run)
        handover_fetch(&link->run, getppid(), &opening->handed);
    if (index < opening->handed.count)
        run_file_adopt(path, opening->handed.fds[index], &opening->files[index]);
    else if (rc < 0 || opening->handed.count)
        return rc < 0 ? rc : error_set(err, -EBADF, "cannot reach %s any more", path);
    opening->count++;
    return 0;
}

int opening_run(struct opening *opening, struct error *err)
{
    unsigned wanted =
        config_output_count(&opening->link->config) * (unsigned)opening->events->all.count;
    int rc = wanted > CONFIG_MAX_FILES
                 ? error_set(err, -E2BIG, "the outputs and events make more than %d files",
                             CONFIG_MAX_FILES)
                 : 0;
    while (rc == 0 && opening->count < wanted)
        rc = open_next(opening, err);
    // This leaves earlier profiles as they were.
    while (rc < 0 && opening->count)
        run_file_close(&opening->files[--opening->count], !opening->begins_run, NULL);
    return rc;
}
