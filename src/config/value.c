#include "config/value.h"

#include <ctype.h>
#include <string.h>

size_t value_trim(const char **text, size_t length)
{
    for (; length && isspace((unsigned char)**text); length--)
        ++*text;
    while (length && isspace((unsigned char)(*text)[length - 1]))
        length--;
    return length;
}

int value_choice(const char *text, const char *const *words)
{
    for (int i = 0; words[i]; i++) {
        if (strcasecmp(text, words[i]) == 0)
            return i;
    }
    return -1;
}

bool value_flag(const char *text, bool *out)
{
    static const char *const words[] = {"0",  "1",   "off", "on", "false", "true",
                                        "no", "yes", "n",   "y",  NULL};
    int index = value_choice(text, words);
    *out = index > 0 && index % 2;
    return index >= 0;
}

// strtod() would follow the host's locale, and take "nan" and hexadecimal.
bool value_number(const char *text, const struct unit *units, double *out)
{
    double number = 0;
    double divisor = 1;
    size_t digits = 0;
    bool in_fraction = false;
    for (text += *text == '+'; isdigit((unsigned char)*text) || (*text == '.' && !in_fraction);
         text++) {
        if (*text == '.') {
            in_fraction = true;
            continue;
        }
        number = number * 10 + (*text - '0');
        divisor *= in_fraction ? 10 : 1;
        digits++;
    }
    text += strspn(text, " \t");
    for (; digits && digits < 20 && units->name; units++) {
        if (strcasecmp(text, units->name) == 0) {
            *out = number * units->factor / divisor;
            return true;
        }
    }
    return false;
}
