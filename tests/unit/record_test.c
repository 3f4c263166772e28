#include "profile/collector.h"
#include "source/ring.h"
#include "support/test.h"

#define HEADER(type, words) ((uint64_t)(type) | (uint64_t)(words)*8 << 48)
#define PAIR(low, high) ((uint64_t)(low) | (uint64_t)(high) << 32)

static const struct record_layout FIELDS = {
    PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_STREAM_ID |
        PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
    .register_mask = 0x5, .has_sample_id = true};
static const struct layouts LAYOUT = {.usual = &FIELDS};

static const uint64_t SAMPLE[] = {
    HEADER(PERF_RECORD_SAMPLE, 16), 41,  PAIR(10, 11), 1234, 42,  3,   2, 0xa, 0xb,
    PERF_SAMPLE_REGS_ABI_64,        0xc, 0xd,          16,   0xe, 0xf, 8};

TEST(a_sample_is_decoded_field_by_field)
{
    struct record record;
    REQUIRE(record_decode(&LAYOUT, SAMPLE, sizeof(SAMPLE), &record) == 0);
    EXPECT(record.at.id == 41 && record.at.stream_id == 42 && record.at.cpu == 3);
    EXPECT(record.at.pid == 10 && record.at.tid == 11 && record.at.time_ns == 1234);
    EXPECT(record.sample.chain.count == 2 && record.sample.chain.items[1] == 0xb);
    EXPECT(record.sample.registers.items[1] == 0xd);
    EXPECT(record.sample.stack.count == 8 && record.sample.stack.items[0] == 0xe);
}

TEST(a_record_that_is_cut_short_is_refused)
{
    struct record record;
    for (size_t size = 0; size < sizeof(SAMPLE); size += 8)
        EXPECT(record_decode(&LAYOUT, test_own(must_copy(SAMPLE, size)), size, &record) < 0);
}

TEST(other_records_carry_their_sample_id_at_the_end)
{
    const uint64_t comm[] = {
        HEADER(PERF_RECORD_COMM, 8), PAIR(10, 12), 'h' | 'i' << 8, PAIR(10, 11), 99, 42, 1, 41};
    struct record record;
    REQUIRE(record_decode(&LAYOUT, comm, sizeof(comm), &record) == 0);
    EXPECT(record.task.tid == 12 && record.at.tid == 11 && record.at.time_ns == 99 &&
           record.at.id == 41);
    EXPECT_TEXT(record.task.name, "hi");
}

enum {
    RING_WORDS = 64,
    RECORD_WORDS = 3, // so that records wrap around the end
};

struct fake_ring {
    struct ring ring;
    uint64_t head, tail;
    uint64_t words[RING_WORDS];
};

static bool write_sample(struct fake_ring *fake, int64_t time_ns)
{
    const uint64_t words[RECORD_WORDS] = {HEADER(PERF_RECORD_SAMPLE, RECORD_WORDS), 0,
                                          (uint64_t)time_ns};
    if (fake->head + sizeof(words) - fake->tail > sizeof(fake->words))
        return false;
    for (size_t i = 0; i < RECORD_WORDS; i++, fake->head += 8)
        fake->words[fake->head / 8 % RING_WORDS] = words[i];
    return true;
}

static void expect_next_time(void *last_ns, struct stream *from)
{
    if (from->record.at.time_ns == *(int64_t *)last_ns + 1)
        ++*(int64_t *)last_ns;
}

TEST(records_of_many_rings_come_in_time_order_up_to_the_horizon)
{
    static const struct record_layout layout = {.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME};
    static const struct layouts layouts = {.usual = &layout};
    static struct fake_ring fakes[5];
    for (struct fake_ring *fake = fakes; fake < fakes + COUNT_OF(fakes); fake++) {
        fake->ring = (struct ring){.layouts = &layouts,
                                   .head = &fake->head,
                                   .tail = &fake->tail,
                                   .data = (uint8_t *)fake->words,
                                   .data_bytes = sizeof(fake->words)};
        ring_init(&fake->ring);
    }
    struct order order = {0};
    uint64_t seed = 1;
    int64_t written_ns = 0;
    int64_t read_ns = 0;
    for (int round = 0; round < 300; round++) {
        while (write_sample(&fakes[random_below(&seed, COUNT_OF(fakes))], written_ns + 1))
            written_ns++;
        int64_t horizon_ns =
            read_ns + (int64_t)random_below(&seed, (uint64_t)(written_ns - read_ns + 1));
        for (size_t i = 0; i < COUNT_OF(fakes); i++)
            order_add(&order, &fakes[i].ring.stream);
        order_flush(&order, horizon_ns, expect_next_time, &read_ns);
        REQUIRE(read_ns == horizon_ns);
    }
    EXPECT(read_ns > 3000);
    order_clear(&order);
    for (size_t i = 0; i < COUNT_OF(fakes); i++)
        ring_deinit(&fakes[i].ring);
}

TEST(lost_samples_and_throttled_spans_are_charged_to_their_thread)
{
    struct collector *collector = collector_create(&(struct config){.period_ns = 10});
    struct record records[] = {
        {.type = PERF_RECORD_THROTTLE, .at = {.tid = 1, .time_ns = 100, .stream_id = 7}},
        {.type = PERF_RECORD_THROTTLE, .at = {.tid = 2, .time_ns = 110, .stream_id = 8}},
        {.type = PERF_RECORD_UNTHROTTLE, .at = {.tid = 1, .time_ns = 130, .stream_id = 7}},
        {.type = PERF_RECORD_UNTHROTTLE, .at = {.tid = 1, .time_ns = 900, .stream_id = 7}},
        {.type = PERF_RECORD_LOST, .at = {.tid = 1}, .lost = 5},
    };
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        records[i].layout = &FIELDS;
        record_dispatch(&collector->sink, &records[i]);
    }
    EXPECT_EQUAL(threads_get(&collector->threads, 1)->throttled_ns, 30);
    EXPECT_EQUAL(threads_get(&collector->threads, 1)->lost, 5);
    EXPECT_EQUAL(threads_get(&collector->threads, 2)->throttled_ns, 0);
    collector_destroy(collector);
}
