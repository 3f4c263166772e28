#include "engine/file_names.h"

#include "config/pattern.h"
#include "engine/timeline.h"

#include <ctype.h>

// Frees `path`, and returns it with ".part" before its ending.
static char *insert(char *path, const char *part)
{
    AUTO_FREE char *old = path;
    const char *ending;
    file_kind_of(path, &ending);
    // A device has no name to add to.
    if (strncmp(path, "/dev/", strlen("/dev/")) == 0 &&
        strncmp(path, "/dev/shm/", strlen("/dev/shm/")) != 0)
        return must_format("%s", path);
    return must_format("%.*s.%s%s", (int)(ending - path), path, part, ending);
}

static char *insert_number(char *path, unsigned number)
{
    AUTO_FREE char *part = must_format("%u", number);
    return insert(path, part);
}

// Its name without its terms, in letters that need no quoting.
static char *short_name(const struct event *event)
{
    bool needs_terms = event->pmu || event->is_uprobe;
    char *name = must_format("%.*s", (int)MIN(strcspn(event->name, needs_terms ? "" : "/"), 100),
                             event->name);
    size_t kept = 0;
    for (const char *at = name; *at; at++) {
        if (isalnum((unsigned char)*at) || *at == '-')
            name[kept++] = *at;
        else if (kept && name[kept - 1] != '_')
            name[kept++] = '_';
    }
    name[kept - (kept && name[kept - 1] == '_')] = '\0';
    return name;
}

char *file_name_for_event(const char *path, const struct event_list *events, size_t event)
{
    char *named = must_format("%s", path);
    if (events->all.count == 1)
        return named;
    AUTO_FREE char *name = short_name(&events->all.items[event]);
    unsigned namesakes = 0;
    for (size_t i = 0; i < event; i++) {
        AUTO_FREE char *other = short_name(&events->all.items[i]);
        namesakes += strcmp(other, name) == 0;
    }
    AUTO_FREE char *part = namesakes ? must_format("%s-%u", name, namesakes + 1) : NULL;
    return insert(named, part ? part : name);
}

char *file_name(const struct link *link, char *const *environment, const char *pattern,
                const struct event_list *events, size_t event, unsigned interval, struct error *err)
{
    const struct config *config = &link->config;
    int64_t from_ns = config->interval_ns
                          ? timeline_interval_start_ns(config, &link->run, interval) -
                                link->run.start_monotonic_ns
                          : 0;
    struct pattern_values values = {&link->run,  link->pid, link->program,
                                    environment, interval,  from_ns};
    char expanded[PATH_MAX];
    if (pattern_expand(pattern, &values, expanded, err) < 0)
        return NULL;

    char *path = file_name_for_event(expanded, events, event);
    // A time to the second does not tell shorter intervals apart.
    if (config->interval_ns && !pattern_has(pattern, config->interval_ns < NS_PER_S ? "n" : "nt"))
        path = insert_number(path, interval);
    return link->run.number > 1 ? insert_number(path, link->run.number) : path;
}
