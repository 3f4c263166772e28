// event/terms.h: what can follow an event's name: /terms/ and :modifiers. Private to this folder.
#pragma once
#include "event/event.h"

// "period=50,name=x". Changes the text.
int terms_apply(char *terms, struct event *event, struct error *err);

bool modifiers_are_valid(const char *letters);
// A group's modifiers are applied after each member's own.
int modifiers_apply(const char *letters, bool is_groups, struct event *event, struct error *err);

// A whole number in decimal, or in hexadecimal after 0x.
bool parse_number(const char *text, uint64_t *out);
// Cuts the white space off both ends.
char *trim(char *text);
