#include "base/text.h"

#include "base/macros.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

// The length of the UTF-8 character at `at`, or 0 if it is broken.
static size_t decode(const uint8_t *at, size_t left, uint32_t *point)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    *point = *at;
    if (*at < 0x80)
        return 1;
    size_t length = (size_t)__builtin_clz(~((unsigned)*at << 24));
    if (length < 2 || length > 4 || length > left)
        return 0;
    *point &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (at[i] & 0x3fU);
    }
    return *point >= least[length] && *point <= 0x10ffff ? length : 0;
}

// What stands in for a character that may not be written, or 0.
static char replacement(uint32_t point)
{
    static const struct {
        uint32_t first, last;
        char with;
    } unsafe[] = {
        {0x00, 0x1f, '?'},     {0x7f, 0x9f, '?'},     {0xa0, 0xa0, '_'},     {0x1680, 0x1680, '_'},
        {0x2000, 0x200a, '_'}, {0x2028, 0x202e, '?'}, {0x202f, 0x202f, '_'}, {0x205f, 0x205f, '_'},
        {0x2066, 0x2069, '?'}, {0x3000, 0x3000, '_'}, {0xd800, 0xdfff, '?'}, {0xfffe, 0xffff, '?'},
    };
    for (size_t i = 0; i < COUNT_OF(unsafe) && point >= unsafe[i].first; i++) {
        if (point <= unsafe[i].last)
            return unsafe[i].with;
    }
    return 0;
}

void text_make_printable(char *text, size_t length)
{
    for (size_t i = 0; i < length;) {
        uint32_t point;
        size_t size = decode((const uint8_t *)text + i, length - i, &point);
        int with = size ? replacement(point) : '?';
        size = MAX(size, 1);
        if (with)
            memset(text + i, with, size);
        i += size;
    }
}

size_t text_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t row[128];
    b_length = MIN(b_length, COUNT_OF(row) - 1);
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 0; i < a_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b_length; j++) {
            bool differ = tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]);
            size_t best = MIN(diagonal + differ, MIN(row[j], row[j + 1]) + 1);
            diagonal = row[j + 1];
            row[j + 1] = best;
        }
    }
    return row[b_length];
}

size_t text_trim(const char **text, size_t length)
{
    for (; length && isspace((unsigned char)**text); length--)
        ++*text;
    while (length && isspace((unsigned char)(*text)[length - 1]))
        length--;
    return length;
}

int text_choice(const char *text, const char *const *words)
{
    for (int i = 0; words[i]; i++) {
        if (strcasecmp(text, words[i]) == 0)
            return i;
    }
    return -1;
}

bool text_ends_with(const char *text, const char *ending)
{
    size_t length = strlen(text);
    return length >= strlen(ending) && strcasecmp(text + length - strlen(ending), ending) == 0;
}
