#include "engine/message.h"

#include "base/text.h"

#include <stdarg.h>
#include <string.h>

void message_add(struct message *message, const char *format, ...)
{
    static const char prefix[] = MESSAGE_PREFIX;
    char *line = message->text + message->length;
    size_t room = sizeof(message->text) - message->length;
    if (room <= sizeof(prefix))
        return;

    size_t length = strlen(prefix);
    memcpy(line, prefix, sizeof(prefix));
    va_list args;
    va_start(args, format);
    vsnprintf(line + length, room - length, format, args);
    va_end(args);
    length = strlen(line);
    text_make_printable(line, length);
    line[length] = '\n';
    message->length += length + 1;
}
