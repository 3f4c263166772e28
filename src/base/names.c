#include "base/names.h"

#include "base/guard.h"
#include "base/text.h"

#include <stdarg.h>

name_id names_intern(struct names *names, const char *text, size_t length)
{
    // Names with the same hash take the keys that follow it.
    uint64_t key = hash_bytes(text, length);
    for (name_id id; (id = (name_id)table_get(&names->by_hash, key)); key++) {
        struct name name = names_get(names, id);
        if (name.length == length && memcmp(name.text, text, length) == 0)
            return id;
    }
    ARRAY_PUSH(names->all, (struct name){memcpy(must_alloc(length + 1, 1), text, length), length});
    table_put(&names->by_hash, key, names->all.count);
    return (name_id)names->all.count;
}

static bool is_number_part(char letter)
{
    // Perl's \d also matches the digits of other scripts.
    return (letter >= '0' && letter <= '9') || letter == '.' || (letter & 0x80);
}

static void make_one_frame(char *text, size_t length)
{
    text_make_printable(text, length);
    for (char *at = text; (at = strchr(at, ';'));)
        *at = ',';

    // flamegraph.pl would read a last word that is a number as a count of its own.
    size_t word = length;
    while (word && is_number_part(text[word - 1]))
        word--;
    if (word && text[word - 1] == ' ')
        text[word - 1] = '_';
}

name_id names_add(struct names *names, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0)
        guard_abandon();

    static const char unnamed[] = "[unnamed]";
    make_one_frame(text, (size_t)length);
    name_id id = length ? names_intern(names, text, (size_t)length)
                        : names_intern(names, unnamed, strlen(unnamed));
    free(text);
    return id;
}

name_id names_add_frame(struct names *names, char *text, size_t length)
{
    // Nearly every frame has been seen before, and so has been checked.
    name_id id = (name_id)table_get(&names->by_hash, hash_bytes(text, length));
    if (id && names_get(names, id).length == length &&
        memcmp(names_get(names, id).text, text, length) == 0)
        return id;
    text_make_printable(text, length);
    return length ? names_intern(names, text, length) : names_add(names, "%s", "");
}

void names_clear(struct names *names)
{
    ARRAY_EACH (name, names->all)
        free((void *)name->text);
    ARRAY_FREE(names->all);
    table_clear(&names->by_hash);
}
