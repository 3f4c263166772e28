// base/details.h: what pprof wants to know of a frame beyond its name. It is kept behind the name,
// after a control character, so one call tree serves all formats.
#pragma once
#include "base/names.h"

enum frame_role {
    ROLE_CODE,
    ROLE_INLINED,
    ROLE_THREAD,
    ROLE_LABEL,
};

// What is unknown is NULL or 0 going in, and "" or 0 coming out.
struct details {
    enum frame_role role;
    const char *name; // without its line or suffix
    const char *file;
    unsigned line;
    const char *module;
    const char *build_id; // in hexadecimal
};

struct name_style {
    bool shows_lines;
    bool has_details;
};

name_id names_add_described(struct names *names, const struct details *details,
                            struct name_style style);

// The frame without its details.
name_id names_plain(struct names *names, name_id id);

// Returns the memory that the strings are in, for the caller to free.
char *details_of(struct name name, struct details *out);
