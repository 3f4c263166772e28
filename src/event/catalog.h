// event/catalog.h: the names of events: perf's built-in ones, and this machine's.
#pragma once
#include "event/event.h"

// Where the kernel describes its PMUs and tracepoints. Tests point these elsewhere.
extern const char *catalog_pmu_folder;
extern const char *catalog_tracing_folder;

// Software, hardware, cache and raw events, in any letter case. Sets the type and config.
bool catalog_find(const char *name, struct perf_event_attr *attr);

// A name for an event that a file does not name. The caller frees it.
char *catalog_name_of(const struct perf_event_attr *attr);

// Sets the type and config of "subsystem:name". Returns -EACCES if tracefs is closed to this user.
int catalog_find_tracepoint(const char *subsystem, const char *name, struct perf_event_attr *attr);

typedef void catalog_visitor(void *context, const char *name, const char *kind);
// Each name that this machine may have. A PMU's come as "pmu/name/".
void catalog_visit(catalog_visitor *visit, void *context, bool with_tracepoints);

// Fills `err` with the name that is nearest to an unknown one. Returns -EINVAL.
int catalog_suggest(const char *name, struct error *err);
