#include "output/perf_data.h"

#include "base/clock.h"
#include "base/lines.h"

#include <sys/utsname.h>

#define WORD sizeof(uint64_t)
#define EVENT_ID 1
// A record's size has 16 bits, and the rest of a sample needs some of that.
#define MAX_FRAMES 7500
#define MAX_BRANCH_WORDS 400
// While the disk is full, samples wait in memory up to this.
#define MAX_BUFFER_BYTES (256 * MIB)

struct perf_data {
    const struct event *event;
    struct collector *collector;
    struct perf_event_attr attr;
    uint64_t period_per_count;
    pid_t pid;
    int64_t time_ns;
    struct out_buffer out;
    struct table names;  // by thread: a hash of the name that the file has
    uint64_t serials[2]; // of the latest code and data mappings that the file has
    uint32_t marks;      // a bit for each that has its mapping
    bool has_kernel;
};

// An ID_INDEX record with no entries, which every version of perf passes over.
static const uint64_t END_MARK[] = {RECORD_ID_INDEX | 2 * WORD << 48, 0};

static void put_word(struct out_buffer *out, uint64_t word)
{
    out_put(out, &word, sizeof(word));
}

static void put_pair(struct out_buffer *out, uint32_t first, uint32_t second)
{
    put_word(out, first | (uint64_t)second << 32);
}

static void put_text(struct out_buffer *out, const char *text)
{
    out_put(out, text, MIN(strlen(text), PATH_MAX - 1));
    out_put(out, &(uint64_t){0}, WORD - (out->bytes.count % WORD));
}

// Returns where the record starts, for end().
static size_t begin(struct out_buffer *out, uint32_t type, uint16_t misc)
{
    out_put(out, &(struct perf_event_header){type, misc, 0}, sizeof(struct perf_event_header));
    return out->bytes.count - sizeof(struct perf_event_header);
}

static void end(struct out_buffer *out, size_t start)
{
    ((struct perf_event_header *)(out->bytes.items + start))->size =
        (uint16_t)(out->bytes.count - start);
}

static void end_with_sample_id(struct perf_data *data, size_t record, pid_t tid)
{
    put_pair(&data->out, (uint32_t)data->pid, (uint32_t)tid);
    put_word(&data->out, (uint64_t)data->time_ns);
    end(&data->out, record);
}

struct perf_data *perf_data_create(const struct event *event, const struct feed *feed,
                                   struct collector *collector, pid_t pid)
{
    const uint64_t kept = PERF_SAMPLE_ADDR | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_INTR;
    struct perf_data *data = NEW(struct perf_data);
    *data = (struct perf_data){event, collector, event->attr, (uint64_t)MAX(feed->clock_ns, 1),
                               .pid = pid};
    struct perf_event_attr *attr = &data->attr;
    if (event->kind != EVENT_PERF) {
        attr->type = PERF_TYPE_SOFTWARE;
        attr->config = PERF_COUNT_SW_TASK_CLOCK;
    }
    // perf refuses a tracepoint without the kernel's description of its payload, which we omit.
    if (attr->type == PERF_TYPE_TRACEPOINT)
        attr->type = PERF_TYPE_RAW;
    if (event->is_uprobe)
        attr->uprobe_path = 0;
    if (feed->clock_ns) {
        attr->freq = 0;
        attr->sample_period = (uint64_t)feed->clock_ns;
    }
    attr->sample_type = (attr->sample_type & kept) | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                        PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
    attr->sample_regs_user = attr->sample_stack_user = 0;
    attr->exclude_callchain_user = attr->disabled = 0;
    attr->sample_id_all = attr->mmap = attr->mmap2 = attr->comm = 1;
    return data;
}

void perf_data_destroy(struct perf_data *data)
{
    if (!data)
        return;
    ARRAY_FREE(data->out.bytes);
    table_clear(&data->names);
    free(data);
}

static void put_mapping(struct perf_data *data, const struct record_mmap *at, uint16_t misc)
{
    struct out_buffer *out = &data->out;
    bool is_kernel = misc == PERF_RECORD_MISC_KERNEL;
    size_t record = begin(out, PERF_RECORD_MMAP2,
                          misc | (at->build_id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));
    put_pair(out, is_kernel ? UINT32_MAX : (uint32_t)data->pid,
             is_kernel ? 0 : (uint32_t)data->pid);
    out_put(out, (uint64_t[]){at->start, at->length, at->file_offset}, 3 * WORD);
    if (at->build_id.size) {
        out_put(out, &(uint32_t){at->build_id.size}, sizeof(uint32_t));
        out_put(out, at->build_id.bytes, sizeof(at->build_id.bytes));
    } else {
        out_put(out, (uint64_t[]){0, at->inode, 0}, 3 * WORD);
    }
    put_pair(out, PROT_READ | (misc & PERF_RECORD_MISC_MMAP_DATA ? PROT_WRITE : PROT_EXEC),
             MAP_PRIVATE);
    put_text(out, at->path[0] ? at->path : "//anon");
    end_with_sample_id(data, record, data->pid);
}

