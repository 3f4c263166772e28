// process/threads.h: the threads that records have named. All zero is an empty set.
#pragma once
#include "base/names.h"
#include "process/labels.h"
#include "record/record.h"

#include <sys/types.h>

enum {
    THREAD_NAME_BYTES = 16
};

struct thread {
    pid_t tid;
    char name[THREAD_NAME_BYTES];
    name_id root; // its first frame; 0 until needed
    size_t index;

    uint64_t counted; // samples in the profile, gaps included
    // Samples that the kernel said it dropped, and that no gap stands for yet.
    uint64_t lost;
    int64_t throttled_ns;

    // Where it keeps its current label, once it has one. NULL if it cannot have any.
    const _Atomic(label_word *) *label_place;
    bool has_exited; // in a recording

    struct watch *watch; // how the engine samples it, or NULL
};

struct threads {
    ARRAY(struct thread *) all;
    struct table by_tid;
};

// The body may add and remove any threads. Those that it adds may be missed, and after a removal
// another may come twice. It must not `break`.
#define THREADS_EACH(thread, threads)                                                              \
    for (size_t left_ = (threads)->all.count; left_; left_ = MIN(left_ - 1, (threads)->all.count)) \
        for (struct thread * (thread) = (threads)->all.items[left_ - 1]; (thread); (thread) = NULL)

static inline struct thread *threads_find(const struct threads *threads, pid_t tid)
{
    return (struct thread *)table_get(&threads->by_tid, (uint64_t)tid);
}

// Adds the thread if it is new.
struct thread *threads_get(struct threads *threads, pid_t tid);
void threads_remove(struct threads *threads, struct thread *thread);
void threads_clear(struct threads *threads);

// Follows a COMM or a FORK record.
void threads_note(struct threads *threads, const struct record *record);

void thread_rename(struct thread *thread, const char *name);
