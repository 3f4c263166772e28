#include "config/pattern.h"

#include "base/clock.h"
#include "base/text.h"

#include <string.h>

// Steps over the pattern that follows a '%'. Returns what comes after it, or NULL if it is none.
static const char *skip_pattern(const char *at)
{
    if (at[0] != 'q')
        return at[0] && strchr("rpehtn%", at[0]) ? at + 1 : NULL;
    const char *close = strchr(at, '}');
    return at[1] == '{' && close > at + 2 ? close + 1 : NULL;
}

enum file_kind file_kind_of(const char *path, const char **ending)
{
    static const struct {
        const char *ending;
        enum file_kind kind;
    } kinds[] = {{".html", FILE_HTML},
                 {".pb.gz", FILE_PPROF},
                 {".pprof", FILE_PPROF},
                 {".data", FILE_PERF_DATA}};
    size_t index = 0;
    while (index < COUNT_OF(kinds) && !text_ends_with(path, kinds[index].ending))
        index++;
    const char *dot = index < COUNT_OF(kinds) ? strchr(path, '\0') - strlen(kinds[index].ending)
                                              : strrchr(basename(path), '.');
    if (ending)
        *ending = dot ? dot : strchr(path, '\0');
    return index < COUNT_OF(kinds) ? kinds[index].kind : FILE_FOLDED;
}

bool pattern_has(const char *pattern, const char *letters)
{
    const char *at = pattern;
    while ((at = strchr(at, '%')) && !strchr(letters, at[1]))
        at = skip_pattern(at + 1);
    return at != NULL;
}

int pattern_check(const char *pattern, struct error *err)
{
    for (const char *at = pattern; (at = strchr(at, '%'));) {
        if (!(at = skip_pattern(at + 1)))
            return error_set(err, -EINVAL,
                             "a name takes %%r, %%p, %%e, %%h, %%t, %%n, %%q{VAR} and %%%%");
    }
    return 0;
}

// gmtime_r() would load the time zone files, so this counts the days itself.
static void format_utc(int64_t seconds, char *out, size_t size)
{
    static const int month_days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    int year = 1970;
    int month = 0;
    int day = (int)(seconds / 86400);
    int second = (int)(seconds % 86400);
    for (int days; day >= (days = month_days[month] + (month == 1 && __isleap(year)));) {
        day -= days;
        month = (month + 1) % 12;
        year += month == 0;
    }
    snprintf(out, size, "%04d%02d%02dT%02d%02d%02dZ", year, month + 1, day + 1, second / 3600,
             second / 60 % 60, second % 60);
}

// `at` follows the '%'.
static int expand_one(const char *at, const struct pattern_values *values, char out[NAME_MAX + 1],
                      struct error *err)
{
    const size_t size = NAME_MAX + 1;
    if (*at == 'r' || *at == 'p') {
        snprintf(out, size, "%d", *at == 'r' ? values->run->first_pid : values->pid);
    } else if (*at == 'n') {
        snprintf(out, size, "%u", values->interval);
    } else if (*at == 'h') {
        gethostname(out, size);
    } else if (*at == 't') {
        format_utc((values->run->start_ns + values->interval_from_ns) / NS_PER_S, out, size);
    } else if (*at == 'q') {
        int length = (int)strcspn(at + 2, "}");
        const char *value = environment_get(values->environment, at + 2, (size_t)length);
        if (!value)
            return error_set(err, -ENOENT, CONFIG_PREFIX "OUTPUT uses %.*s, which is not set",
                             length, at + 2);
        snprintf(out, size, "%s", value);
    } else {
        snprintf(out, size, "%s", *at == 'e' ? values->program : "%");
    }
    return 0;
}

int pattern_expand(const char *pattern, const struct pattern_values *values, char path[PATH_MAX],
                   struct error *err)
{
    char name[PATH_MAX + NAME_MAX + 1];
    size_t used = 0;
    while (*pattern && used < PATH_MAX) {
        if (*pattern != '%') {
            name[used++] = *pattern++;
            continue;
        }
        int rc = expand_one(pattern + 1, values, name + used, err);
        if (rc < 0)
            return rc;
        used += strlen(name + used);
        pattern = skip_pattern(pattern + 1);
    }
    name[used] = '\0';

    const char *folder = name[0] == '/' ? "" : values->run->folder;
    const char *slash = name[0] == '/' || text_ends_with(folder, "/") ? "" : "/";
    if (snprintf(path, PATH_MAX, "%s%s%s", folder, slash, name) >= PATH_MAX)
        return error_set(err, -ENAMETOOLONG, "the path for " CONFIG_PREFIX "OUTPUT is too long");
    return 0;
}

void pattern_as_glob(const char *pattern, pid_t first_pid, char glob[2 * PATH_MAX])
{
    const char *ending;
    const size_t longest_step = 16;
    size_t used = 0;
    file_kind_of(pattern, &ending);
    for (const char *at = pattern; used + longest_step < 2 * PATH_MAX;
         at = *at == '%' ? skip_pattern(at + 1) : at + 1) {
        // A number or an interval may come before the ending.
        if (at == ending)
            used += (size_t)snprintf(glob + used, longest_step, "{,.[0-9]*}");
        if (!*at)
            break;
        if (at[0] == '%' && at[1] == 'r')
            used += (size_t)snprintf(glob + used, longest_step, "%d", first_pid);
        else if (at[0] == '%' && at[1] != '%')
            glob[used++] = '*';
        else
            used += (size_t)snprintf(glob + used, longest_step, *at == '/' ? "%c" : "\\%c", *at);
    }
    glob[used] = '\0';
}
