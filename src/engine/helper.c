#include "engine/helper.h"

#include "base/guard.h"
#include "base/lines.h"
#include "engine/handover.h"
#include "engine/message.h"
#include "engine/outputs.h"
#include "engine/sampler.h"
#include "engine/schedule.h"
#include "engine/summary.h"
#include "symbol/debug_files.h"

#include <fcntl.h>
#include <sys/epoll.h>

// What an epoll event is about, if not a ring. Those have a thread id or 0.
#define SIGNAL_EVENT (UINT64_C(1) << 32)
#define HANDOVER_EVENT (UINT64_C(2) << 32)

struct helper {
    struct link *link;
    struct collector *collector;
    struct sampler sampler;
    struct outputs outputs;
    struct schedule schedule;
    int epoll;
    int signals;
    int handover; // -1 unless sealed
    struct handed_fds pinned;
    bool is_sampling;
    int64_t paced_at_ns;
    struct request *stop;
    int orphan_status; // the host's exit status, if its threads are all gone; else -1
};

// Static, since it outlasts the thread: a fork child or a restart begins with warm caches.
static struct helper the_helper;

static void listen_to(struct helper *helper, int fd, uint64_t about)
{
    epoll_ctl(helper->epoll, EPOLL_CTL_ADD, fd,
              &(struct epoll_event){.events = EPOLLIN, .data.u64 = about});
}

static void keep_up(void *context)
{
    struct helper *helper = context;
    int64_t now_ns = clock_now_ns();
    if (!helper->is_sampling || now_ns - helper->paced_at_ns < 2 * helper->link->config.period_ns)
        return;
    helper->paced_at_ns = now_ns;
    sampler_read_rings(&helper->sampler);
}

static void prepare_collector(struct helper *helper)
{
    struct link *link = helper->link;
    if (!helper->collector) {
        helper->collector = collector_create(&link->config);
        helper->collector->namer.debuginfod_cache = debug_files_cache(link->environment);
        helper->collector->namer.pacer = (struct pacer){keep_up, helper};
        snprintf(helper->collector->program, THREAD_NAME_BYTES, "%s", link->program);
    }
    if (link->is_new_process) {
        sampler_forget(&helper->sampler);
        collector_reset(helper->collector);
        namer_set_process(&helper->collector->namer, link->pid,
                          clock_ns(CLOCK_REALTIME_COARSE) - NS_PER_S);
    }
}

static void seal(struct helper *helper)
{
    if (helper->handover < 0 && (helper->handover = handover_listen(helper->link)) >= 0)
        listen_to(helper, helper->handover, HANDOVER_EVENT);
    outputs_pin(&helper->outputs, &helper->pinned);
    helper->link->is_sealed = true;
}

static int open_events(struct helper *helper, struct error *err)
{
    uint64_t wake = SIGNAL_BIT(SIGNAL_WAKE);
    helper->handover = -1;
    helper->epoll = epoll_create1(EPOLL_CLOEXEC);
    helper->signals = (int)SYS(SYS_signalfd4, -1, &wake, sizeof(wake), O_NONBLOCK | O_CLOEXEC);
    if (helper->epoll < 0 || helper->signals < 0)
        return error_set(err, -EMFILE, "too few file descriptors; raise `ulimit -n`");
    listen_to(helper, helper->signals, SIGNAL_EVENT);
    return 0;
}

static int start(struct helper *helper, struct error *err)
{
    struct link *link = helper->link;
    prepare_collector(helper);
    int rc = open_events(helper, err);
    if (rc == 0 && !link->is_unprofiled)
        rc = sampler_choose_engine(&helper->sampler, link, helper->collector, helper->epoll, err);
    if (rc == 0)
        rc = outputs_open(&helper->outputs, link, helper->collector, err);
    if (rc < 0)
        return rc;
    if (link->is_sealed)
        seal(helper);
    helper->is_sampling = !link->is_unprofiled;
    if (helper->is_sampling)
        sampler_start(&helper->sampler);
    schedule_start(&helper->schedule, clock_now_ns());
    return 0;
}

static void checkpoint(struct helper *helper)
{
    if (helper->link->needs_scan)
        sampler_scan_maps(&helper->sampler);
    review_process(&helper->sampler, false);
    outputs_checkpoint(&helper->outputs);
}

static long serve_sampler(struct helper *helper, const struct request *request)
{
    struct sampler *sampler = &helper->sampler;
    switch (request->kind) {
    case REQUEST_SHARE:
        return cover_share(sampler, sampler_watch(sampler, (pid_t)request->args[0]));
    case REQUEST_UNLOADED:
        sampler_drop_unmapped(sampler);
        __attribute__((fallthrough));
    case REQUEST_SCAN:
        if (helper->link->needs_scan)
            sampler_scan_maps(sampler);
        break;
    case REQUEST_SEAL:
    case REQUEST_OPEN_CODE:
        sampler_scan_maps(sampler);
        maps_open_all(&helper->collector->maps);
        break;
    case REQUEST_CHECKPOINT:
        checkpoint(helper);
        break;
    default:
        break;
    }
    return 0;
}

