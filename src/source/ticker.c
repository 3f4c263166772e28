#include "source/ticker.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/random.h"

#include <linux/perf_event.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#define UNIT_BYTES ((size_t)1 << TICKER_SIZE_SHIFT)
#define FIRST_RING_BYTES (64 * KIB)
#define URGENT_RING_BYTES MIB
#define MAX_RING_BYTES (64 * MIB)
// What is copied from a stack whose end we do not know, such as a coroutine's.
#define FOREIGN_STACK_BYTES (64 * KIB)

// ATTR_SAMPLE_FIELDS and PERF_SAMPLE_PERIOD. The stack and its true length follow.
struct sample_start {
    struct perf_event_header header;
    uint64_t id;
    uint32_t pid, tid;
    int64_t time_ns;
    int64_t period_ns;
    uint64_t chain_length;
    uint64_t register_abi;
    uint64_t registers[CPU_REG_COUNT];
    uint64_t stack_bytes;
};

struct comm_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[UNIT_BYTES - 5 * sizeof(uint64_t)];
    uint32_t id_pid, id_tid;
    int64_t time_ns;
    uint64_t id;
};

int cpu_timer_create(pid_t tid, int signal, pid_t target, void *value)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = signal};
    event.sigev_value.sival_ptr = value;
    event._sigev_un._tid = target;
    int timer = 0;
    long rc = SYS(SYS_timer_create, clock_of_thread(tid, THREAD_CLOCK_EXACT), &event, &timer);
    return rc < 0 ? (int)rc : timer;
}

void cpu_timer_set(int timer, int64_t first_ns, int64_t period_ns)
{
    struct itimerspec when = {ns_timespec(period_ns), ns_timespec(first_ns)};
    SYS(SYS_timer_settime, timer, 0, &when, NULL);
}

void cpu_timer_delete(int timer)
{
    SYS(SYS_timer_delete, timer);
}

int ticker_start(struct ticker *ticker, pid_t tid, int64_t period_ns)
{
    int timer = cpu_timer_create(tid, SIGNAL_TICK, tid, ticker);
    if (timer < 0)
        return timer;

    // CPU timers fire only on the scheduler's tick. For a short thread to show in proportion, the
    // first tick that meets it must fire, and must stand for a whole tick. The timer is set a
    // little ahead, since one that is already due would fire at once, inside our own code.
    const int64_t soon_ns = 5 * NS_PER_US;
    int64_t tick_ns = clock_tick_ns();
    ticker->started_ns = clock_now_ns();
    uint64_t seed = (uint64_t)ticker->started_ns;
    int64_t phase_ns = (int64_t)random_below(&seed, (uint64_t)MAX(period_ns - tick_ns, 0));
    ticker->first_weight_ns = MAX(period_ns, tick_ns);
    ticker->period_ns = period_ns;
    ticker->timer = timer;
    ticker->name[0] = '\0';
    ticker->running = true;
    ticker->tid = tid;
    cpu_timer_set(timer, soon_ns + phase_ns, period_ns);
    return 0;
}

void ticker_stop(struct ticker *ticker)
{
    if (ticker->running)
        cpu_timer_delete(ticker->timer);
    ticker->running = false;
    ticker->tid = 0;
}

struct ticker *ticker_of_signal(const siginfo_t *info)
{
    struct ticker *ticker = info->si_value.sival_ptr;
    return info->si_code == SI_TIMER && ticker && !ticker->has_left && ticker->tid == sys_gettid()
               ? ticker
               : NULL;
}

void ticker_ring_unmap(struct ticker_ring *ring)
{
    SYS(SYS_munmap, ring, sizeof(*ring) + ring->data_bytes);
}

void ticker_unmap_rings(struct ticker *ticker)
{
    for (struct ticker_ring *ring; (ring = ticker->reading);) {
        ticker->reading = ring->next;
        ticker_ring_unmap(ring);
    }
    ticker->writing = NULL;
}

static size_t used_bytes(const struct ticker_ring *ring)
{
    return ring->head - __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE);
}

static struct ticker_ring *ring_with_room(struct ticker *ticker, size_t bytes)
{
    struct ticker_ring *ring = ticker->writing;
    if (ring && used_bytes(ring) + bytes <= ring->data_bytes)
        return ring;

    size_t size = ring ? 2 * ring->data_bytes : FIRST_RING_BYTES;
    while (size < 4 * bytes)
        size *= 2;
    struct ticker_ring *larger = size <= MAX_RING_BYTES ? sys_map(sizeof(*ring) + size) : NULL;
    if (!larger)
        return NULL;
    larger->data_bytes = size;
    *(ring ? &ring->next : &ticker->reading) = larger;
    return ticker->writing = larger;
}

