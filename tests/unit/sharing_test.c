// What the host's threads share with the helper, with all of them at work at once. These mean most
// under ThreadSanitizer: `make test-sanitized`.
#include "engine/link.h"
#include "source/ticker_reader.h"
#include "support/test.h"

#include <pthread.h>
#include <sched.h>

enum {
    HOSTS = 4,
    ROUNDS = 2000,
};

static struct link shared;
static atomic_int hosts_at_work;
static atomic_int wrong_answers;

struct host {
    pthread_t thread;
    long number;
    void (*work)(long number);
};

static void *run_host(void *context)
{
    const struct host *host = context;
    host->work(host->number);
    hosts_at_work--;
    return NULL;
}

// `serve` is called until the hosts have ended, and once more.
static void run_together(long count, void (*work)(long number), void (*serve)(void))
{
    struct host hosts[HOSTS];
    hosts_at_work = (int)count;
    wrong_answers = 0;
    for (long i = 0; i < count; i++) {
        hosts[i] = (struct host){.number = i, .work = work};
        REQUIRE(pthread_create(&hosts[i].thread, NULL, run_host, &hosts[i]) == 0);
    }
    for (bool is_last = false; !is_last; sched_yield()) {
        is_last = !hosts_at_work;
        serve();
    }
    for (long i = 0; i < count; i++)
        pthread_join(hosts[i].thread, NULL);
    EXPECT_EQUAL(wrong_answers, 0);
}

static struct slot slots[HOSTS][ROUNDS];
static int slots_taken[HOSTS];

static void post_slots(long host)
{
    for (int i = 0; i < ROUNDS; i++) {
        slots[host][i] = (struct slot){.tid = i, .cpu = (int)host};
        slot_list_push(&shared.started, LINK_STARTED, &slots[host][i]);
    }
}

static void take_slots(void)
{
    for (struct slot *slot = slot_list_take(&shared.started, LINK_STARTED); slot;
         slot = slot->next[LINK_STARTED])
        wrong_answers += slot->tid != slots_taken[slot->cpu]++;
}

TEST(slots_from_many_threads_arrive_once_and_in_order)
{
    run_together(HOSTS, post_slots, take_slots);
    for (int host = 0; host < HOSTS; host++)
        EXPECT_EQUAL(slots_taken[host], ROUNDS);
}

static void ask_for_sums(long host)
{
    for (long i = 0; i < ROUNDS / 10; i++)
        wrong_answers +=
            link_call(&shared, REQUEST_SYSCALL, (const long[6]){host << 20, i}) != (host << 20) + i;
}

static void give_sums(void)
{
    for (struct request *request; (request = link_next_request(&shared));)
        link_reply(request, request->args[0] + request->args[1]);
}

TEST(each_caller_gets_the_answer_to_its_own_request)
{
    shared.state = HELPER_RUNNING;
    run_together(HOSTS, ask_for_sums, give_sums);
}

static struct labels labels;
static label_id label_ids[HOSTS][ROUNDS];

static void intern_labels(long host)
{
    for (int i = 0; i < ROUNDS; i++) {
        char value[16];
        snprintf(value, sizeof(value), "%d", i);
        label_ids[host][i] = labels_intern(&labels, 0, "key", value);
    }
}

static void do_nothing(void)
{
}

TEST(threads_that_race_to_add_a_label_agree_on_its_number)
{
    run_together(HOSTS, intern_labels, do_nothing);
    for (int host = 1; host < HOSTS; host++)
        EXPECT(memcmp(label_ids[host], label_ids[0], sizeof(*label_ids)) == 0);
    const struct label *last = labels_get(&labels, label_ids[0][ROUNDS - 1]);
    REQUIRE(last);
    EXPECT_TEXT(TEXT("%.*s", (int)last->length, labels.text + last->text_at), "key=1999");
}

static struct ticker ticker = {.period_ns = 1};
static struct ticker_reader reader;
static uint64_t ticks_written;
static atomic_ullong ticks_read;

// Each sample's stack is 64 words that hold its number.
static void tick(void)
{
    uint64_t stack[64];
    ucontext_t context = {0};
    for (size_t i = 0; i < COUNT_OF(stack); i++)
        stack[i] = ticks_written;
    ticks_written++;
    ((uint64_t *)cpu_context_registers(&context))[CPU_CONTEXT_SP] = (uintptr_t)stack;
    ticker.tid = sys_gettid();
    ticker.stack_bottom = (uintptr_t)stack;
    ticker.stack_top = (uintptr_t)(stack + COUNT_OF(stack));
    ticker_record(&ticker, &(siginfo_t){0}, &context);
}

static void keep_ticking(UNUSED long host)
{
    while (ticks_written < 10UL * ROUNDS) {
        if (ticks_written - ticks_read < 20)
            tick();
        else
            sched_yield();
    }
}

static void check_tick(UNUSED void *context, struct stream *from)
{
    if (from->record.type != PERF_RECORD_SAMPLE)
        return;
    struct bytes stack = from->record.sample.stack;
    uint64_t last_word = UINT64_MAX;
    if (stack.count == 64 * sizeof(last_word))
        memcpy(&last_word, stack.items + stack.count - sizeof(last_word), sizeof(last_word));
    wrong_answers += last_word != ticks_read++;
}

static void read_ticks(void)
{
    struct order order = {0};
    order_add(&order, &reader.stream);
    order_flush(&order, INT64_MAX, check_tick, NULL);
    order_clear(&order);
}

TEST(a_timers_samples_are_read_whole_as_its_ring_grows_and_wraps)
{
    ticker_reader_init(&reader, &ticker);
    for (int i = 0; i < ROUNDS; i++)
        tick();
    EXPECT(ticker.writing != ticker.reading);
    run_together(1, keep_ticking, read_ticks);
    EXPECT_EQUAL(ticks_read, 10 * ROUNDS);
    ticker_reader_deinit(&reader);
    ticker_unmap_rings(&ticker);
}
