// engine/sampler.h: keeps every thread of this process sampled, and feeds the collector.
// Helper thread only. These files share this state:
//
//   lifetime.c  starts and stops it all, and switches it on and off
//   sampler.c   the way of a record from its ring to the collector
//   cover.c     gives a thread an event and a ring, inherited events, or a timer
//   probe.c     samples the part of a thread's life that is shorter than a period
//   review.c    checks the samples against the CPU clocks
//   judge.c     changes a thread's cover if it sees too little
//   switching.c takes perf events off threads that switch often
//   crowd.c     moves all threads from inherited events to timers
//   waits.c     accounts for the time off the CPU
#pragma once
#include "engine/events.h"
#include "engine/link.h"
#include "engine/totals.h"
#include "engine/waits.h"
#include "event/attr.h"
#include "profile/collector.h"
#include "source/perf.h"
#include "source/ticker_reader.h"

// On a CPU.
struct turns {
    int64_t count;
    int64_t cpu_ns;
};

// What the sampler knows of one thread.
struct watch {
    struct thread *thread;
    struct slot *slot; // NULL if no hook has seen the thread, or once it has ended
    enum coverage coverage;
    bool has_ended;       // its account is settled, though records of it may still come
    bool is_gone;         // so is its clock
    bool is_out_of_reach; // no cover could be had
    bool inherits;        // it has shared events, even while a timer samples it
    bool has_shed;        // its perf events were closed, and it may earn a ring again

    struct perf_ring *ring; // its own; it stays for the records of mappings under a timer
    size_t asked_ring_bytes;
    uint64_t deepest_bytes; // the most stack that a sample has needed
    uint32_t stack_bytes;   // what its perf samples can hold
    struct probe *probe;
    struct ticker *ticker; // the slot's, or else `own_ticker`
    struct ticker own_ticker;
    struct ticker_reader reader;
    size_t reader_number; // its place in the sampler's list, from 1
    int alarm;            // a CPU timer that wakes the helper, or -1

    int64_t start_cpu_ns;
    int64_t cpu_ns;  // as read before the latest drain
    bool is_dormant; // its clock has stood still, and is read only if the process's shows a rest
    bool was_full;   // its ring, so the kernel may not have reported its losses yet

    // The stretch of CPU time by which its cover is judged.
    struct window {
        int64_t start_cpu_ns;
        uint64_t kernel_gaps;
        uint64_t samples;
        uint64_t deep_samples;
    } window;
    int64_t kernel_ticks_ns; // its time in the kernel when that was last asked
    struct turns turns;      // likewise
    unsigned times_on_timer;
    struct waiter waiter;
};

// A stack that stands for its share of the short threads' time.
struct witness {
    struct thread thread; // a copy
    struct stack stack;   // no sites if the sample fell in the kernel
    double weight;
};

struct sampler {
    struct link *link;
    struct collector *collector;
    struct events *events;
    struct waits waits;
    bool is_covering; // CPU time is being sampled
    int epoll;
    int maps_fd;
    bool has_scanned;
    int64_t may_scan_at_ns;
    int64_t unloaded_ns; // when the host last unloaded a library
    uint64_t random;
    int64_t tick_ns;
    struct order order;

    bool has_perf;
    int perf_refusal; // why not, as a negative errno
    struct sampling sampling;
    size_t ring_bytes;
    struct totals totals;

    struct cpu_rings shared_rings;
    uint32_t shared_stack_bytes;
    ARRAY(int) shared_events;
    uint64_t shared_lost;
    int64_t shared_full_ns; // when one of them was last found full
    int64_t reviewed_ns;    // when the last review began to read the clocks

    ARRAY(struct watch *) readers; // those with a ring or a ticker
    size_t probes;
    ARRAY(struct witness) witnesses;
    size_t fresh_witnesses; // the last so many have stood for nothing yet
    int64_t short_ns;       // time of ended threads that no sample stands for

    int64_t process_start_ns; // the host's CPU time when sampling started
    int64_t known_cpu_ns;     // what the threads' own clocks have shown of it since
    int64_t stray_cpu_ns;     // the difference, when we last looked for new threads
    int64_t earlier_cpu_ns;   // what was sampled before the helper last stopped
    uint64_t interrupts;      // samples taken, whatever their weight
    uint64_t timer_samples;

    // The stretch of the process's time by which its switching is judged.
    struct stretch {
        struct turns turns;    // before it
        uint64_t perf_samples; // likewise
        int64_t ended_threads; // in it
    } stretch;
    uint64_t costly_stretches; // in a row
};

// Whether a shared ring may have dropped samples of time that no review has accounted for.
static inline bool sampler_shared_was_full(const struct sampler *sampler)
{
    return sampler->shared_full_ns > sampler->reviewed_ns;
}

// What stands for time in which a perf event was running but took no sample.
static inline enum mark sampler_silence(const struct sampler *sampler)
{
    return sampler->sampling.with_kernel ? MARK_UNSAMPLED : MARK_KERNEL;
}

// lifetime.c and sampler.c

