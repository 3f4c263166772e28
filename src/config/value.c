#include "config/value.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

bool value_flag(const char *text, bool *out)
{
    static const char *const words[] = {"0",  "1",   "off", "on", "false", "true",
                                        "no", "yes", "n",   "y",  NULL};
    int index = text_choice(text, words);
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
