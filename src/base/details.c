#include "base/details.h"

#include "base/text.h"

#define SEPARATOR "\x1f"
#define INLINED_SUFFIX "_[i]"

static char *printable(const char *text)
{
    char *copy = must_format("%s", text ? text : "");
    text_make_printable(copy, strlen(copy));
    return copy;
}

name_id names_add_described(struct names *names, const struct details *details,
                            struct name_style style)
{
    const char *suffix = details->role == ROLE_INLINED ? INLINED_SUFFIX : "";
    name_id plain = style.shows_lines && details->file && details->file[0] && details->line
                        ? names_add(names, "%s (%s:%u)%s", details->name, basename(details->file),
                                    details->line, suffix)
                        : names_add(names, "%s%s", details->name, suffix);
    if (!style.has_details || (details->role <= ROLE_INLINED &&
                               !(details->module && details->module[0]) && !details->line))
        return plain;

    AUTO_FREE char *name = printable(details->name);
    AUTO_FREE char *file = printable(details->file);
    AUTO_FREE char *module = printable(details->module);
    AUTO_FREE char *build_id = printable(details->build_id);
    AUTO_FREE char *text = must_format("%s" SEPARATOR "%d" SEPARATOR "%s" SEPARATOR "%s" SEPARATOR
                                       "%u" SEPARATOR "%s" SEPARATOR "%s",
                                       names_get(names, plain).text, details->role, name, file,
                                       details->line, module, build_id);
    return names_intern(names, text, strlen(text));
}

name_id names_plain(struct names *names, name_id id)
{
    struct name name = names_get(names, id);
    size_t length = strcspn(name.text, SEPARATOR);
    return length == name.length ? id : names_intern(names, name.text, length);
}

char *details_of(struct name name, struct details *out)
{
    char *copy = must_copy(name.text, name.length + 1);
    char *rest = copy;
    char *plain = strsep(&rest, SEPARATOR);
    *out = (struct details){.name = plain, .file = "", .module = "", .build_id = ""};
    if (rest) {
        out->role = (enum frame_role)strtol(strsep(&rest, SEPARATOR), NULL, 10);
        out->name = strsep(&rest, SEPARATOR);
        out->file = strsep(&rest, SEPARATOR);
        out->line = (unsigned)strtoul(strsep(&rest, SEPARATOR), NULL, 10);
        out->module = strsep(&rest, SEPARATOR);
        out->build_id = rest;
    } else if (text_ends_with(plain, INLINED_SUFFIX)) {
        out->role = ROLE_INLINED;
        plain[name.length - strlen(INLINED_SUFFIX)] = '\0';
    }
    return copy;
}
