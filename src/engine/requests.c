#include "engine/helper_state.h"
#include "engine/message.h"

#include <selfprof.h>

// Of the first event.
static struct tally first_tally(const struct helper *helper)
{
    struct tally sum = {0};
    ARRAY_EACH (feed, helper->collector->feeds) {
        if (!(feed->profiles & 1))
            continue;
        sum.total += feed->tally.total;
        sum.whole += feed->tally.whole;
        for (int mark = 0; mark < MARKS; mark++)
            sum.marked[mark] += feed->tally.marked[mark];
    }
    return sum;
}

static int64_t sampled_cpu_ns(const struct helper *helper)
{
    return helper->sampler.earlier_cpu_ns +
           (helper->is_on ? sampler_host_cpu_ns(&helper->sampler) : 0);
}

static void fill_stats(const struct helper *helper, struct selfprof_stats *out)
{
    struct tally now = first_tally(helper);
    const struct tally *then = &helper->at_reset;
    *out = (struct selfprof_stats){
        .samples = now.total - then->total,
        .whole = now.whole - then->whole,
        .truncated = now.marked[MARK_TRUNCATED] - then->marked[MARK_TRUNCATED],
        .lost = now.marked[MARK_LOST] - then->marked[MARK_LOST],
        .cpu_ns = (uint64_t)MAX(sampled_cpu_ns(helper) - helper->cpu_at_reset_ns, 0),
        .is_running = helper->is_on,
    };
}

static long serve_api(struct helper *helper, const struct request *request)
{
    if (request->kind == REQUEST_SWITCH) {
        helper->is_overruled = true;
        profiling_switch(helper, helper->should_be_on = request->args[0]);
        return 0;
    }
    profiling_checkpoint(helper);
    if (request->kind == REQUEST_DUMP)
        return outputs_dump(&helper->outputs, (const char *)request->args[0]);
    if (request->kind == REQUEST_STATS)
        fill_stats(helper, (struct selfprof_stats *)request->args[0]);
    if (request->kind == REQUEST_RESET) {
        outputs_withdraw(&helper->outputs);
        helper->at_reset = first_tally(helper);
        helper->cpu_at_reset_ns = sampled_cpu_ns(helper);
    }
    return 0;
}

static void give_up_uprobes(struct helper *helper)
{
    bool had_samples = event_set_close_uprobes(&helper->events.set);
    if (event_set_close_uprobes(&helper->stat.set) || had_samples)
        message_add(&helper->link->warnings,
                    "uprobes ended when %s changed its privileges or its root",
                    helper->link->program);
}

static long serve_sampler(struct helper *helper, const struct request *request)
{
    struct sampler *sampler = &helper->sampler;
    sampler_drain(sampler);
    switch (request->kind) {
    case REQUEST_SHARE:
        return cover_share(sampler, sampler_watch(sampler, (pid_t)request->args[0]));
    case REQUEST_UNLOADED:
        sampler_drop_unmapped(sampler);
        __attribute__((fallthrough));
    case REQUEST_SCAN:
        if (helper->link->needs_scan)
            sampler_scan_maps(sampler);
        return 0;
    case REQUEST_SEAL:
        give_up_uprobes(helper);
        __attribute__((fallthrough));
    case REQUEST_OPEN_CODE:
        sampler_scan_maps(sampler);
        maps_open_all(&helper->collector->own.maps);
        return 0;
    default:
        return serve_api(helper, request);
    }
}

void requests_serve(struct helper *helper)
{
    for (struct request *request; !helper->stop && (request = link_next_request(helper->link));) {
        const long *args = request->args;
        if (request->kind == REQUEST_STOP) {
            helper->stop = request;
        } else if (request->kind == REQUEST_SYSCALL) {
            link_reply(request, SYS(args[0], args[1], args[2], args[3], args[4], args[5]));
        } else {
            if (request->kind == REQUEST_SEAL)
                profiling_seal(helper);
            link_reply(request, helper->is_watching ? serve_sampler(helper, request) : -ENOTSUP);
        }
    }
}
