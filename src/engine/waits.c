#include "engine/sampler.h"

#include <fcntl.h>

// A thread that stays where it is gets looked at less and less often.
#define FEW_THREADS 32
#define LONGEST_GAP_NS (20 * NS_PER_MS)
#define GAP_NS_PER_THREAD (300 * NS_PER_US)
// The helper spends at most a tenth of a CPU on looking, and far less on sleepers.
#define REST_PER_WORK 10
#define REST_NS_PER_THREAD (10 * NS_PER_US)
#define MAX_KEPT_FILES 64
#define FOREIGN_STACK_BYTES (64 * KIB)

enum proc_file {
    SYSCALL,
    SCHEDSTAT,
};

// After a change of user the files cannot be opened, but those that are open still work.
static void read_proc(struct waits *waits, struct watch *watch, enum proc_file which, char *text,
                      size_t size)
{
    int *kept = &watch->waiter.files[which];
    int fd = *kept - 1;
    if (fd < 0) {
        snprintf(text, size, "/proc/self/task/%d/%s", watch->thread->tid,
                 which == SYSCALL ? "syscall" : "schedstat");
        fd = open(text, O_RDONLY | O_CLOEXEC);
    }
    ssize_t got = pread(fd, text, size - 1, 0);
    text[MAX(got, 0)] = '\0';
    if (!*kept && fd >= 0 && waits->kept_files < MAX_KEPT_FILES && perf_leaves_spare_fds(fd)) {
        *kept = fd + 1;
        waits->kept_files++;
    } else if (!*kept) {
        close_fd(&fd);
    }
}

// "time on the CPU, time waiting for it, turns"
static int64_t read_queued_ns(struct waits *waits, struct watch *watch)
{
    char text[128];
    read_proc(waits, watch, SCHEDSTAT, text, sizeof(text));
    return MAX(strtoll(strchrnul(text, ' '), NULL, 10), watch->waiter.queued_ns);
}

static size_t stack_bytes_above(const struct watch *watch, uint64_t sp)
{
    const struct ticker *known = watch->ticker;
    bool is_own = sp >= known->stack_bottom && sp < known->stack_top;
    return is_own ? MIN(known->stack_top - sp, TICKER_MAX_STACK_BYTES) : FOREIGN_STACK_BYTES;
}

// The file says "running", or ends with the stack pointer and the program counter.
static bool read_blocked_stack(struct sampler *sampler, struct watch *watch)
{
    struct waits *waits = &sampler->waits;
    struct collector *collector = sampler->collector;
    char text[256];
    read_proc(waits, watch, SYSCALL, text, sizeof(text));
    char *pc = strrchr(text, ' ');
    const char *sp = pc ? memrchr(text, ' ', (size_t)(pc - text)) : NULL;
    if (!sp)
        return false;

    _Static_assert(CPU_PERF_SP < CPU_PERF_PC, "registers come in the order of their numbers");
    uint64_t registers[] = {strtoull(sp, NULL, 16), strtoull(pc, NULL, 16)};
    if (!waits->copy)
        waits->copy = must_alloc(TICKER_MAX_STACK_BYTES, 1);
    label_word *label = watch->ticker->label_place;
    struct record record = {
        .misc = PERF_RECORD_MISC_USER,
        .layout = &(struct record_layout){.id_is_label = true, .feed = FEED_WAITS},
        .at.tid = watch->thread->tid,
        .sample.registers = {registers, COUNT_OF(registers)},
        .sample.register_mask = UINT64_C(1) << CPU_PERF_SP | UINT64_C(1) << CPU_PERF_PC,
        .sample.stack = {waits->copy, memory_read(registers[0], waits->copy,
                                                  stack_bytes_above(watch, registers[0]))},
    };
    if (label)
        memory_read((uintptr_t)label, &record.at.id, sizeof(record.at.id));
    // Its clock shows whether it has run, and changed its stack, while we read.
    if (clock_thread_ns(watch->thread->tid) != watch->waiter.cpu_ns)
        return false;

    if (!sampler->has_scanned)
        sampler_scan_maps(sampler);
    collector_unwind(collector, &record);
    stack_free(&watch->waiter.stack);
    watch->waiter.stack = stack_copy(&collector->stack);
    return true;
}

static void pay(struct sampler *sampler, struct watch *watch, int64_t *owed_ns,
                const struct stack *stack, enum mark mark)
{
    int64_t period_ns = sampler->sampling.period_ns;
    int64_t count = (*owed_ns + period_ns / 2) / period_ns;
    if (count <= 0)
        return;
    *owed_ns -= count * period_ns;
    bool has_stack = stack && stack->sites;
    collector_add(sampler->collector, FEED_WAITS,
                  (struct entry){watch->thread, has_stack ? MARK_NONE : MARK_OFF_CPU,
                                 has_stack ? stack : NULL, has_stack ? mark : MARK_NONE,
                                 (uint64_t)count, NULL});
}

void waits_pay(struct sampler *sampler, struct watch *watch)
{
    struct waiter *waiter = &watch->waiter;
    // Seen running each time, it may be one whose file in /proc we cannot read.
    bool is_unseen = !waiter->stack.sites && waiter->blocked_owed_ns > 100 * NS_PER_MS;
    if (waiter->is_blocked || is_unseen) {
        pay(sampler, watch, &waiter->blocked_owed_ns, &waiter->stack, MARK_BLOCKED);
        pay(sampler, watch, &waiter->queued_owed_ns, &waiter->stack, MARK_QUEUED);
    }
}

void waits_note_sample(struct sampler *sampler, struct watch *watch)
{
    pay(sampler, watch, &watch->waiter.queued_owed_ns, &sampler->collector->stack, MARK_QUEUED);
}

