#include "base/text.h"
#include "event/catalog.h"
#include "event/pmu.h"
#include "event/terms.h"

#include <ctype.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>

// Applies what is left of an event after its name: "", ":mods" or "/terms/mods".
static int apply_tail(char *tail, struct event *event, struct error *err)
{
    if (*tail == '/') {
        char *terms = tail + 1;
        if (!(tail = strrchr(terms, '/')))
            return error_set(err, -EINVAL, "the terms of %.200s lack their closing /", event->name);
        *tail++ = '\0';
        int rc = terms_apply(terms, event, err);
        if (rc < 0)
            return rc;
    }
    return modifiers_apply(trim(tail + (*tail == ':')), false, event, err);
}

// A copy of the text up to one of `ends`, where *text is left. C++'s "::" ends nothing.
static char *take_until(char **text, const char *ends, bool is_symbol)
{
    size_t length = strcspn(*text, ends);
    while (is_symbol && strncmp(*text + length, "::", 2) == 0)
        length += 2 + strcspn(*text + length + 2, ends);
    char *word = must_format("%.*s", (int)length, *text);
    *text += length;
    return memmove(word, trim(word), strlen(trim(word)) + 1);
}

static int take_place(char **text, struct event *event, __u64 *address, struct error *err)
{
    char *place = take_until(text, "/:", true);
    uint64_t number = 0;
    bool is_symbol = place[0] && !isdigit((unsigned char)place[0]);
    bool is_valid = is_symbol || parse_number(place, &number);
    *address = number;
    event->symbol = is_symbol ? place : NULL;
    if (!is_symbol)
        free(place);
    return is_valid ? 0
                    : error_set(err, -EINVAL, "%.200s needs an address or a symbol", event->name);
}

// ADDR[/len][:rwx]
static int parse_breakpoint(char *text, struct event *event, struct error *err)
{
    struct perf_event_attr *attr = &event->attr;
    attr->type = PERF_TYPE_BREAKPOINT;
    int rc = take_place(&text, event, &attr->bp_addr, err);
    if (rc < 0)
        return rc;
    if (text[0] == '/' && isdigit((unsigned char)text[1]))
        attr->bp_len = strtoull(text + 1, &text, 10);

    size_t letters = text[0] == ':' ? strspn(text + 1, "rwx") : 0;
    for (size_t i = 1; i <= letters; i++)
        attr->bp_type |= text[i] == 'r'   ? HW_BREAKPOINT_R
                         : text[i] == 'w' ? HW_BREAKPOINT_W
                                          : HW_BREAKPOINT_X;
    if (!letters)
        attr->bp_type = HW_BREAKPOINT_RW;
    // A symbol brings its own size.
    if (!attr->bp_len && (attr->bp_type == HW_BREAKPOINT_X || !event->symbol))
        attr->bp_len = attr->bp_type == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
    return apply_tail(text + (letters ? 1 + letters : 0), event, err);
}

// [/path:]symbol or /path:offset
static int parse_uprobe(char *text, bool is_return, struct event *event, struct error *err)
{
    if (!pmu_type("uprobe", &event->attr.type) ||
        pmu_set_field("uprobe", "retprobe", is_return, &event->attr) < 0)
        return error_set(err, -ENOENT, "%.200s: this kernel has no uprobes", event->name);
    event->is_uprobe = true;
    if (*text == '/' || *text == '.') {
        event->path = take_until(&text, ":", false);
        text += *text == ':';
    }
    int rc = take_place(&text, event, &event->attr.probe_offset, err);
    if (rc == 0 && !event->path && !event->symbol)
        rc = error_set(err, -EINVAL, "%.200s needs a file for its offset", event->name);
    return rc < 0 ? rc : apply_tail(text, event, err);
}

static int parse_tracepoint(const char *subsystem, char *text, struct event *event,
                            struct error *err)
{
    AUTO_FREE char *name = take_until(&text, "/:", false);
    AUTO_FREE char *whole = must_format("%s:%s", subsystem, name);
    int rc = catalog_find_tracepoint(subsystem, name, &event->attr);
    if (rc == -EACCES)
        return error_set(err, rc,
                         "%.200s: tracepoints need tracefs; run as root, or mount it on %s and "
                         "make it readable",
                         whole, catalog_tracing_folder);
    event->is_syscall = strcmp(subsystem, "syscalls") == 0;
    return rc < 0 ? catalog_suggest(whole, err) : apply_tail(text, event, err);
}

