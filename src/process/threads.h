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

// From the last to the first, so the body may remove the current thread.
#define THREADS_EACH(thread, threads)                                                      \
    for (struct thread * (thread) = threads_before(threads, (threads)->all.count), *next_; \
         (thread) && (next_ = threads_before(threads, (thread)->index), true); (thread) = next_)

static inline struct thread *threads_before(const struct threads *threads, size_t index)
{
    return index ? threads->all.items[index - 1] : NULL;
}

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
