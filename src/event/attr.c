#include "event/attr.h"

#include "base/cpu.h"

#include <time.h>

void attr_add_clock(struct perf_event_attr *attr)
{
    attr->use_clockid = 1;
    attr->clockid = CLOCK_MONOTONIC;
}

static struct perf_event_attr software_event(uint64_t config, bool with_kernel)
{
    struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = config,
        .exclude_kernel = !with_kernel,
        .exclude_hv = 1,
    };
    attr_add_clock(&attr);
    return attr;
}

uint64_t attr_register_mask(void)
{
    uint64_t mask = 0;
    for (int i = 0; i < CPU_REG_COUNT; i++)
        mask |= UINT64_C(1) << CPU_REGISTERS[i].perf;
    return mask;
}

void attr_add_samples(struct perf_event_attr *attr, uint32_t stack_bytes)
{
    attr->sample_type |= ATTR_SAMPLE_FIELDS;
    attr->sample_id_all = 1;
    attr->sample_regs_user = attr_register_mask();
    attr->sample_stack_user = stack_bytes;
    attr->exclude_callchain_user = 1;
    attr->exclude_callchain_kernel = attr->exclude_kernel;
}

void attr_add_reports(struct perf_event_attr *attr)
{
    attr->mmap = attr->mmap2 = attr->comm = attr->task = 1;
}

static struct perf_event_attr cpu_samples(const struct sampling *sampling)
{
    struct perf_event_attr attr = software_event(PERF_COUNT_SW_TASK_CLOCK, sampling->with_kernel);
    attr.sample_period = (uint64_t)sampling->period_ns;
    attr_add_samples(&attr, sampling->stack_bytes);
    return attr;
}

const struct layouts *attr_cpu_layouts(void)
{
    static struct record_layout layout;
    static const struct layouts layouts = {.usual = &layout};
    struct perf_event_attr attr = cpu_samples(&(struct sampling){0});
    layout = record_layout_of(&attr, 0);
    return &layouts;
}

struct perf_event_attr attr_sampler(const struct sampling *sampling)
{
    struct perf_event_attr attr = cpu_samples(sampling);
    attr.watermark = 1;
    attr.wakeup_watermark = sampling->wake_bytes;
    attr_add_reports(&attr);
    return attr;
}

struct perf_event_attr attr_one_shot(const struct sampling *sampling)
{
    struct perf_event_attr attr = cpu_samples(sampling);
    attr.disabled = 1;
    return attr;
}

struct perf_event_attr attr_ring_owner(uint32_t wake_bytes)
{
    struct perf_event_attr attr = software_event(PERF_COUNT_SW_DUMMY, false);
    attr.disabled = 1;
    attr.watermark = 1;
    attr.wakeup_watermark = wake_bytes;
    return attr;
}

struct perf_event_attr attr_total(int64_t period_ns, bool with_kernel)
{
    struct perf_event_attr attr = software_event(PERF_COUNT_SW_TASK_CLOCK, with_kernel);
    attr.sample_period = (uint64_t)period_ns;
    attr_inherit(&attr);
    return attr;
}

void attr_inherit(struct perf_event_attr *attr)
{
    attr->inherit = attr->inherit_thread = 1;
}