static void open_account(struct sampler *sampler, struct watch *watch, int64_t now_ns)
{
    struct waiter *waiter = &watch->waiter;
    if (waiter->looked_ns)
        return;
    // A thread that has started since sampling did counts from its start.
    bool is_new = watch->slot && watch->slot->start_ns > sampler->waits.since_ns;
    waiter->looked_ns = waiter->moved_ns = is_new ? watch->slot->start_ns : now_ns;
    if (!is_new) {
        waiter->cpu_ns = clock_thread_ns(watch->thread->tid);
        waiter->queued_ns = read_queued_ns(&sampler->waits, watch);
    }
}

// Moves the account up to `now_ns`, and returns the time blocked since the last look.
static int64_t advance(struct waiter *waiter, int64_t now_ns, int64_t cpu_ns, int64_t queued_ns)
{
    int64_t blocked_ns =
        now_ns - waiter->looked_ns - (cpu_ns - waiter->cpu_ns) - (queued_ns - waiter->queued_ns);
    waiter->queued_owed_ns += queued_ns - waiter->queued_ns;
    waiter->blocked_owed_ns += blocked_ns;
    waiter->looked_ns = now_ns;
    waiter->cpu_ns = cpu_ns;
    waiter->queued_ns = queued_ns;
    return blocked_ns;
}

static void look(struct sampler *sampler, struct watch *watch, int64_t now_ns)
{
    struct waiter *waiter = &watch->waiter;
    int64_t cpu_ns = clock_thread_ns(watch->thread->tid);
    if (cpu_ns < 0)
        return;
    if (cpu_ns == waiter->cpu_ns && waiter->is_blocked) {
        advance(waiter, now_ns, cpu_ns, waiter->queued_ns);
        return;
    }

    now_ns = waiter->moved_ns = clock_now_ns();
    // One that has hardly run has hardly waited to, and is spared the file.
    bool has_run = cpu_ns >= sampler->sampling.period_ns / 4;
    int64_t blocked_ns =
        advance(waiter, now_ns, cpu_ns,
                has_run ? read_queued_ns(&sampler->waits, watch) : waiter->queued_ns);
    struct stack before = waiter->is_blocked ? waiter->stack : (struct stack){0};
    if (waiter->is_blocked)
        waiter->stack = stack_copy(&before);
    waiter->is_blocked = read_blocked_stack(sampler, watch);

    // Between two places, it is as likely to have moved early as late.
    int64_t new_share_ns = waiter->is_blocked ? blocked_ns / 2 : 0;
    waiter->blocked_owed_ns -= new_share_ns;
    if (before.sites)
        pay(sampler, watch, &waiter->blocked_owed_ns, &before, MARK_BLOCKED);
    waiter->blocked_owed_ns += new_share_ns;
    stack_free(&before);
}

void waits_look(struct sampler *sampler)
{
    struct threads *threads = &sampler->collector->threads;
    int64_t count = (int64_t)threads->all.count;
    int64_t longest_ns = MAX(LONGEST_GAP_NS, count * GAP_NS_PER_THREAD);
    int64_t now_ns = clock_now_ns();
    int64_t due_ns = now_ns + longest_ns;
    THREADS_EACH (thread, threads) {
        struct watch *watch = thread->watch;
        if (!watch || watch->has_ended)
            continue;
        struct waiter *waiter = &watch->waiter;
        open_account(sampler, watch, now_ns);
        int64_t gap_ns = MIN(
            (waiter->looked_ns - waiter->moved_ns) / (count > FEW_THREADS ? 1 : 16), longest_ns);
        // A little early, so that sleepers fall into step and share their wake-ups.
        if (now_ns >= waiter->looked_ns + gap_ns / 2)
            look(sampler, watch, now_ns);
        due_ns = MIN(due_ns, waiter->looked_ns + (waiter->moved_ns >= now_ns ? 0 : gap_ns));
    }
    int64_t done_ns = clock_now_ns();
    int64_t rest_ns = MAX((done_ns - now_ns) * REST_PER_WORK, count * REST_NS_PER_THREAD);
    sampler->waits.due_ns =
        MAX(due_ns, done_ns + CLAMP(rest_ns, sampler->sampling.period_ns - NS_PER_MS / 2,
                                    MAX(longest_ns, sampler->sampling.period_ns)));
}

void waits_settle(struct sampler *sampler, struct watch *watch, int64_t at_ns)
{
    struct waits *waits = &sampler->waits;
    struct waiter *waiter = &watch->waiter;
    if (waits->is_on && (waiter->looked_ns || watch->slot)) {
        open_account(sampler, watch, at_ns);
        if (at_ns > waiter->looked_ns)
            advance(waiter, at_ns, MAX(watch->cpu_ns, waiter->cpu_ns), waiter->queued_ns);
        // The crumbs of earlier threads go with this one, so that short threads add up.
        waiter->blocked_owed_ns += waits->crumbs_ns;
        pay(sampler, watch, &waiter->queued_owed_ns, &waiter->stack, MARK_QUEUED);
        pay(sampler, watch, &waiter->blocked_owed_ns, &waiter->stack, MARK_BLOCKED);
        waits->crumbs_ns = CLAMP(waiter->blocked_owed_ns + waiter->queued_owed_ns,
                                 -sampler->sampling.period_ns, sampler->sampling.period_ns);
    }
    for (size_t i = 0; i < COUNT_OF(waiter->files); i++) {
        waits->kept_files -= waiter->files[i] != 0;
        close_fd(&(int){waiter->files[i] - 1});
    }
    stack_free(&waiter->stack);
    *waiter = (struct waiter){0};
}
