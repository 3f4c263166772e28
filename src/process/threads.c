#include "process/threads.h"

struct thread *threads_get(struct threads *threads, pid_t tid)
{
    struct thread *thread = threads_find(threads, tid);
    if (thread)
        return thread;
    thread = NEW(struct thread);
    thread->tid = tid;
    thread->index = threads->all.count;
    ARRAY_PUSH(threads->all, thread);
    table_put(&threads->by_tid, (uint64_t)tid, (uintptr_t)thread);
    return thread;
}

void threads_remove(struct threads *threads, struct thread *thread)
{
    struct thread *last = threads->all.items[--threads->all.count];
    threads->all.items[last->index = thread->index] = last;
    table_remove(&threads->by_tid, (uint64_t)thread->tid);
    free(thread);
}

void threads_clear(struct threads *threads)
{
    ARRAY_EACH (thread, threads->all)
        free(*thread);
    ARRAY_FREE(threads->all);
    table_clear(&threads->by_tid);
}

void thread_rename(struct thread *thread, const char *name)
{
    size_t length = strnlen(name, sizeof(thread->name) - 1);
    memmove(thread->name, name, length);
    thread->name[length] = '\0';
    thread->root = 0;
}

void threads_note(struct threads *threads, const struct record *record)
{
    const struct record_task *task = &record->task;
    const struct thread *parent =
        record->type == PERF_RECORD_FORK ? threads_find(threads, task->parent_tid) : NULL;
    if (parent || record->type == PERF_RECORD_COMM)
        thread_rename(threads_get(threads, task->tid), parent ? parent->name : task->name);
}
