#include "engine/helper.h"

#include "base/guard.h"
#include "base/lines.h"
#include "engine/handover.h"
#include "engine/helper_state.h"
#include "engine/message.h"
#include "engine/timeline.h"

// Static, since it outlasts the thread: a fork child or a restart begins with warm caches.
static struct helper the_helper;

// If the host's last thread left by the bare exit system call, only we keep the process alive.
static int orphan_status(void)
{
    const int threads_field = 20;
    const int status_field = 52;
    char text[1024];
    read_small_file("/proc/self/stat", text, sizeof(text));
    const char *at = strrchr(text, ')');
    if (!at || strncmp(at, ") Z", 3) != 0)
        return -1;
    for (int field = 3; (at = strchr(at + 1, ' ')); field++) {
        long value = strtol(at, NULL, 10);
        if (field == threads_field && value > 2)
            break;
        if (field == status_field)
            return WEXITSTATUS(value);
    }
    return -1;
}

static void do_due_work(struct helper *helper)
{
    struct sampler *sampler = &helper->sampler;
    struct schedule *schedule = &helper->schedule;
    int64_t now_ns = clock_now_ns();
    enum duty duty = schedule_duty(schedule, now_ns);
    uint64_t interrupts = sampler->interrupts;
    struct findings findings = {.host_cpu_ns =
                                    duty == DUTY_DRAIN ? 0 : sampler_host_cpu_ns(sampler)};
    if (duty == DUTY_CHECKPOINT)
        profiling_checkpoint(helper);
    else if (duty == DUTY_REVIEW)
        findings.wants_look = review_threads(sampler, findings.host_cpu_ns);
    else
        sampler_drain(sampler);
    stat_drain(&helper->stat);
    if (sampler->waits.is_on && now_ns >= sampler->waits.due_ns)
        waits_look(sampler);
    if (duty == DUTY_DRAIN)
        return;

    switching_check(sampler, findings.host_cpu_ns);
    // Waiting is never idleness, to a profile of it.
    findings.has_new_samples = sampler->interrupts != interrupts || sampler->waits.is_on;
    findings.has_unwritten = collector_has_pending(helper->collector) || sampler->fresh_witnesses;
    findings.threads = helper->collector->threads.all.count;
    schedule_done(schedule, duty, now_ns, &findings);
    if (schedule->is_idle || sampler->waits.is_on)
        helper->orphan_status = orphan_status();
}

static void hand_over(struct helper *helper)
{
    // The child may have seen the new interval before we have.
    profiling_follow_timeline(helper);
    struct handed_fds pinned;
    outputs_pin(&helper->outputs, &pinned);
    handover_serve(helper->handover, &pinned);
}

static void handle(struct helper *helper, const struct epoll_event *event)
{
    if (event->data.u64 == SIGNAL_EVENT) {
        char pending[16 * 128];
        SYS(SYS_read, helper->sleeper.signals, pending, sizeof(pending));
    } else if (event->data.u64 == HANDOVER_EVENT) {
        hand_over(helper);
    } else if (event->events & EPOLLHUP) {
        sampler_hang_up(&helper->sampler, (pid_t)event->data.u64);
    }
}

// How long the descriptors can do without a look.
static int64_t patience_ns(const struct helper *helper, bool is_idle)
{
    if (helper->handover >= 0 || helper->events.has_perf_events || helper->link->config.stat[0])
        return 0;
    if (!cover_has_sampling_ring(&helper->sampler))
        return SLEEP_FOREVER;
    return is_idle ? 0 : cover_ring_patience_ns(&helper->sampler);
}

static void rest(struct helper *helper, int64_t due_ns)
{
    _Static_assert(TIMELINE_NEVER == SLEEP_FOREVER, "a time of the timeline's is slept until");
    if (helper->is_on)
        due_ns = MIN(due_ns, schedule_due_ns(&helper->schedule));
    if (helper->sampler.waits.is_on)
        due_ns = MIN(due_ns, helper->sampler.waits.due_ns);
    bool is_idle = helper->is_on && helper->schedule.is_idle;
    if (is_idle)
        sampler_set_alarms(&helper->sampler, true);
    int64_t patience = patience_ns(helper, is_idle);

    // A fork may copy our memory from here on, but a child starts its sleeper afresh.
    struct waking waking;
    lock_release(&helper->link->busy);
    sleep_until(&helper->sleeper, due_ns, patience, &waking);
    lock_take(&helper->link->busy);

    if (is_idle) {
        sampler_set_alarms(&helper->sampler, false);
        schedule_wake(&helper->schedule, clock_now_ns(), waking.timed_out);
    }
    for (int i = 0; i < waking.count; i++)
        handle(helper, &waking.events[i]);
}

static void serve(void *context)
{
    struct helper *helper = context;
    struct link *link = helper->link;
    int64_t end_ns = timeline_end_ns(&link->config, &link->run);
    while (!helper->stop && helper->orphan_status < 0) {
        if ((link->is_over = end_ns != TIMELINE_NEVER && clock_now_ns() >= end_ns))
            break;
        rest(helper, profiling_follow_timeline(helper));
        requests_serve(helper);
        if (atomic_exchange(&link->wants_merge, false)) {
            profiling_checkpoint(helper);
            outputs_merge(&helper->outputs);
        }
        if (helper->is_on && !helper->stop)
            do_due_work(helper);
        else if (helper->is_watching && !helper->stop)
            sampler_drain(&helper->sampler);
    }
}

static void begin(void *context)
{
    struct helper *helper = context;
    struct error err;
    if (profiling_start(helper, &err) < 0)
        message_add(&helper->link->warnings, "%s; %s runs unprofiled", err.text,
                    helper->link->program);
    else
        helper->link->state = HELPER_RUNNING;
}

static void run_guarded(struct helper *helper, void (*work)(void *))
{
    if (guard_run(work, helper) || helper->link->has_failed)
        return;
    helper->link->has_failed = true;
    message_add(&helper->link->warnings,
                "the profiler ran out of memory or faulted, so the profile of %s ends early",
                helper->link->program);
}

void helper_run(struct link *link)
{
    struct helper *helper = &the_helper;
    helper->link = link;
    helper->stop = NULL;
    helper->is_watching = helper->is_on = false;
    helper->orphan_status = -1;

    lock_take(&link->busy);
    run_guarded(helper, begin);
    if (link->state == HELPER_RUNNING) {
        futex_wake(&link->state);
        run_guarded(helper, serve);
        run_guarded(helper, profiling_finish);
    }
    // A process that is exiting would only wait for what the kernel is about to do anyway.
    if (!helper->stop || helper->stop->args[0] != STOP_FOR_EXIT)
        run_guarded(helper, profiling_release);
    lock_release(&link->busy);

    futex_publish(&link->state, HELPER_GONE);
    for (struct request *request; (request = link_next_request(link));)
        link_reply(request, request == helper->stop ? 0 : -ESRCH);
    if (helper->orphan_status >= 0)
        SYS(SYS_exit_group, helper->orphan_status);
}
