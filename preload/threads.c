#include "threads.h"

#include "base/random.h"
#include "guest.h"
#include "hook.h"
#include "session.h"
#include "signals.h"

#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <threads.h>

// A ring costs several times what a thread does. So threads get their own only at this pace, after
// a first burst.
#define RING_INTERVAL_NS (10 * NS_PER_MS)
#define RING_BURST 16
// Short threads get one probe for this much of their CPU time.
#define PROBE_INTERVAL_NS (3 * NS_PER_MS)
#define MIN_PROBE_ODDS 4
#define MAX_PROBE_ODDS 128
// A thread starts without its events rather than wait longer than this.
#define RING_WAIT_NS (200 * NS_PER_MS)
#define PROBE_WAIT_NS (5 * NS_PER_MS)
// The helper hears of ended threads in batches, so that their slots come back.
#define ENDS_PER_WAKE 64

static pthread_key_t exit_key;
static size_t default_stack_bytes;

static void enter(struct guest *guest, void *stack_top)
{
    struct slot *slot = &guest->slot;
    slot->tid = sys_gettid();
    slot->ticker.stack_top = (uintptr_t)stack_top;
    slot->ticker.stack_bottom =
        (uintptr_t)stack_top - MIN(guest->stack_bytes, (uintptr_t)stack_top);
    slot->inherits = slot->coverage == COVER_SHARED;
    slot->start_ns = the_link.times_threads ? clock_now_ns() : 0;
    SYS(SYS_prctl, PR_GET_NAME, slot->name);
    this_guest = guest;
    guest_enter_signal_stack(guest);
    pthread_setspecific(exit_key, guest);

    if (slot->coverage == COVER_TIMER &&
        ticker_start(&slot->ticker, slot->tid, the_link.config.period_ns) < 0)
        slot->coverage = COVER_OWN;
    if (slot->probe_odds)
        SYS(SYS_getcpu, &slot->cpu);
    int64_t wait_ns = slot->coverage == COVER_OWN ? RING_WAIT_NS
                      : slot->probe_odds          ? PROBE_WAIT_NS
                                                  : 0;
    slot_list_push(&the_link.started, LINK_STARTED, slot);

    // A sleeping helper has to learn of a ticker's ring before it can read it, which a tick will
    // see to; and inherited events need nothing from it.
    if (wait_ns && the_link.state == HELPER_RUNNING) {
        link_wake(&the_link);
        futex_await_change(&slot->is_covered, false, wait_ns);
    }
}

static void leave(void *context)
{
    static atomic_uint ends;
    struct guest *guest = context;
    // The host's own destructors come first: glibc goes round again while any value is set.
    if (++guest->destructor_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
        pthread_setspecific(exit_key, guest);
        return;
    }
    // The main thread of a child that no hook saw has its parent's guest.
    if (guest->slot.tid != sys_gettid())
        return;
    guest->slot.ticker.has_left = true;
    guest_leave_signal_stack(guest);
    this_guest = NULL;
    guest->slot.end_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    guest->slot.end_ns = the_link.times_threads ? clock_now_ns() : 0;
    slot_list_push(&the_link.ended, LINK_ENDED, &guest->slot);
    if (++ends % ENDS_PER_WAKE == 0)
        link_wake(&the_link);
}

static bool may_have_ring(void)
{
    static atomic_llong paid_until_ns;
    int64_t now_ns = clock_now_ns();
    int64_t from_ns = MAX(paid_until_ns, now_ns);
    if (the_link.free_rings <= 0 || from_ns > now_ns + RING_BURST * RING_INTERVAL_NS)
        return false;
    paid_until_ns = from_ns + RING_INTERVAL_NS;
    return true;
}

static bool inherits(void)
{
    return this_guest && this_guest->slot.inherits;
}

enum coverage threads_expect_hidden(void)
{
    if (!the_link.covers_threads)
        return COVER_NONE;
    if (inherits())
        return COVER_SHARED;
    if (the_link.timers_only || the_link.cannot_share)
        return COVER_TIMER;
    return SESSION_CALL(REQUEST_SHARE, sys_gettid()) == 0 ? COVER_SHARED : COVER_TIMER;
}

static unsigned draw_probe(void)
{
    static atomic_ullong draws;
    uint64_t state = draws++ + (uint64_t)the_link.run.start_ns;
    int64_t odds =
        CLAMP(PROBE_INTERVAL_NS / (the_link.short_life_ns + 1), MIN_PROBE_ODDS, MAX_PROBE_ODDS);
    return random_below(&state, (uint64_t)odds) ? 0 : (unsigned)odds;
}