// Chooses the engine and learns of the threads, but stays off. `epoll` gets the rings, each with
// its thread's id or 0 as its data.
int sampler_start(struct sampler *sampler, struct link *link, struct events *events, int epoll,
                  struct error *err);
// Before switching off, call review_process() for the final time.
void sampler_switch(struct sampler *sampler, bool on);
// Releases everything. The slots of living threads are posted again for the next start.
void sampler_stop(struct sampler *sampler);
// Frees what the parent of a fork left behind. Its descriptors and rings did not come along.
void sampler_forget(struct sampler *sampler);

// Takes in new threads, the records so far, and ended threads.
void sampler_drain(struct sampler *sampler);
// Only the records. This much may happen in the middle of naming.
void sampler_read_rings(struct sampler *sampler);

struct watch *sampler_watch(struct sampler *sampler, pid_t tid);
// Forgets a thread at once.
void sampler_free_watch(struct sampler *sampler, struct watch *watch);
// Adds the threads that /proc lists and we have not heard of. Returns whether there were any.
bool sampler_find_threads(struct sampler *sampler);
// Settles the account of a thread that is gone, and forgets it.
void sampler_bury(struct sampler *sampler, struct watch *watch);
// The same for a thread whose own ring has hung up.
void sampler_hang_up(struct sampler *sampler, pid_t tid);

void sampler_scan_maps(struct sampler *sampler);
// For the maps, whose context is the sampler.
bool sampler_look_again(void *context);
void sampler_drop_unmapped(struct sampler *sampler);

// The CPU time of the host's threads since sampling started.
int64_t sampler_host_cpu_ns(const struct sampler *sampler);

// While on, a host that starts to compute wakes the helper.
void sampler_set_alarms(struct sampler *sampler, bool on);

// cover.c

// Decides the ring size and how many threads may have a ring of their own.
void cover_plan(struct sampler *sampler);
// Whether perf events take samples now, and how soon they could half fill the smallest ring.
bool cover_has_sampling_ring(const struct sampler *sampler);
int64_t cover_ring_patience_ns(const struct sampler *sampler);
// Gives a thread the best cover that is to be had.
void cover_thread(struct sampler *sampler, struct watch *watch);
// Takes on the cover that a new thread has come with.
void cover_adopt(struct sampler *sampler, struct watch *watch, enum coverage coverage);
// Covers a thread and its future threads by inherited events. Returns 0 or a negative errno.
int cover_share(struct sampler *sampler, struct watch *watch);
// Gives a thread a larger ring of its own, if there is room, so that the helper wakes less often.
void cover_grow_ring(struct sampler *sampler, struct watch *watch, bool to_largest);
bool cover_by_timer(struct sampler *sampler, struct watch *watch);
// The same for a thread with its own ring, which it gives up.
void cover_by_timer_alone(struct sampler *sampler, struct watch *watch);
// Back from the timer to the perf events that the thread had, if they can be had.
void cover_by_perf_again(struct sampler *sampler, struct watch *watch);
void cover_release(struct sampler *sampler, struct watch *watch);
// Closes the inherited events whose threads are all gone, or all of them.
void cover_close_shared(struct sampler *sampler, bool all);

// judge.c, switching.c and crowd.c

// For a thread on perf events. Returns true if it is on its way to needing a timer.
bool judge_perf(struct sampler *sampler, struct watch *watch);
void judge_timer(struct sampler *sampler, struct watch *watch);
// Whether the thread's turns on a CPU have been short since this was last asked.
bool switching_is_frequent(struct watch *watch);
// After a review.
void switching_check(struct sampler *sampler, int64_t host_cpu_ns);
bool crowd_outruns_helper(const struct sampler *sampler);
// Moves every thread on inherited events to a timer, and lets no later thread inherit any.
void crowd_stop_sharing(struct sampler *sampler);

// probe.c

// `odds` is 1 for a thread with its own ring, and else the slot's.
void probe_start(struct sampler *sampler, struct watch *watch, unsigned odds);
// True if the sample was the probe's, which keeps it.
bool probe_take(struct sampler *sampler, struct watch *watch, const struct record *record);
bool probe_has_sample(const struct watch *watch);
// Decides whether the probe counts, given the thread's time that no sample stands for.
void probe_finish(struct sampler *sampler, struct watch *watch, int64_t rest_ns);
void probe_discard(struct sampler *sampler, struct watch *watch);
// Divides the short threads' time among the witnesses.
void probe_share_out(struct sampler *sampler, bool is_final);
void probe_clear_witnesses(struct sampler *sampler);

// review.c

// Drains, and accounts for every thread. Returns true if some thread wants another look soon.
// `host_cpu_ns` is sampler_host_cpu_ns() as of just now.
bool review_threads(struct sampler *sampler, int64_t host_cpu_ns);
// Takes a reading of the thread's clock, unless it is negative.
void review_note_cpu(struct sampler *sampler, struct watch *watch, int64_t cpu_ns);
// Accounts for a thread's time up to `watch->cpu_ns`, as its cover changes or it ends.
void review_settle(struct sampler *sampler, struct watch *watch);
// Before a write: accounts for time that belongs to no known thread.
void review_process(struct sampler *sampler, bool is_final);
