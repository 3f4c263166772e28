// engine/file_names.h: the path of each file that a process writes.
#pragma once
#include "engine/link.h"
#include "event/event.h"

// The path for one output pattern, event and interval. The caller frees it; NULL on failure.
char *file_name(const struct link *link, char *const *environment, const char *pattern,
                const struct event_list *events, size_t event, unsigned interval,
                struct error *err);

// With several events, a.folded becomes a.page-faults.folded. The caller frees it.
char *file_name_for_event(const char *path, const struct event_list *events, size_t event);
