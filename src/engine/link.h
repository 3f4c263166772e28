// engine/link.h: the memory that the hooks and the helper thread share, and all that passes
// between them.
//
// The engine's code runs only on the helper thread, since its libc is not set up on any other.
// So the hooks post slots and requests here. Everything in link.c is async-signal-safe.
#pragma once
#include "base/futex.h"
#include "config/run.h"
#include "process/labels.h"
#include "source/ticker.h"

enum coverage {
    COVER_NONE,   // the helper is to choose
    COVER_OWN,    // a perf event and a ring of its own
    COVER_SHARED, // inherited perf events, which write to a ring for each CPU
    COVER_TIMER,
};

// A host thread that a hook has seen. The thread fills it in and posts it twice, as it starts and
// as it ends; then the helper hands it back for reuse.
struct slot {
    struct slot *next[2]; // by enum slot_link
    pid_t tid;
    char name[TICKER_NAME_BYTES];
    enum coverage coverage;
    // Not 0 if this thread was picked, as one in so many, to stand for short threads.
    unsigned probe_odds;
    int cpu; // where it started, if so
    int64_t end_cpu_ns;
    int64_t start_ns; // these two only if the link asks for them
    int64_t end_ns;
    atomic_int is_covered; // a futex that the thread may wait on
    atomic_bool inherits;  // the threads that it creates are covered by shared events
    struct ticker ticker;
};

enum slot_link {
    LINK_STARTED,
    LINK_ENDED, // also links the spare slots
};

typedef _Atomic(struct slot *) slot_list;

enum request_kind {
    REQUEST_SHARE,      // (tid) cover its future threads by inheritance; 0 if that worked
    REQUEST_SCAN,       // read the mappings
    REQUEST_UNLOADED,   // some are gone
    REQUEST_OPEN_CODE,  // open all mapped files now
    REQUEST_SEAL,       // the same, and the profile may be out of reach from now on
    REQUEST_SYSCALL,    // (number, arguments) do as the caller has just done
    REQUEST_CHECKPOINT, // write what there is
    REQUEST_SWITCH,     // (on) start or stop sampling
    REQUEST_DUMP,       // (path)
    REQUEST_RESET,
    REQUEST_STATS, // (struct selfprof_stats *)
    REQUEST_STOP,  // (reason) finish the profile and end the helper thread
};

enum stop_reason {
    STOP_FOR_NOW, // the process lives on, so every event and timer must go
    STOP_FOR_EXIT,
};

struct request {
    atomic_int state;
    enum request_kind kind;
    long args[6];
    long result;
};

// Lines for the user. The helper has no stderr, so a host thread prints them.
struct message {
    size_t length;
    char text[16384];
};

// The profile's files, for a process that cannot open them by name.
struct handed_fds {
    unsigned count;
    int fds[CONFIG_MAX_FILES];
};

struct span {
    uintptr_t start;
    uintptr_t end;
};

enum helper_state {
    HELPER_GONE,
    HELPER_STARTING,
    HELPER_RUNNING,
};

struct link {
    // Set by the hooks before the helper starts.
    struct config config;
    struct run run;
    bool begins_run;      // so the files are to be created
    bool is_new_process;  // so any samples in memory are a parent's
    bool is_unprofiled;   // SELFPROF_ONLY: it only keeps the run's files open
    bool perf_would_kill; // by a seccomp filter
    pid_t pid;
    const char *program;
    char *const *environment; // valid only while the helper starts
    size_t host_tls_bytes;
    struct handed_fds handed;
    void (*claim_tick_signal)(void);

    // Set by the helper.
    atomic_int state; // enum helper_state; a futex
    atomic_int helper_tid;
    struct span helper_stack;
    bool has_failed;            // so no helper is started again
    void (*abandon_work)(void); // for a fault on the helper thread
    struct message warnings;
    struct message summary;
    struct message counts;      // SELFPROF_STAT
    bool is_over;               // SELFPROF_DURATION has passed
    atomic_bool covers_threads; // CPU time is being sampled
    atomic_bool times_threads;  // and so is waiting
    atomic_bool is_sealed;      // the files may be out of reach, so they are handed on
    bool is_in_reach;           // even so, a new image could open them when the helper last stopped
    atomic_bool is_asleep;      // with no timeout, so a timer's handler must wake it
    atomic_bool needs_scan;     // some thread maps code without our getting a record
    atomic_bool timers_only;    // for new threads
    atomic_bool cannot_share;
    atomic_int free_rings;      // of the budget for threads' own
    atomic_llong short_life_ns; // the CPU time of a recent shared thread, up to one period

    // Set by the hooks at any time.
    _Atomic(struct labels *) labels;
    atomic_bool wants_merge; // SELFPROF_SIGNAL has come

    // Held by the helper except while it sleeps, and by a host thread across fork().
    struct lock busy;
    slot_list started;
    slot_list ended;
    slot_list spare;
    struct request requests[16];
};

// The engine's only export. Starts the helper thread and returns 0 or a negative errno.
typedef int engine_spawn_fn(struct link *link);
#define ENGINE_SPAWN_SYMBOL "selfprof_engine_spawn"

void slot_list_push(slot_list *list, enum slot_link by, struct slot *slot);
// Empties the list and returns its slots, oldest first.
struct slot *slot_list_take(slot_list *list, enum slot_link by);

void link_wake(struct link *link);

// Waits while *word is `value`, but only as long as the helper makes progress. False if it gave up.
bool link_await(struct link *link, atomic_int *word, int value);

// Has the helper carry out a request, and returns its result: -ESRCH if there is no helper and
// -ETIMEDOUT if it is stuck. `args` may be NULL. The caller should have blocked signals.
long link_call(struct link *link, enum request_kind kind, const long args[6]);

// The helper's side.
struct request *link_next_request(struct link *link);
void link_reply(struct request *request, long result);
