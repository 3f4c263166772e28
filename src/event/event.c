#include "event/event.h"

#include "event/pmu.h"

#include <errno.h>

void event_list_clear(struct event_list *list)
{
    ARRAY_EACH (event, list->all) {
        free(event->name);
        free(event->pmu);
        free(event->path);
        free(event->symbol);
    }
    ARRAY_FREE(list->all);
}

static bool is_core_event(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
           attr->type == PERF_TYPE_RAW;
}

bool event_on_cpu(const struct event *event, int cpu, struct perf_event_attr *out)
{
    uint32_t type;
    *out = event->attr;
    if (event->pmu)
        return pmu_covers(event->pmu, cpu);
    if (is_core_event(out) && pmu_hybrid_type(cpu, &type)) {
        if (out->type == PERF_TYPE_RAW)
            out->type = type;
        else
            out->config |= (uint64_t)type << PERF_PMU_TYPE_SHIFT;
    }
    return true;
}

bool event_is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;
}

bool event_needs_kernel(const struct event *event)
{
    uint64_t config = event->attr.config;
    if (event->attr.type == PERF_TYPE_TRACEPOINT)
        return !event->is_syscall;
    return event->attr.type == PERF_TYPE_SOFTWARE &&
           (config == PERF_COUNT_SW_CONTEXT_SWITCHES || config == PERF_COUNT_SW_CPU_MIGRATIONS ||
            config == PERF_COUNT_SW_CGROUP_SWITCHES);
}

static const char *advice_for(const struct event *event, int code)
{
    const struct perf_event_attr *attr = &event->attr;
    if (code == EACCES || code == EPERM || code == ENOSYS)
        return event->is_uprobe ? "uprobes need root" : "it needs root, or " PERF_ADVICE;
    if (code == EMFILE)
        return "it takes a descriptor for each CPU, so raise `ulimit -n`";
    if (code == ENOBUFS)
        return "it takes a ring for each CPU, so raise `ulimit -l`";
    if (attr->type == PERF_TYPE_BREAKPOINT)
        return code == ENOSPC
                   ? "the CPU has no more breakpoint registers"
                   : "a breakpoint takes an aligned length of 1, 2, 4 or 8, and w, rw or x";
    if (event->is_uprobe)
        return "the kernel cannot set a uprobe there";
    if (code == ENOENT || code == ENODEV)
        return "this CPU or virtual machine has no such counter; `selfprof list` shows what works "
               "here";
    if (attr->precise_ip || attr->branch_sample_type)
        return "this CPU may lack precise sampling or branch records, so try without";
    if (attr->freq)
        return "it may be unable to sample (try SELFPROF_STAT), or the rate is above "
               "kernel.perf_event_max_sample_rate";
    return "its PMU does not take these settings, or cannot follow a thread";
}

int event_explain(const struct event *event, int code, struct error *err)
{
    return error_set(err, code, "cannot open %.200s (%s): %s", event->name, strerrordesc_np(-code),
                     advice_for(event, -code));
}
