#include "capture.h"

#include "base/clock.h"
#include "event/attr.h"
#include "source/perf.h"
#include "unwind/frame_table.h"

#include <fcntl.h>
#include <libunwind-ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

// libunwind-ptrace passes its own context to the accessors, so ours cannot go there.
static struct capture *current;
static const struct record_sample *current_sample;

static uint64_t sampled_register(int dwarf_number)
{
    for (int i = 0; i < CPU_REG_COUNT; i++) {
        if (CPU_REGISTERS[i].dwarf == dwarf_number)
            return current_sample->registers.items[i];
    }
    return 0;
}

static int access_reg(UNUSED unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                      UNUSED int write, UNUSED void *context)
{
    *value = cpu_plain_return_address(sampled_register(number));
    return 0;
}

static int access_mem(UNUSED unw_addr_space_t space, unw_word_t address, unw_word_t *value,
                      UNUSED int write, UNUSED void *context)
{
    const uint64_t near_stack = 8 * MIB;
    uint64_t offset = address - sampled_register(CPU_REG_SP);
    if (offset < current_sample->stack.count) {
        memcpy(value, current_sample->stack.items + offset, sizeof(*value));
        // Only a tracer could tell libunwind how return addresses are signed.
        *value = cpu_plain_return_address(*value);
        return 0;
    }
    struct iovec to = {value, sizeof(*value)};
    struct iovec from = {(void *)address, sizeof(*value)};
    bool is_stack = offset + near_stack < 2 * near_stack;
    return !is_stack && process_vm_readv(current->pid, &to, 1, &from, 1, 0) > 0 ? 0 : -UNW_EINVAL;
}

static void keep(void *context, struct stream *from)
{
    struct capture *capture = context;
    struct record_sample sample = from->record.sample;
    if (from->record.type != PERF_RECORD_SAMPLE || !sample.registers.count)
        return;
    sample.registers.items = must_copy(sample.registers.items, CPU_REG_COUNT * sizeof(uint64_t));
    sample.stack.items = must_copy(sample.stack.items, sample.stack.count);
    ARRAY_PUSH(capture->samples, sample);
}

static bool collect(struct capture *capture, size_t wanted)
{
    struct perf_event_attr attr = attr_sampler(&(struct sampling){NS_PER_MS, 24 * KIB, 0, false});
    struct perf_ring *ring;
    if (perf_ring_open(&attr, capture->pid, PERF_ANY_CPU, 512 * KIB, &ring) < 0)
        return false;
    struct order order = {0};
    for (int round = 0; capture->samples.count < wanted && round < 10000; round++) {
        usleep(4000);
        order_add(&order, &ring->ring.stream);
        order_flush(&order, INT64_MAX, keep, capture);
    }
    order_clear(&order);
    perf_ring_close(ring);
    return true;
}

bool capture_start(struct capture *capture, const char *command, size_t wanted)
{
    *capture = (struct capture){.pid = fork(), .maps.modules = &capture->modules};
    if (capture->pid == 0) {
        execl("/bin/sh", "sh", "-c", command, NULL);
        _exit(127);
    }
    usleep(200000); // until the shell has become the program
    bool has_samples = collect(capture, wanted);
    kill(capture->pid, SIGSTOP);

    AUTO_FREE char *path = must_format("/proc/%d/maps", capture->pid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    maps_scan(&capture->maps, fd);

    unw_accessors_t accessors = _UPT_accessors;
    accessors.access_mem = access_mem;
    accessors.access_reg = access_reg;
    capture->space = unw_create_addr_space(&accessors, 0);
    unw_set_caching_policy(capture->space, UNW_CACHE_GLOBAL);
    // libunwind 1.6 ignores the first size that it is given, and 128 entries are far too few.
    unw_set_cache_size(capture->space, 1024, 0);
    unw_set_cache_size(capture->space, 16384, 0);
    capture->remote = _UPT_create(capture->pid);
    return has_samples;
}

void capture_end(struct capture *capture)
{
    kill(capture->pid, SIGKILL);
    waitpid(capture->pid, NULL, 0);
    _UPT_destroy(capture->remote);
    unw_destroy_addr_space(capture->space);
    ARRAY_EACH (sample, capture->samples) {
        free((void *)sample->registers.items);
        free((void *)sample->stack.items);
    }
    ARRAY_FREE(capture->samples);
    ARRAY_EACH (module, capture->modules.all)
        frame_table_release(*module);
    maps_clear(&capture->maps);
    modules_clear(&capture->modules);
}

size_t capture_unwind_plainly(struct capture *capture, const struct record_sample *sample,
                              uint64_t *pcs, size_t room)
{
    current = capture;
    current_sample = sample;
    unw_cursor_t cursor;
    size_t depth = 0;
    for (int rc = unw_init_remote(&cursor, capture->space, capture->remote) == 0;
         rc > 0 && depth < room; rc = unw_step(&cursor), depth++) {
        unw_get_reg(&cursor, UNW_REG_IP, &pcs[depth]);
        pcs[depth] -= depth > 0;
    }
    return depth;
}
