#include "base/pace.h"
#include "engine/handover.h"
#include "engine/helper_state.h"
#include "engine/message.h"
#include "engine/summary.h"
#include "engine/timeline.h"
#include "symbol/debug_files.h"

#include <fcntl.h>

static void listen_to(struct helper *helper, int fd, uint64_t about)
{
    epoll_ctl(helper->sleeper.epoll, EPOLL_CTL_ADD, fd,
              &(struct epoll_event){.events = EPOLLIN, .data.u64 = about});
}

static void keep_up(void *context)
{
    struct helper *helper = context;
    int64_t now_ns = clock_now_ns();
    if (!helper->is_on || now_ns - helper->paced_at_ns < 2 * NS_PER_MS)
        return;
    helper->paced_at_ns = now_ns;
    sampler_read_rings(&helper->sampler);
}

static int prepare_program(struct helper *helper, struct error *err)
{
    struct link *link = helper->link;
    struct collector *collector = helper->collector = collector_create(&link->config);
    collector->namer.debuginfod_cache = debug_files_cache(link->environment);
    pace_set(keep_up, helper);
    collector->labels = &link->labels;
    thread_rename(&collector->program, link->program);
    return events_plan(&helper->events, &link->config, collector, err);
}

static void prepare_process(struct helper *helper)
{
    sampler_forget(&helper->sampler);
    event_set_close(&helper->events.set, true);
    stat_forget(&helper->stat);
    collector_reset(helper->collector);
    helper->collector->program.tid = helper->link->pid;
    helper->at_reset = (struct tally){0};
    helper->cpu_at_reset_ns = 0;
    namer_set_process(&helper->collector->namer, helper->link->pid,
                      clock_ns(CLOCK_REALTIME_COARSE) - NS_PER_S);
}

static void offer_files(struct helper *helper)
{
    if (helper->handover < 0 && (helper->handover = handover_listen(helper->link)) >= 0)
        listen_to(helper, helper->handover, HANDOVER_EVENT);
}

void profiling_seal(struct helper *helper)
{
    struct handed_fds pinned;
    offer_files(helper);
    outputs_pin(&helper->outputs, &pinned);
    helper->link->is_sealed = true;
}

static int open_descriptors(struct helper *helper, struct error *err)
{
    uint64_t wake = SIGNAL_BIT(SIGNAL_WAKE);
    helper->handover = -1;
    helper->sleeper = (struct sleeper){
        .epoll = epoll_create1(EPOLL_CLOEXEC),
        .signals = (int)SYS(SYS_signalfd4, -1, &wake, sizeof(wake), O_NONBLOCK | O_CLOEXEC),
        .since_ns = clock_now_ns(),
    };
    if (helper->sleeper.epoll < 0 || helper->sleeper.signals < 0)
        return error_set(err, -EMFILE, "too few file descriptors; raise `ulimit -n`");
    listen_to(helper, helper->sleeper.signals, SIGNAL_EVENT);
    return 0;
}

static int open_events(struct helper *helper, struct error *err)
{
    struct link *link = helper->link;
    struct sampler *sampler = &helper->sampler;
    int rc = sampler_start(sampler, link, &helper->events, helper->sleeper.epoll, err);
    bool needs_perf = helper->events.has_perf_events ||
                      (link->config.stat[0] && link->pid == link->run.first_pid);
    if (rc < 0 || !needs_perf)
        return rc;
    // Trying could be fatal, under a seccomp filter.
    if (!sampler->has_perf)
        return error_set(err, -EPERM, "perf's events cannot be had %s",
                         sampler->perf_refusal ? "while perf_event_open is denied; " PERF_ADVICE
                                               : "from " CONFIG_PREFIX "ENGINE=timer");
    sampler_scan_maps(sampler);
    rc = events_open(&helper->events, helper->sleeper.epoll, err);
    return rc < 0 ? rc
                  : stat_open(&helper->stat, link, helper->collector, helper->sleeper.epoll, err);
}

