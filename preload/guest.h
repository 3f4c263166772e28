// preload/guest.h: what we keep for each host thread: its slot, and a stack for our handlers, so
// that a thread's own stack may be small, full or overflowing.
#pragma once
#include "engine/link.h"

struct guest {
    struct slot slot;
    union {
        void *(*posix)(void *);
        int (*c11)(void *);
    } routine;
    void *argument;
    size_t stack_bytes;
    bool is_on_main_stack;
    unsigned destructor_rounds;
    char *signal_stack;
    stack_t shown_signal_stack; // what the host would see while ours is in use
};

// The calling thread's, or NULL.
extern __thread struct guest *this_guest __attribute__((tls_model("initial-exec")));

// NULL if memory has run out. The helper hands a guest back once its slot has been posted.
struct guest *guest_acquire(void);
// For one that was never posted.
void guest_release(struct guest *guest);
// In a fork child, where no other thread is left: frees all guests but the caller's.
void guests_reset(void);
// The memory of the guests, one span for each index; empty past the last.
struct span guests_memory(size_t index);

// Gives the calling thread our signal stack, unless it has a large enough one.
void guest_enter_signal_stack(struct guest *guest);
void guest_leave_signal_stack(struct guest *guest);
