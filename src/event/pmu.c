#include "event/pmu.h"

#include "base/lines.h"
#include "event/catalog.h"

#include <errno.h>
#include <glob.h>

typedef char file_text[512];

static bool read_entry(const char *pmu, const char *folder, const char *name, file_text text)
{
    AUTO_FREE char *path = must_format("%s/%s/%s%s", catalog_pmu_folder, pmu, folder, name);
    read_small_file(path, text, sizeof(file_text));
    *strchrnul(text, '\n') = '\0';
    return text[0];
}

bool pmu_type(const char *pmu, uint32_t *type)
{
    file_text text;
    bool exists = read_entry(pmu, "", "type", text);
    *type = (uint32_t)strtoul(text, NULL, 10);
    return exists;
}

// Steps through a list such as "0-7,32-35". *text starts at the character before it.
static bool next_range(char **text, unsigned long *first, unsigned long *last)
{
    if (!**text)
        return false;
    *last = *first = strtoul(*text + 1, text, 10);
    if (**text == '-')
        *last = strtoul(*text + 1, text, 10);
    return true;
}

int pmu_set_field(const char *pmu, const char *field, uint64_t value, struct perf_event_attr *attr)
{
    // "config1:0-7,32-35": the value's bits go to those places in turn.
    file_text text;
    char *at = read_entry(pmu, "format/", field, text) ? strchr(text, ':') : NULL;
    if (!at || at == text)
        return -ENOENT;
    if (at[-1] > '2' && at[-1] <= '9')
        return -ERANGE;
    __u64 *config = at[-1] == '1' ? &attr->config1 : at[-1] == '2' ? &attr->config2 : &attr->config;
    for (unsigned long bit, last; next_range(&at, &bit, &last);) {
        for (; bit <= MIN(last, 63); bit++, value >>= 1)
            *config = (*config & ~(1ULL << bit)) | (value & 1) << bit;
    }
    return value ? -ERANGE : 0;
}

char *pmu_event_terms(const char *pmu, const char *name)
{
    file_text text;
    return read_entry(pmu, "events/", name, text) ? must_format("%s", text) : NULL;
}

// Finds the PMUs that have a file, and leaves their names in `found`.
static void find_pmus(const char *folder, const char *file, glob_t *found)
{
    AUTO_FREE char *pattern = must_format("%s/*/%s%s", catalog_pmu_folder, folder, file);
    *found = (glob_t){0};
    glob(pattern, 0, NULL, found);
    for (size_t i = 0; i < found->gl_pathc; i++) {
        char *pmu = found->gl_pathv[i] + strlen(catalog_pmu_folder) + 1;
        *strchrnul(pmu, '/') = '\0';
        memmove(found->gl_pathv[i], pmu, strlen(pmu) + 1);
    }
}

char *pmu_with_event(const char *name)
{
    glob_t found;
    find_pmus("events/", strpbrk(name, "*?[") ? "-" : name, &found);
    char *pmu = found.gl_pathc && name[0] ? must_format("%s", found.gl_pathv[0]) : NULL;
    globfree(&found);
    return pmu;
}

bool pmu_covers(const char *pmu, int cpu)
{
    char list[1 + sizeof(file_text)] = ",";
    if (!read_entry(pmu, "", "cpus", list + 1))
        return true;
    char *at = list;
    for (unsigned long first, last; next_range(&at, &first, &last);) {
        if ((unsigned long)cpu >= first && (unsigned long)cpu <= last)
            return true;
    }
    return false;
}

bool pmu_hybrid_type(int cpu, uint32_t *type)
{
    glob_t found;
    find_pmus("", "cpus", &found);
    bool is_found = false;
    for (size_t i = 0; found.gl_pathc > 1 && i < found.gl_pathc && !is_found; i++)
        is_found = pmu_covers(found.gl_pathv[i], cpu) && pmu_type(found.gl_pathv[i], type);
    globfree(&found);
    return is_found;
}