static void put_new_mappings(struct perf_data *data, const struct maps *maps)
{
    uint64_t *serial = &data->serials[maps->is_for_data];
    if (*serial == maps->serial)
        return;
    ARRAY_EACH (mapping, maps->sorted) {
        if (mapping->serial <= *serial || !(mapping->module || maps->is_for_data))
            continue;
        struct record_mmap at = mapping->at;
        if (mapping->module && mapping->module->image)
            at.build_id = image_build_id(mapping->module->image);
        // The data mappings that were read from /proc include the code.
        if (!maps->is_for_data || !maps_find(&data->collector->own.maps, at.start))
            put_mapping(data, &at,
                        PERF_RECORD_MISC_USER |
                            (maps->is_for_data ? PERF_RECORD_MISC_MMAP_DATA : 0));
    }
    *serial = maps->serial;
}

static uint64_t mark_address(enum mark mark)
{
    return (uint64_t)(mark + 1) * MARK_PAGE_BYTES + 1;
}

static void put_mark_mapping(struct perf_data *data, enum mark mark)
{
    if (mark == MARK_NONE || data->marks >> mark & 1)
        return;
    data->marks |= 1U << mark;
    put_mapping(
        data,
        &(struct record_mmap){mark_address(mark) - 1, MARK_PAGE_BYTES, .path = MARK_NAMES[mark]},
        PERF_RECORD_MISC_USER);
}

static void put_kernel_mapping(struct perf_data *data)
{
    uint64_t start = listing_kernel_start("_stext");
    data->has_kernel = true;
    if (start)
        put_mapping(data,
                    &(struct record_mmap){start, UINT64_MAX - start, start,
                                          .path = "[kernel.kallsyms]_stext"},
                    PERF_RECORD_MISC_KERNEL);
}

static void put_name(struct perf_data *data, pid_t tid, const char *name)
{
    uint64_t hash = hash_bytes(name, strlen(name)) | 1;
    if (table_get(&data->names, (uint64_t)tid) == hash)
        return;
    table_put(&data->names, (uint64_t)tid, hash);
    size_t record = begin(&data->out, PERF_RECORD_COMM, PERF_RECORD_MISC_USER);
    put_pair(&data->out, (uint32_t)data->pid, (uint32_t)tid);
    put_text(&data->out, name);
    end_with_sample_id(data, record, tid);
}

// The kernel's frames, then the user's, which may have a mark at each end.
struct chain {
    uint64_t pcs[MAX_FRAMES + 4];
    size_t count;
    bool starts_in_kernel;
};

static void build_chain(const struct perf_data *data, const struct entry *entry,
                        struct chain *chain)
{
    const struct stack *stack = entry->stack;
    size_t depth = stack && stack->pcs ? stack->depth : 0;
    size_t next = 0;
    chain->count = 0;
    while (next < depth &&
           modules_site(&data->collector->modules, stack->sites[next])->module->kind ==
               MODULE_KERNEL) {
        if (!next)
            chain->pcs[chain->count++] = PERF_CONTEXT_KERNEL;
        chain->pcs[chain->count++] = stack->pcs[next++];
    }
    chain->starts_in_kernel = next > 0;
    chain->pcs[chain->count++] = PERF_CONTEXT_USER;
    if (entry->inner != MARK_NONE)
        chain->pcs[chain->count++] = mark_address(entry->inner);
    while (next < MIN(depth, MAX_FRAMES))
        chain->pcs[chain->count++] = stack->pcs[next++];
    if (entry->outer != MARK_NONE || next < depth)
        chain->pcs[chain->count++] = mark_address(next < depth ? MARK_TRUNCATED : entry->outer);
}