// The `size` bytes that start `skip` bytes past the head, in two parts if they wrap.
static void locate(struct ticker_ring *ring, size_t skip, size_t size, struct iovec parts[2])
{
    size_t offset = (ring->head + skip) & (ring->data_bytes - 1);
    size_t first = MIN(size, ring->data_bytes - offset);
    parts[0] = (struct iovec){ring->data + offset, first};
    parts[1] = (struct iovec){ring->data, size - first};
}

// Word by word, which never straddles the ring's end and calls no memcpy() of the host's.
static void put(struct ticker_ring *ring, size_t skip, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i += sizeof(uint64_t)) {
        size_t offset = (ring->head + skip + i) & (ring->data_bytes - 1);
        __builtin_memcpy(ring->data + offset, (const char *)bytes + i, sizeof(uint64_t));
    }
}

static void commit(struct ticker_ring *ring, size_t size)
{
    __atomic_store_n(&ring->head, ring->head + size, __ATOMIC_RELEASE);
}

static void record_name(struct ticker *ticker, struct ticker_ring *ring,
                        const struct sample_start *sample)
{
    struct comm_record comm = {
        .header = {.type = PERF_RECORD_COMM, .size = 1},
        .pid = sample->pid,
        .tid = sample->tid,
        .id_pid = sample->pid,
        .id_tid = sample->tid,
        .time_ns = sample->time_ns,
    };
    SYS(SYS_prctl, PR_GET_NAME, comm.name);
    bool changed = false;
    for (size_t i = 0; i < sizeof(ticker->name); i++) {
        changed |= ticker->name[i] != comm.name[i];
        ticker->name[i] = comm.name[i];
    }
    if (changed) {
        put(ring, 0, &comm, sizeof(comm));
        commit(ring, sizeof(comm));
    }
}

static size_t record_bytes(size_t stack_bytes)
{
    return roundup(sizeof(struct sample_start) + stack_bytes + sizeof(uint64_t), UNIT_BYTES);
}

// The kernel does the copying, so an unmapped page ends the copy and is no fault.
static void record_sample(struct ticker_ring *ring, struct sample_start *sample, uintptr_t sp,
                          size_t wanted)
{
    struct iovec to[2];
    struct iovec from = {(void *)sp, wanted};
    locate(ring, sizeof(*sample), wanted, to);
    long got = SYS(SYS_process_vm_readv, sample->tid, to, 2, &from, 1, 0);
    uint64_t copied = (uint64_t)MAX(got, 0);

    sample->stack_bytes = roundup(copied, sizeof(uint64_t));
    size_t size = record_bytes(sample->stack_bytes);
    sample->header.size = (uint16_t)(size >> TICKER_SIZE_SHIFT);
    put(ring, 0, sample, sizeof(*sample));
    put(ring, sizeof(*sample) + sample->stack_bytes, &copied, sizeof(copied));
    commit(ring, size);
}

bool ticker_record(struct ticker *ticker, const siginfo_t *info, const ucontext_t *context)
{
    int64_t weight_ns = MAX(ticker->period_ns * (1 + info->si_overrun), ticker->first_weight_ns);
    ticker->first_weight_ns = 0;

    uintptr_t sp = cpu_context_registers(context)[CPU_CONTEXT_SP];
    bool on_own_stack = sp >= ticker->stack_bottom && sp < ticker->stack_top;
    size_t wanted =
        on_own_stack ? MIN(ticker->stack_top - sp, TICKER_MAX_STACK_BYTES) : FOREIGN_STACK_BYTES;
    wanted = roundup(wanted, sizeof(uint64_t));
    struct ticker_ring *ring =
        ring_with_room(ticker, sizeof(struct comm_record) + record_bytes(wanted));
    if (!ring) {
        ticker->lost_ns += (uint64_t)weight_ns;
        return true;
    }

    struct sample_start sample = {
        .header = {.type = PERF_RECORD_SAMPLE, .misc = PERF_RECORD_MISC_USER},
        .id = ticker->label_place ? *ticker->label_place : 0,
        .pid = (uint32_t)sys_getpid(),
        .tid = (uint32_t)ticker->tid,
        .time_ns = clock_now_ns(),
        .period_ns = weight_ns,
        .register_abi = PERF_SAMPLE_REGS_ABI_64,
    };
    for (int i = 0; i < CPU_REG_COUNT; i++)
        sample.registers[i] = cpu_context_registers(context)[CPU_REGISTERS[i].context];
    record_name(ticker, ring, &sample);
    record_sample(ring, &sample, sp, wanted);
    return ring->data_bytes >= URGENT_RING_BYTES && used_bytes(ring) > ring->data_bytes / 2;
}