int profiling_start(struct helper *helper, struct error *err)
{
    struct link *link = helper->link;
    int rc = helper->collector ? 0 : prepare_program(helper, err);
    if (rc == 0 && link->is_new_process)
        prepare_process(helper);
    if (rc == 0)
        rc = open_descriptors(helper, err);
    if (rc == 0 && !link->is_unprofiled && (rc = open_events(helper, err)) == -ESRCH) {
        // It may be a script or a wrapper, whose children have the symbol.
        if (link->begins_run && !link->config.only[0])
            message_add(&link->warnings, "%s, so only children that have it are profiled",
                        err->text);
        profiling_release(helper);
        link->is_unprofiled = true;
        rc = 0;
    }
    if (rc == 0)
        rc = outputs_open(&helper->outputs, link, &helper->events, err);
    if (rc < 0)
        return rc;

    if (link->is_sealed)
        profiling_seal(helper);
    // Workers that have dropped their privileges will need each new interval's files.
    if (link->config.interval_ns)
        offer_files(helper);
    helper->is_watching = !link->is_unprofiled;
    schedule_start(&helper->schedule, clock_now_ns());
    profiling_follow_timeline(helper);
    return 0;
}

static void account(struct helper *helper, bool is_final)
{
    struct reading readings[EVENT_MAX];
    events_read(&helper->events, readings);
    review_process(&helper->sampler, is_final);
    events_account(&helper->events, readings);
}

void profiling_switch(struct helper *helper, bool on)
{
    if (!helper->is_watching || on == helper->is_on)
        return;
    event_set_enable(&helper->events.set, on);
    event_set_enable(&helper->stat.set, on);
    if (!on)
        account(helper, true);
    sampler_switch(&helper->sampler, on);
    helper->is_on = on;
    if (on)
        schedule_wake(&helper->schedule, clock_now_ns(), false);
    else
        outputs_checkpoint(&helper->outputs);
}

void profiling_checkpoint(struct helper *helper)
{
    if (helper->is_on && helper->link->needs_scan)
        sampler_scan_maps(&helper->sampler);
    if (helper->is_on)
        account(helper, false);
    outputs_checkpoint(&helper->outputs);
}

int64_t profiling_follow_timeline(struct helper *helper)
{
    const struct config *config = &helper->link->config;
    const struct run *run = &helper->link->run;
    int64_t now_ns = clock_now_ns();
    int64_t start_ns = helper->is_overruled ? TIMELINE_NEVER : timeline_start_ns(config, run);
    helper->should_be_on |= now_ns >= start_ns;
    profiling_switch(helper, helper->should_be_on);

    unsigned interval = timeline_interval(config, run, now_ns);
    if (interval != helper->outputs.interval) {
        profiling_checkpoint(helper);
        outputs_rotate(&helper->outputs, interval);
        if (helper->link->is_sealed)
            profiling_seal(helper);
    }
    int64_t next_ns =
        MIN(timeline_end_ns(config, run), timeline_interval_start_ns(config, run, interval + 1));
    return now_ns < start_ns ? MIN(start_ns, next_ns) : next_ns;
}

void profiling_finish(void *context)
{
    struct helper *helper = context;
    struct link *link = helper->link;
    if (helper->is_on)
        account(helper, true);
    helper->is_on = false;
    stat_close(&helper->stat, link->program, &link->counts);

    struct message *summary = &link->summary;
    summary->length = 0;
    if (helper->is_watching)
        summary_compose(link, &helper->sampler);
    int length = link->pid == link->run.first_pid ? (int)summary->length : 0;
    AUTO_FREE char *notes = must_format("%.*s", length, summary->text);
    for (unsigned i = 0; i < helper->outputs.count; i++)
        message_add(summary, "wrote %s", helper->outputs.all[i].file.path);
    if (!outputs_close(&helper->outputs, notes))
        summary->length = 0;
}

void profiling_release(void *context)
{
    struct helper *helper = context;
    event_set_close(&helper->events.set, false);
    event_set_close(&helper->stat.set, false);
    if (helper->sampler.link)
        sampler_stop(&helper->sampler);
}
