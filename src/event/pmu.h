// event/pmu.h: the PMUs that sysfs describes.
#pragma once
#include "event/event.h"

// False if there is no such PMU.
bool pmu_type(const char *pmu, uint32_t *type);

// Sets one of the PMU's format fields. Returns -ENOENT if it has none of that name, and -ERANGE if
// the value does not fit.
int pmu_set_field(const char *pmu, const char *field, uint64_t value, struct perf_event_attr *attr);

// The terms that one of its event names stands for, or NULL. The caller frees them.
char *pmu_event_terms(const char *pmu, const char *name);
// The PMU that has an event of this name, or NULL. The caller frees it.
char *pmu_with_event(const char *name);

// Whether it counts on that CPU. Only the core PMUs of a hybrid processor leave some out.
bool pmu_covers(const char *pmu, int cpu);
// The type of the core PMU that covers the CPU, if there is more than one.
bool pmu_hybrid_type(int cpu, uint32_t *type);
