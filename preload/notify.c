// preload/notify.c: the threads that glibc creates for itself, for SIGEV_THREAD and asynchronous
// I/O. They never pass pthread_create's hook, so they inherit perf events; or, under timers, a
// callback announces its thread and the helper finds the rest in /proc.
#include "hook.h"
#include "session.h"
#include "threads.h"

#include <mqueue.h>

typedef void callback(union sigval);

// A callback's value is the host's, and it may come after its timer is deleted. So each distinct
// callback gets a trampoline of its own, for good.
static _Atomic(callback *) callbacks[8];
static _Atomic(enum coverage) callback_coverage;

#define TRAMPOLINE(index)                                                        \
    static void trampoline_##index(union sigval value)                           \
    {                                                                            \
        threads_adopt(the_link.covers_threads ? callback_coverage : COVER_NONE); \
        callbacks[index](value);                                                 \
    }

TRAMPOLINE(0)
TRAMPOLINE(1)
TRAMPOLINE(2)
TRAMPOLINE(3)
TRAMPOLINE(4)
TRAMPOLINE(5)
TRAMPOLINE(6)
TRAMPOLINE(7)

static callback *trampoline_for(callback *function)
{
    static callback *const trampolines[COUNT_OF(callbacks)] = {
        trampoline_0, trampoline_1, trampoline_2, trampoline_3,
        trampoline_4, trampoline_5, trampoline_6, trampoline_7,
    };
    for (size_t i = 0; i < COUNT_OF(callbacks); i++) {
        callback *found = NULL;
        if (atomic_compare_exchange_strong(&callbacks[i], &found, function) || found == function)
            return trampolines[i];
    }
    return function;
}

static const struct sigevent *wrap(const struct sigevent *event, struct sigevent *copy)
{
    if (!event || event->sigev_notify != SIGEV_THREAD || !session_is_active())
        return event;
    // All callbacks descend from one thread, which the first such call creates.
    enum coverage unset = COVER_NONE;
    if (callback_coverage == COVER_NONE)
        atomic_compare_exchange_strong(&callback_coverage, &unset, threads_expect_hidden());
    *copy = *event;
    copy->sigev_notify_function = trampoline_for(event->sigev_notify_function);
    return copy;
}

HOOK(int, timer_create, clockid_t clock, const struct sigevent *event, timer_t *timer)
{
    struct sigevent copy;
    return NEXT(timer_create)(clock, wrap(event, &copy), timer);
}

HOOK(int, mq_notify, mqd_t queue, const struct sigevent *event)
{
    struct sigevent copy;
    return NEXT(mq_notify)(queue, wrap(event, &copy));
}

// All of these take at most four words, and pass them on as they came.
#define ASYNC_HOOK(name)                                                     \
    HOOK(int, name, long a, long b, long c, long d)                          \
    {                                                                        \
        if (session_is_active() && threads_expect_hidden() == COVER_TIMER && \
            atomic_exchange(&the_link.is_asleep, false))                     \
            link_wake(&the_link);                                            \
        return NEXT(name)(a, b, c, d);                                       \
    }

ASYNC_HOOK(aio_read)
ASYNC_HOOK(aio_read64)
ASYNC_HOOK(aio_write)
ASYNC_HOOK(aio_write64)
ASYNC_HOOK(aio_fsync)
ASYNC_HOOK(aio_fsync64)
ASYNC_HOOK(lio_listio)
ASYNC_HOOK(lio_listio64)
ASYNC_HOOK(getaddrinfo_a)
