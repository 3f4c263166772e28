// base/futex.h: waiting and locking that work across two libcs. Async-signal-safe.
#pragma once
#include "base/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>

// Waits until *word is no longer `value`. False if that took longer than `timeout_ns`.
static inline bool futex_await_change(atomic_int *word, int value, int64_t timeout_ns)
{
    if (*word != value)
        return true;
    struct timespec deadline = ns_timespec(clock_now_ns() + timeout_ns);
    while (*word == value) {
        if (SYS(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value, &deadline, NULL,
                FUTEX_BITSET_MATCH_ANY) == -ETIMEDOUT)
            return *word != value;
    }
    return true;
}

static inline void futex_wake(atomic_int *word)
{
    SYS(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static inline void futex_publish(atomic_int *word, int value)
{
    *word = value;
    futex_wake(word);
}

struct lock {
    atomic_int state;
};

enum {
    LOCK_FREE,
    LOCK_HELD,
    LOCK_WANTED,
};

static inline bool lock_take_within(struct lock *lock, int64_t timeout_ns)
{
    if (atomic_compare_exchange_strong(&lock->state, &(int){LOCK_FREE}, LOCK_HELD))
        return true;
    while (atomic_exchange(&lock->state, LOCK_WANTED) != LOCK_FREE) {
        if (!futex_await_change(&lock->state, LOCK_WANTED, timeout_ns))
            return false;
    }
    return true;
}

static inline void lock_take(struct lock *lock)
{
    while (!lock_take_within(lock, 3600 * NS_PER_S))
        continue;
}

static inline void lock_release(struct lock *lock)
{
    if (atomic_exchange(&lock->state, LOCK_FREE) == LOCK_WANTED)
        futex_wake(&lock->state);
}
