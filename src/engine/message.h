// engine/message.h: composes lines for the user. Allocates nothing.
#pragma once
#include "engine/link.h"

#define MESSAGE_PREFIX "selfprof: "

// Adds "selfprof: ...\n", made safe for a terminal. A line that does not fit is cut.
void message_add(struct message *message, const char *format, ...) PRINTF_LIKE(2);