static void serve_requests(struct helper *helper)
{
    for (struct request *request; !helper->stop && (request = link_next_request(helper->link));) {
        const long *args = request->args;
        if (request->kind == REQUEST_STOP) {
            helper->stop = request;
        } else if (request->kind == REQUEST_SYSCALL) {
            link_reply(request, SYS(args[0], args[1], args[2], args[3], args[4], args[5]));
        } else {
            if (request->kind == REQUEST_SEAL)
                seal(helper);
            if (helper->is_sampling)
                sampler_drain(&helper->sampler);
            link_reply(request, helper->is_sampling ? serve_sampler(helper, request) : -ENOTSUP);
        }
    }
}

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
    if (duty == DUTY_DRAIN) {
        sampler_drain(sampler);
        return;
    }

    uint64_t interrupts = sampler->interrupts;
    int64_t host_cpu_ns = sampler_host_cpu_ns(sampler);
    struct findings findings = {.host_cpu_ns = host_cpu_ns};
    if (duty == DUTY_CHECKPOINT)
        checkpoint(helper);
    else
        findings.wants_look = review_threads(sampler, host_cpu_ns);
    findings.has_new_samples = sampler->interrupts != interrupts;
    findings.has_unwritten = helper->collector->pending.nodes.count || sampler->fresh_witnesses;
    findings.threads = helper->collector->threads.all.count;
    schedule_done(schedule, duty, now_ns, &findings);
    if (schedule->is_idle)
        helper->orphan_status = orphan_status();
}

static void handle(struct helper *helper, const struct epoll_event *event)
{
    if (event->data.u64 == SIGNAL_EVENT) {
        char pending[16 * 128];
        SYS(SYS_read, helper->signals, pending, sizeof(pending));
    } else if (event->data.u64 == HANDOVER_EVENT) {
        handover_serve(helper->handover, &helper->pinned);
    } else if (event->events & EPOLLHUP) {
        sampler_hang_up(&helper->sampler, (pid_t)event->data.u64);
    }
}

static void sleep_until_needed(struct helper *helper)
{
    bool is_idle = helper->is_sampling && helper->schedule.is_idle;
    if (is_idle)
        sampler_set_alarms(&helper->sampler, true);
    int timeout_ms =
        helper->is_sampling ? schedule_timeout_ms(&helper->schedule, clock_now_ns()) : -1;

    struct epoll_event events[16];
    lock_release(&helper->link->busy);
    int count = epoll_wait(helper->epoll, events, COUNT_OF(events), timeout_ms);
    lock_take(&helper->link->busy);

    if (is_idle) {
        sampler_set_alarms(&helper->sampler, false);
        schedule_wake(&helper->schedule, clock_now_ns(), count == 0);
    }
    for (int i = 0; i < count; i++)
        handle(helper, &events[i]);
}

static void serve(void *context)
{
    struct helper *helper = context;
    while (!helper->stop && helper->orphan_status < 0) {
        sleep_until_needed(helper);
        serve_requests(helper);
        if (helper->is_sampling && !helper->stop)
            do_due_work(helper);
    }
}

static void finish(void *context)
{
    struct helper *helper = context;
    bool was_sampling = helper->is_sampling;
    if (was_sampling)
        review_process(&helper->sampler, true);
    helper->is_sampling = false;
    AUTO_FREE char *path = must_format("%s", helper->outputs.all[0].file.path);
    helper->link->summary.length = 0;
    if (!outputs_close(&helper->outputs))
        return;
    if (was_sampling)
        summary_compose(helper->link, &helper->sampler, path);
    else
        message_add(&helper->link->summary, "wrote %s", path);
}

static void begin(void *context)
{
    struct helper *helper = context;
    struct error err;
    if (start(helper, &err) < 0)
        message_add(&helper->link->warnings, "%s; %s runs unprofiled", err.text,
                    helper->link->program);
    else
        helper->link->state = HELPER_RUNNING;
}

static void release_sampler(void *context)
{
    struct helper *helper = context;
    if (helper->sampler.link)
        sampler_stop(&helper->sampler);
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
    helper->is_sampling = false;
    helper->orphan_status = -1;

    lock_take(&link->busy);
    run_guarded(helper, begin);
    if (link->state == HELPER_RUNNING) {
        futex_wake(&link->state);
        run_guarded(helper, serve);
        run_guarded(helper, finish);
    }
    // A process that is exiting would only wait for what the kernel is about to do anyway.
    if (!helper->stop || helper->stop->args[0] != STOP_FOR_EXIT)
        run_guarded(helper, release_sampler);
    lock_release(&link->busy);

    futex_publish(&link->state, HELPER_GONE);
    for (struct request *request; (request = link_next_request(link));)
        link_reply(request, request == helper->stop ? 0 : -ESRCH);
    if (helper->orphan_status >= 0)
        SYS(SYS_exit_group, helper->orphan_status);
}
