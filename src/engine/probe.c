// A perf event first fires after a whole period, so it never sees a shorter thread, nor the odd
// part of a longer one. A probe is a second event that fires once, at a random time within the
// first period. Its sample counts if that time is less than what the thread has left over at its
// end, which makes the expected count exact.
//
// Opening an event costs more than creating a thread. So of the threads on inherited events only a
// random few get a probe, and their stacks share the left-over time of all.
#include "engine/sampler.h"

#include <sys/ioctl.h>

#define MAX_SHARED_PROBES 32
// The kernel fires no sooner, and takes about as long again to disable the event.
#define MIN_DELAY_NS (10 * NS_PER_US)

struct probe {
    int fd;
    uint64_t id;
    int64_t delay_ns;
    double weight; // among the witnesses; 0 for a thread with its own ring
    bool has_sample;
    struct thread thread; // as it was then
    struct stack stack;
};

// Half of the probes aim within the life of a typical short thread, or few would ever fire. Each
// weighs the inverse of its chance.
static void aim_at_short_thread(struct sampler *sampler, struct probe *probe, unsigned odds)
{
    int64_t period_ns = sampler->sampling.period_ns;
    int64_t near_ns = CLAMP(sampler->link->short_life_ns * 3 / 2, MIN_DELAY_NS, period_ns);
    if (random_below(&sampler->random, 2))
        probe->delay_ns = 1 + (int64_t)random_below(&sampler->random, (uint64_t)near_ns);
    double density = 1 + (probe->delay_ns <= near_ns ? (double)period_ns / (double)near_ns : 0);
    probe->weight = odds / density;
}

void probe_start(struct sampler *sampler, struct watch *watch, unsigned odds)
{
    bool is_shared = watch->coverage == COVER_SHARED;
    int cpu = is_shared ? watch->slot->cpu : PERF_ANY_CPU;
    const struct perf_ring *ring = watch->ring;
    if (is_shared && (size_t)cpu < sampler->shared_rings.by_cpu.count &&
        sampler->probes < MAX_SHARED_PROBES)
        ring = sampler->shared_rings.by_cpu.items[cpu];
    if (!ring || watch->probe)
        return;

    struct probe probe = {0};
    probe.delay_ns =
        1 + (int64_t)random_below(&sampler->random, (uint64_t)sampler->sampling.period_ns);
    if (is_shared)
        aim_at_short_thread(sampler, &probe, odds);
    struct sampling sampling = sampler->sampling;
    sampling.period_ns = probe.delay_ns;
    sampling.stack_bytes = watch->stack_bytes;
    struct perf_event_attr attr = attr_one_shot(&sampling);
    probe.fd = perf_open_into(ring, &attr, watch->thread->tid, cpu);
    if (probe.fd < 0)
        return;
    ioctl(probe.fd, PERF_EVENT_IOC_ID, &probe.id);
    ioctl(probe.fd, PERF_EVENT_IOC_REFRESH, 1);
    watch->probe = must_copy(&probe, sizeof(probe));
    sampler->probes += is_shared;
}

bool probe_take(struct sampler *sampler, struct watch *watch, const struct record *record)
{
    struct probe *probe = watch->probe;
    if (!probe || probe->id != record->at.id)
        return false;
    // An event that may not see the kernel tries again and again, until it meets user code that
    // has nothing to do with the time that we drew.
    int64_t delay_ns = MAX(probe->delay_ns, MIN_DELAY_NS);
    if (probe->has_sample || (!sampler->sampling.with_kernel &&
                              perf_count(probe->fd) >= 2 * delay_ns + 4 * MIN_DELAY_NS))
        return true;

    struct collector *collector = sampler->collector;
    collector_unwind(collector, record);
    probe->stack = stack_copy(&collector->stack);
    probe->thread = *watch->thread;
    probe->has_sample = true;
    return true;
}

bool probe_has_sample(const struct watch *watch)
{
    return watch->probe && watch->probe->has_sample;
}

static void add_witnessed(struct sampler *sampler, struct witness *witness, uint64_t count)
{
    if (!witness->stack.sites)
        collector_add_gap(sampler->collector, FEED_CPU, &witness->thread, sampler_silence(sampler),
                          count);
    else
        collector_add_stack(sampler->collector, FEED_CPU, &witness->thread, &witness->stack, count);
}

void probe_finish(struct sampler *sampler, struct watch *watch, int64_t rest_ns)
{
    struct probe *probe = watch->probe;
    if (!probe)
        return;
    struct witness witness = {
        .thread = probe->has_sample ? probe->thread : *watch->thread,
        .stack = probe->stack,
        .weight = probe->weight,
    };
    bool was_due = probe->has_sample || perf_count(probe->fd) >= probe->delay_ns;
    if (was_due && probe->delay_ns <= rest_ns && probe->weight > 0) {
        ARRAY_PUSH(sampler->witnesses, witness);
        sampler->fresh_witnesses++;
        probe->stack = (struct stack){0};
    } else if (was_due && probe->delay_ns <= rest_ns) {
        add_witnessed(sampler, &witness, 1);
        watch->thread->counted++;
        sampler->interrupts++;
    }
    probe_discard(sampler, watch);
}

void probe_discard(struct sampler *sampler, struct watch *watch)
{
    if (!watch->probe)
        return;
    sampler->probes -= watch->probe->weight > 0;
    close(watch->probe->fd);
    stack_free(&watch->probe->stack);
    free(watch->probe);
    watch->probe = NULL;
}

static void drop_witnesses(struct sampler *sampler, size_t count)
{
    if (!count)
        return;
    struct witness *all = sampler->witnesses.items;
    for (size_t i = 0; i < count; i++)
        stack_free(&all[i].stack);
    sampler->witnesses.count -= count;
    memmove(all, all + count, sampler->witnesses.count * sizeof(*all));
}

void probe_share_out(struct sampler *sampler, bool is_final)
{
    // The time waits for witnesses of its own, unless there will be no more.
    if (!sampler->fresh_witnesses && !is_final)
        return;
    if (sampler->fresh_witnesses)
        drop_witnesses(sampler, sampler->witnesses.count - sampler->fresh_witnesses);
    sampler->fresh_witnesses = 0;

    double weight_left = 0;
    ARRAY_EACH (witness, sampler->witnesses)
        weight_left += witness->weight;
    ARRAY_EACH (witness, sampler->witnesses) {
        int64_t periods = MAX(sampler->short_ns / sampler->sampling.period_ns, 0);
        int64_t count = (int64_t)((double)periods * MIN(witness->weight / weight_left, 1) + 0.5);
        add_witnessed(sampler, witness, (uint64_t)count);
        sampler->short_ns -= count * sampler->sampling.period_ns;
        weight_left -= witness->weight;
    }
}

void probe_clear_witnesses(struct sampler *sampler)
{
    drop_witnesses(sampler, sampler->witnesses.count);
    ARRAY_FREE(sampler->witnesses);
}
