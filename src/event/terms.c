#include "event/terms.h"

#include "base/text.h"
#include "event/attr.h"
#include "event/catalog.h"
#include "event/pmu.h"

#include <ctype.h>
#include <errno.h>

bool parse_number(const char *text, uint64_t *out)
{
    char *end;
    errno = 0;
    *out = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return isdigit((unsigned char)text[0]) && !*end && !errno;
}

char *trim(char *text)
{
    const char *start = text;
    size_t length = text_trim(&start, strlen(text));
    text += start - text;
    text[length] = '\0';
    return text;
}

static int set_branches(const char *kind, struct perf_event_attr *attr, struct error *err)
{
    // By their bit in branch_sample_type, from the fourth on.
    static const char *const kinds[] = {"any",      "any_call", "any_ret", "ind_call",
                                        "abort_tx", "in_tx",    "no_tx",   "cond",
                                        "stack",    "ind_jmp",  "call",    NULL};
    int index = text_choice(kind, kinds);
    if (index < 0)
        return error_set(err, -EINVAL,
                         "branch_type takes any, any_call, any_ret, ind_call, cond or call");
    attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
    attr->branch_sample_type |= (uint64_t)PERF_SAMPLE_BRANCH_ANY << index;
    return 0;
}

// Returns -ENOENT for a term that is not one of those that any event takes.
static int set_common(const char *term, uint64_t value, struct perf_event_attr *attr)
{
    enum {
        PERIOD,
        FREQ,
        CONFIG,
        CONFIG1,
        CONFIG2,
        MMAP_DATA,
        INTR_REGS
    };
    static const char *const terms[] = {"period",  "freq",      "config",    "config1",
                                        "config2", "mmap_data", "intr_regs", NULL};
    int index = text_choice(term, terms);
    switch (index) {
    case PERIOD:
    case FREQ:
        attr->sample_period = value;
        attr->freq = index == FREQ;
        return value && value <= INT64_MAX ? 0 : -ERANGE;
    case CONFIG:
    case CONFIG1:
    case CONFIG2:
        *(index == CONFIG    ? &attr->config
          : index == CONFIG1 ? &attr->config1
                             : &attr->config2) = value;
        return 0;
    case MMAP_DATA:
        attr->mmap_data = value != 0;
        attr->sample_type |= value ? PERF_SAMPLE_ADDR : 0;
        return 0;
    case INTR_REGS:
        attr->sample_regs_intr = value ? attr_register_mask() : 0;
        attr->sample_type |= value ? PERF_SAMPLE_REGS_INTR : 0;
        return 0;
    default:
        return -ENOENT;
    }
}

static int apply_one(const char *term, const char *text, struct event *event, struct error *err)
{
    if (text && strcasecmp(term, "name") == 0) {
        free(event->name);
        event->name =
            must_format("%.*s", (int)strcspn(text + (*text == '\''), "'"), text + (*text == '\''));
        return 0;
    }
    if (text && strcasecmp(term, "branch_type") == 0)
        return set_branches(text, &event->attr, err);

    uint64_t value = 1;
    if (text && !parse_number(text, &value))
        return error_set(err, -EINVAL, "%.80s takes a whole number, not %.80s", term, text);
    int rc = set_common(term, value, &event->attr);
    if (rc == -ENOENT && event->pmu)
        rc = pmu_set_field(event->pmu, term, value, &event->attr);
    if (rc == -ENOENT && event->pmu && !text) {
        AUTO_FREE char *name = must_format("%s/%s/", event->pmu, term);
        return catalog_suggest(name, err);
    }
    if (rc < 0)
        return error_set(
            err, -EINVAL,
            rc == -ERANGE ? "the value of %.80s is out of range" : "there is no term %.80s", term);
    return 0;
}

static int apply_list(char *terms, struct event *event, struct error *err)
{
    int rc = 0;
    for (char *value; rc == 0 && (value = strsep(&terms, ","));) {
        const char *term = trim(strsep(&value, "="));
        // A PMU's own event may leave a field for the user to give.
        if (term[0] && !(value && *value == '?'))
            rc = apply_one(term, value ? trim(value) : NULL, event, err);
    }
    return rc;
}

int terms_apply(char *terms, struct event *event, struct error *err)
{
    int rc = 0;
    for (char *term; rc == 0 && (term = strsep(&terms, ","));) {
        AUTO_FREE char *meaning = event->pmu ? pmu_event_terms(event->pmu, trim(term)) : NULL;
        rc = apply_list(meaning ? meaning : term, event, err);
    }
    return rc;
}

bool modifiers_are_valid(const char *letters)
{
    return !letters[strspn(letters, "ukhIGHpPDe")];
}

// This follows perf, whose rule is that naming any level, or guest or host, excludes the others.
int modifiers_apply(const char *letters, bool is_groups, struct event *event, struct error *err)
{
    struct perf_event_attr *attr = &event->attr;
    if (!modifiers_are_valid(letters))
        return error_set(err, -EINVAL, ":%.40s is not made of the modifiers u k h I G H p P D e",
                         letters);
    if (letters[0] && !is_groups)
        attr->exclude_guest = 0;

    unsigned precision = attr->precise_ip;
    for (const char *letter = letters; *letter; letter++) {
        if (strchr("ukh", *letter) && !event->names_levels)
            attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
        if (strchr("GH", *letter) && !event->names_guest)
            attr->exclude_guest = attr->exclude_host = 1;
        event->names_levels |= strchr("ukh", *letter) != NULL;
        event->names_guest |= strchr("GH", *letter) != NULL;
        attr->exclude_guest |= strchr("up", *letter) && !event->names_guest;
        attr->exclude_user &= *letter != 'u';
        attr->exclude_kernel &= *letter != 'k';
        attr->exclude_hv &= *letter != 'h';
        attr->exclude_guest &= *letter != 'G';
        attr->exclude_host &= *letter != 'H';
        attr->exclude_idle |= *letter == 'I';
        attr->pinned |= *letter == 'D';
        attr->exclusive |= *letter == 'e';
        event->most_precise |= *letter == 'P';
        precision += *letter == 'p';
    }
    attr->precise_ip = event->most_precise ? 3 : precision & 3;
    return precision > 3 ? error_set(err, -EINVAL, "an event takes p at most three times") : 0;
}