static struct guest *new_guest(enum coverage coverage)
{
    struct guest *guest = guest_acquire();
    if (!guest)
        return NULL;
    guest->stack_bytes = default_stack_bytes;
    guest->slot.coverage = coverage;
    guest->slot.probe_odds = coverage == COVER_SHARED ? draw_probe() : 0;
    return guest;
}

static bool is_profiling(void)
{
    return !the_link.is_unprofiled && !the_link.is_over && session_is_active();
}

// For a thread that the caller is about to create. NULL if it is to be left alone.
static struct guest *plan_thread(void *argument)
{
    if (!is_profiling())
        return NULL;
    // A creator that we do not know may have inherited events.
    enum coverage coverage = the_link.state != HELPER_RUNNING || !the_link.covers_threads
                                 ? COVER_NONE
                             : this_guest && !inherits() && !the_link.timers_only && may_have_ring()
                                 ? COVER_OWN
                                 : threads_expect_hidden();
    struct guest *guest = new_guest(coverage);
    if (guest)
        guest->argument = argument;
    return guest;
}

static int after_create(struct guest *guest, int rc)
{
    static atomic_bool has_created;
    if (rc != 0)
        guest_release(guest);
    else if (!has_created && !atomic_exchange(&has_created, true))
        signals_claim_tick();
    return rc;
}

// glibc puts a thread's descriptor at the top of its stack.
static void *own_stack_top(void)
{
    return (void *)pthread_self();
}

static void *posix_main(void *context)
{
    struct guest *guest = context;
    enter(guest, own_stack_top());
    return guest->routine.posix(guest->argument);
}

static int c11_main(void *context)
{
    struct guest *guest = context;
    enter(guest, own_stack_top());
    return guest->routine.c11(guest->argument);
}

HOOK(int, pthread_create, pthread_t *thread, const pthread_attr_t *attr, void *(*routine)(void *),
     void *argument)
{
    struct guest *guest = plan_thread(argument);
    if (!guest)
        return NEXT(pthread_create)(thread, attr, routine, argument);
    guest->routine.posix = routine;
    if (attr)
        pthread_attr_getstacksize(attr, &guest->stack_bytes);
    return after_create(guest, NEXT(pthread_create)(thread, attr, posix_main, guest));
}

HOOK(int, thrd_create, thrd_t *thread, int (*routine)(void *), void *argument)
{
    struct guest *guest = plan_thread(argument);
    if (!guest)
        return NEXT(thrd_create)(thread, routine, argument);
    guest->routine.c11 = routine;
    return after_create(guest, NEXT(thrd_create)(thread, c11_main, guest));
}

HOOK(int, clone, int (*routine)(void *), void *stack, int flags, void *argument, pid_t *parent_tid,
     void *tls, pid_t *child_tid)
{
    if ((flags & CLONE_THREAD) && is_profiling())
        threads_expect_hidden();
    return NEXT(clone)(routine, stack, flags, argument, parent_tid, tls, child_tid);
}

// For a thread that was running before it came to a hook.
static void enter_late(enum coverage coverage)
{
    extern char *main_stack_top __asm__("__libc_stack_end");
    struct guest *guest = new_guest(coverage);
    if (!guest)
        return;
    // The main thread's stack grows to whatever limit the host may set later.
    guest->is_on_main_stack = sys_gettid() == the_link.pid;
    guest->stack_bytes = MAX(default_stack_bytes, guest->is_on_main_stack ? 1024 * MIB : 0);
    enter(guest, guest->is_on_main_stack ? main_stack_top + 2 * sizeof(void *) : own_stack_top());
}

void threads_adopt(enum coverage coverage)
{
    if (this_guest || !is_profiling())
        return;
    signals_claim_tick();
    enter_late(coverage);
}

void threads_init(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_STACK, &limit);
    default_stack_bytes = limit.rlim_cur == RLIM_INFINITY ? 2 * MIB : limit.rlim_cur;
    if (pthread_key_create(&exit_key, leave) == 0)
        enter_late(COVER_NONE);
}

void threads_after_fork(void)
{
    guests_reset();
    struct guest *guest = this_guest;
    if (!guest)
        return;
    void *stack_top = (void *)guest->slot.ticker.stack_top;
    guest->slot = (struct slot){.ticker.label_place = guest->slot.ticker.label_place};
    enter(guest, stack_top);
}
