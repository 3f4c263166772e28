// source/ticker.h: samples one thread by a CPU timer, where perf events are denied or see too
// little. The timer's signal handler writes the records that the kernel would, into a ring of its
// own, and can copy a whole stack.
//
// All of this but the reader is async-signal-safe and makes only system calls, so the host's
// threads may call it. source/ticker_reader.h is the helper thread's end.
#pragma once
#include "base/sys.h"

#include <stdatomic.h>

enum {
    // A header's 16-bit size could not hold a deep stack, so ours count larger units.
    TICKER_SIZE_SHIFT = 7,
    TICKER_MAX_STACK_BYTES = 4 << 20,
    TICKER_NAME_BYTES = 16,
};

// The handler cannot wait for room. It moves on to a larger ring, and the reader follows.
struct ticker_ring {
    uint64_t head;
    uint64_t tail;
    size_t data_bytes;
    _Atomic(struct ticker_ring *) next;
    uint8_t data[];
};

// All zero is a stopped ticker.
struct ticker {
    atomic_int tid;       // the handler ignores a signal on any other thread
    atomic_bool has_left; // set by the thread as it ends, after which it must write no more
    bool running;
    int timer;
    int64_t started_ns;
    int64_t period_ns;
    int64_t first_weight_ns; // 0 after the first sample
    uintptr_t stack_bottom;
    uintptr_t stack_top;
    char name[TICKER_NAME_BYTES];             // the thread's, as last recorded
    _Atomic(volatile uint64_t *) label_place; // see process/labels.h; NULL until it has a label
    struct ticker_ring *writing;
    _Atomic(struct ticker_ring *) reading;
    atomic_ullong lost_ns;
};

// Returns 0 or a negative errno. `stack_bottom` and `stack_top` should be set.
int ticker_start(struct ticker *ticker, pid_t tid, int64_t period_ns);
void ticker_stop(struct ticker *ticker);

// The ticker that sent a signal, if it is the calling thread's.
struct ticker *ticker_of_signal(const siginfo_t *info);

// Records a sample from the handler of that signal. True if the ring wants reading soon.
bool ticker_record(struct ticker *ticker, const siginfo_t *info, const ucontext_t *context);

// Frees the rings of a ticker whose thread has ended.
void ticker_unmap_rings(struct ticker *ticker);
void ticker_ring_unmap(struct ticker_ring *ring);

// A timer on a thread's CPU time that sends `signal` to thread `target`. Returns its id, which is
// the kernel's and not a timer_t, or a negative errno.
int cpu_timer_create(pid_t tid, int signal, pid_t target, void *value);
void cpu_timer_set(int timer, int64_t first_ns, int64_t period_ns);
void cpu_timer_delete(int timer);