static void put_hardware_fields(struct perf_data *data, const struct record_sample *sample)
{
    struct out_buffer *out = &data->out;
    if (data->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) {
        if (sample->branches.count && sample->branches.count <= MAX_BRANCH_WORDS)
            out_put(out, sample->branches.items, sample->branches.count * WORD);
        else
            put_word(out, 0);
    }
    if (data->attr.sample_type & PERF_SAMPLE_REGS_INTR) {
        put_word(out, sample->interrupt_registers.count ? PERF_SAMPLE_REGS_ABI_64
                                                        : PERF_SAMPLE_REGS_ABI_NONE);
        out_put(out, sample->interrupt_registers.items, sample->interrupt_registers.count * WORD);
    }
}

void perf_data_add(struct perf_data *data, const struct entry *entry)
{
    static const struct record_sample nothing;
    static struct chain chain;
    const struct record_sample *sample = entry->record ? &entry->record->sample : &nothing;
    const struct thread *thread = entry->thread;
    struct out_buffer *out = &data->out;
    if (out->bytes.count > MAX_BUFFER_BYTES)
        return;
    // perf sorts by time, and a sample must not move ahead of its mapping.
    data->time_ns = MAX(data->time_ns + 1, entry->record   ? entry->record->at.time_ns
                                           : data->time_ns ? 0
                                                           : clock_now_ns());
    build_chain(data, entry, &chain);
    put_name(data, thread->tid, thread->name[0] ? thread->name : data->collector->program.name);
    put_new_mappings(data, &data->collector->own.maps);
    if (data->attr.mmap_data)
        put_new_mappings(data, &data->collector->data_maps);
    put_mark_mapping(data, entry->stack && entry->stack->depth > MAX_FRAMES ? MARK_TRUNCATED
                                                                            : entry->outer);
    put_mark_mapping(data, entry->inner);
    if (chain.starts_in_kernel && !data->has_kernel)
        put_kernel_mapping(data);

    size_t record = begin(out, PERF_RECORD_SAMPLE,
                          chain.starts_in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
    put_word(out, chain.count > 1 ? chain.pcs[1] : 0);
    put_pair(out, (uint32_t)data->pid, (uint32_t)thread->tid);
    put_word(out, (uint64_t)data->time_ns);
    if (data->attr.sample_type & PERF_SAMPLE_ADDR)
        put_word(out, sample->data_address);
    put_word(out, entry->count * data->period_per_count);
    put_word(out, chain.count);
    out_put(out, chain.pcs, chain.count * WORD);
    put_hardware_fields(data, sample);
    end(out, record);
}

static void put_feature(struct out_buffer *out, uint64_t feature, const char *text)
{
    size_t record = begin(out, RECORD_FEATURE, 0);
    put_word(out, feature);
    uint32_t padded = (uint32_t)(roundup(sizeof(padded) + strlen(text) + 1, WORD) - sizeof(padded));
    out_put(out, &padded, sizeof(padded));
    put_text(out, text);
    end(out, record);
}

static int write_header(int fd, const struct perf_data *data)
{
    struct out_buffer out = {.fd = fd};
    out_put(&out, "PERFILE2", WORD);
    put_word(&out, 2 * WORD);

    // perf 6.1 looks for the ids behind an attribute of exactly this size, and later ones take any.
    struct perf_event_attr attr = data->attr;
    attr.size = PERF_ATTR_SIZE_VER7;
    size_t record = begin(&out, RECORD_ATTR, 0);
    out_put(&out, &attr, attr.size);
    put_word(&out, EVENT_ID);
    end(&out, record);

    record = begin(&out, RECORD_EVENT_UPDATE, 0);
    out_put(&out, (uint64_t[]){UPDATE_NAME, EVENT_ID}, 2 * WORD);
    put_text(&out, data->event->name);
    end(&out, record);

    struct utsname system = {0};
    uname(&system);
    put_feature(&out, FEATURE_HOSTNAME, system.nodename);
    put_feature(&out, FEATURE_OSRELEASE, system.release);
    put_feature(&out, FEATURE_ARCH, system.machine);
    return out_finish(&out);
}

static int write_addition(int fd, bool is_first, const struct addition *addition)
{
    const struct perf_data *data = addition->data;
    int rc = is_first ? write_header(fd, data) : 0;
    if (rc == 0)
        rc = write_all(fd, data->out.bytes.items, data->out.bytes.count);
    return rc < 0 ? rc : write_all(fd, END_MARK, sizeof(END_MARK));
}

const struct format PERF_DATA_FORMAT = {
    write_addition, {(const uint8_t *)END_MARK, sizeof(END_MARK)}, NULL, false};

void perf_data_written(struct perf_data *data)
{
    ARRAY_FREE(data->out.bytes);
    // Or it would grow with every thread that there has been.
    table_clear(&data->names);
}
