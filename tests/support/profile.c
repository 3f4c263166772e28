#include "profile.h"

struct profile profile_parse(const char *text)
{
    ARRAY(struct folded_line) lines = {0};
    struct profile profile = {.is_finished = true};
    char *line = TEXT("%s", text);
    const char *previous = "";
    for (char *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        char *space = strrchr(line, ' ');
        if (!space || space == line || space[1] == '0' || !space[1] ||
            space[1 + strspn(space + 1, "0123456789")] || strstr(line, ";;")) {
            EXPECT_THAT(false, "not a folded line: %s", line);
            continue;
        }
        struct folded_line read = {TEXT(";^;%.*s;$;", (int)(space - line), line),
                                   strtod(space, NULL)};
        profile.is_finished &=
            strcmp(previous, line) < 0 &&
            (!lines.count || strcmp(lines.items[lines.count - 1].stack, read.stack) != 0);
        previous = line;
        profile.total += read.count;
        ARRAY_PUSH(lines, read);
    }
    EXPECT_TEXT(line, "");
    profile.items = test_own(lines.items);
    profile.count = lines.count;
    return profile;
}

struct profile profile_load(const char *path)
{
    return profile_parse(read_file(path));
}

static bool matches(const char *stack, const char *pattern)
{
    for (size_t length; *pattern; pattern += length + (pattern[length] == '*')) {
        length = strcspn(pattern, "*");
        if (!(stack = memmem(stack, strlen(stack), pattern, length)))
            return false;
        stack += length;
    }
    return true;
}

double profile_count(const struct profile *profile, const char *frames)
{
    const char *pattern = TEXT(";%s;", frames);
    double count = 0;
    ARRAY_EACH (line, *profile)
        count += matches(line->stack, pattern) ? line->count : 0;
    return count;
}

double profile_percent(const struct profile *profile, const char *frames)
{
    return profile->total ? 100 * profile_count(profile, frames) / profile->total : 0;
}

double profile_percent_whole(const struct profile *profile)
{
    double stacks = 0;
    ARRAY_EACH (line, *profile)
        stacks += strncmp(strchr(line->stack + 3, ';'), ";[", 2) != 0 ? line->count : 0;
    double truncated = profile_count(profile, "[truncated]");
    return stacks ? 100 * stacks / (stacks + truncated) : 0;
}