static int parse_named(const char *name, char *tail, struct event *event, struct error *err)
{
    static const char *const ours[] = {[EVENT_PERF] = "/",
                                       [EVENT_CPU] = "cpu",
                                       [EVENT_WALL] = "wall",
                                       [EVENT_OFFCPU] = "offcpu",
                                       NULL};
    if (!*tail && text_choice(name, ours) > 0) {
        event->kind = (enum event_kind)text_choice(name, ours);
        return 0;
    }
    if (*tail == '/' && name[0] && pmu_type(name, &event->attr.type)) {
        event->pmu = must_format("%s", name);
        return apply_tail(tail, event, err);
    }
    if (catalog_find(name, &event->attr))
        return apply_tail(tail, event, err);
    event->attr.config = 0;
    if ((event->pmu = pmu_with_event(name)) && pmu_type(event->pmu, &event->attr.type)) {
        AUTO_FREE char *term = must_format("%s", name);
        int rc = terms_apply(term, event, err);
        return rc < 0 ? rc : apply_tail(tail, event, err);
    }
    if (*tail == ':' && !modifiers_are_valid(tail + 1))
        return parse_tracepoint(name, tail + 1, event, err);
    if (*tail == '/' && strcmp(name, "cpu") == 0)
        return event_explain(event, -ENOENT, err);
    return catalog_suggest(name, err);
}

static int parse_event(char *text, struct event_list *list, size_t leader, struct error *err)
{
    if (list->all.count == EVENT_MAX)
        return error_set(err, -E2BIG, "there are more than %d events", EVENT_MAX);
    ARRAY_PUSH(list->all, (struct event){
                              .name = must_format("%s", text),
                              .attr = {.size = sizeof(struct perf_event_attr), .exclude_guest = 1},
                              .leader = (unsigned)leader,
                          });
    struct event *event = &list->all.items[list->all.count - 1];
    AUTO_FREE char *name = take_until(&text, "/:", false);
    if (*text == ':' && strcasecmp(name, "mem") == 0)
        return parse_breakpoint(text + 1, event, err);
    if (*text == ':' && (strcasecmp(name, "uprobe") == 0 || strcasecmp(name, "uretprobe") == 0))
        return parse_uprobe(text + 1, strcasecmp(name, "uprobe") != 0, event, err);
    return parse_named(name, text, event, err);
}

// Cuts off the next item of a list, or returns NULL. Commas within braces or terms do not count.
static char *next_item(char **rest)
{
    char *item = *rest + strspn(*rest, ", \t\r\n");
    bool in_group = false;
    bool in_terms = false;
    bool in_path = false;
    char *at = item;
    for (; *at && (*at != ',' || in_group || in_terms); at++) {
        in_group = *at == '{' || (in_group && *at != '}');
        if (*at == ':')
            in_path = !in_path && !in_terms && (at[1] == '/' || at[1] == '.');
        // The slash before a breakpoint's length opens no terms.
        if (*at == '/' && !in_path && (in_terms || !isdigit((unsigned char)at[1])))
            in_terms = !in_terms;
    }
    *rest = at + (*at != '\0');
    *at = '\0';
    return *item ? trim(item) : NULL;
}

static int parse_group(char *text, struct event_list *list, struct error *err)
{
    char *modifiers = strrchr(text, '}');
    if (!modifiers)
        return error_set(err, -EINVAL, "a group lacks its closing }");
    *modifiers++ = '\0';
    modifiers = trim(modifiers + (*modifiers == ':'));

    size_t leader = list->all.count;
    int rc = 0;
    for (char *item; rc == 0 && (item = next_item(&text));) {
        if ((rc = parse_event(item, list, leader, err)) < 0)
            break;
        struct event *event = &list->all.items[list->all.count - 1];
        rc = event->kind == EVENT_PERF
                 ? modifiers_apply(modifiers, true, event, err)
                 : error_set(err, -EINVAL, "%s cannot be in a group", event->name);
        // The kernel takes these only from a group's leader.
        if (list->all.count - 1 > leader)
            event->attr.pinned = event->attr.exclusive = 0;
    }
    return rc;
}

int event_list_parse(const char *text, struct event_list *out, struct error *err)
{
    AUTO_FREE char *copy = must_format("%s", text);
    char *rest = copy;
    int rc = 0;
    *out = (struct event_list){0};
    for (char *item; rc == 0 && (item = next_item(&rest));)
        rc = *item == '{' ? parse_group(item + 1, out, err)
                          : parse_event(item, out, out->all.count, err);
    if (rc == 0 && !out->all.count)
        rc = error_set(err, -EINVAL, "no event is named");
    if (rc < 0)
        event_list_clear(out);
    return rc;
}
