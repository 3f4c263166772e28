// profile/collector.h: builds profiles from records in time order, for this process or for all the
// processes of a recording.
//
// Samples are kept by address, which is cheap, until collector_take() names them.
#pragma once
#include "event/event.h"
#include "process/threads.h"
#include "profile/calltree.h"
#include "symbol/namer.h"
#include "unwind/unwinder.h"

// The frames that stand for no code.
enum mark {
    // Time or events that have no stack.
    MARK_LOST,
    MARK_THROTTLED,
    MARK_KERNEL,
    MARK_UNSAMPLED,
    MARK_OFF_CPU,
    // The outermost frame of a stack.
    MARK_TRUNCATED,
    // The innermost.
    MARK_BLOCKED,
    MARK_QUEUED,
    MARKS,
    MARK_NONE = MARKS,
};

extern const char *const MARK_NAMES[MARKS];

struct tally {
    uint64_t total; // all that is in the profile, gaps included
    uint64_t whole;
    uint64_t marked[MARKS];
    uint64_t samples; // that were unwound, whatever their weight
    uint64_t in_kernel;
};

// One kind of sample, and where it goes. A record's layout names its feed.
struct feed {
    uint32_t profiles; // a bit for each
    int64_t clock_ns;  // the time that a count of 1 stands for; 0 if it counts events
    uint64_t period;   // of a sample that does not give its own; else the latest
    bool names_data;   // its samples end in the mapping of their data address
    struct tally tally;
    // Of the last LOST or THROTTLE record, in this process.
    enum mark trouble;
    pid_t troubled_tid;
};

struct feed feed_for_event(const struct perf_event_attr *attr, uint32_t profiles);

enum {
    FEED_CPU,
    FEED_WAITS,
    FEED_FIRST_EVENT,
};

// One addition to a profile.
struct entry {
    struct thread *thread;
    enum mark outer;
    const struct stack *stack; // NULL for a gap
    enum mark inner;
    uint64_t count;
    const struct record *record; // NULL if it is no sample of its own
};

struct profile {
    struct calltree pending;
    // The path that was added last. The next one usually starts the same.
    ARRAY(node_id) last_path;
};

// Sees each entry as it is added to a profile.
typedef void entry_tap(void *context, unsigned profile, const struct entry *entry);

struct process {
    struct maps maps;
    struct unwinder unwinder;
    long threads; // in a recording: those that it has started, less those that have ended
};

struct collector {
    bool threads_apart;
    struct thread program;                  // stands for threads that no record has named
    const _Atomic(struct labels *) *labels; // NULL in a recording

    struct record_sink sink;
    struct names names;
    struct modules modules;
    struct threads threads;
    struct namer namer;
    struct process own;
    struct maps data_maps;
    struct table throttled_since; // by stream id
    struct table label_names;

    // Finds the process that a sample belongs to. Not set for this process.
    struct process *(*find_process)(void *context, pid_t pid);
    void *context;
    bool is_foreign; // its stack copies are another CPU family's

    ARRAY(struct feed) feeds;
    struct profile profiles[EVENT_MAX];
    entry_tap *tap;
    void *tap_context;
    struct stack stack; // of the latest sample
};

// It has the feeds up to FEED_FIRST_EVENT, which lead nowhere yet.
struct collector *collector_create(const struct config *config);
void collector_destroy(struct collector *collector);

// Forgets all samples and threads, as after a fork. What is known of the code stays.
void collector_reset(struct collector *collector);

static inline struct feed *collector_feed(const struct collector *collector, unsigned index)
{
    return &collector->feeds.items[index];
}

// From now on, stacks have their program counters too.
void collector_set_tap(struct collector *collector, entry_tap *tap, void *context);

// Unwinds a sample into `collector->stack` without counting it.
void collector_unwind(struct collector *collector, const struct record *record);

// A stack that is not whole is marked as truncated.
void collector_add(struct collector *collector, unsigned feed, struct entry entry);
void collector_add_stack(struct collector *collector, unsigned feed, struct thread *thread,
                         const struct stack *stack, uint64_t count);
void collector_add_gap(struct collector *collector, unsigned feed, struct thread *thread,
                       enum mark mark, uint64_t count);

// Adds a profile's samples since the last call to `out`, whose keys are in `collector->names`.
void collector_take(struct collector *collector, unsigned profile, struct calltree *out);
bool collector_has_pending(const struct collector *collector);

// Drops a mapping that is gone. Its samples are named first, since the file may change now.
void collector_unmap(struct collector *collector, size_t mapping);
