#include "engine/event_set.h"

#include "base/guard.h"
#include "engine/namespace.h"
#include "event/attr.h"
#include "symbol/symtab.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

struct search {
    struct event *event;
    const struct image *image;
    GElf_Sym symbol;
    bool is_found;
};

static void run_search(void *context)
{
    struct search *search = context;
    search->is_found = symtab_find(search->image, search->event->symbol, &search->symbol);
}

static bool find_symbol(struct search *search, const struct image *image)
{
    search->image = image;
    return image && guard_run(run_search, search) && search->is_found;
}

static void set_breakpoint(struct perf_event_attr *attr, const struct search *search,
                           const struct record_mmap *at)
{
    uint64_t size = search->symbol.st_size;
    // A mapping starts at a page, which may be before its segment does.
    uint64_t inside = MIN(at->length, (uint64_t)getpagesize()) - 1;
    ARRAY_EACH (segment, search->image->segments) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            segment->p_offset <= at->file_offset + inside)
            attr->bp_addr = search->symbol.st_value - segment->p_vaddr + segment->p_offset -
                            at->file_offset + at->start;
    }
    if (!attr->bp_len)
        attr->bp_len =
            size && size <= sizeof(uint64_t) && powerof2(size) ? size : HW_BREAKPOINT_LEN_4;
}

static bool resolve(struct event *event, struct collector *collector)
{
    struct search search = {.event = event};
    if (event->path) {
        struct image *image = image_from_path(event->path);
        if (find_symbol(&search, image))
            event->attr.probe_offset = image_offset_of(image, search.symbol.st_value);
        image_destroy(image);
        return search.is_found;
    }
    maps_open_all(&collector->own.maps);
    ARRAY_EACH (mapping, collector->own.maps.sorted) {
        // The engine's libraries have the same names as the host's, at other addresses.
        if (namespace_has(mapping->at.start) || !find_symbol(&search, mapping->module->image))
            continue;
        if (event->is_uprobe) {
            event->path = must_format("%s", mapping->module->path);
            event->attr.probe_offset = image_offset_of(search.image, search.symbol.st_value);
        } else {
            set_breakpoint(&event->attr, &search, &mapping->at);
        }
        return true;
    }
    return false;
}

int event_set_resolve(struct event_set *set, struct collector *collector, struct error *err)
{
    ARRAY_EACH (event, set->list.all) {
        if (event->symbol && !resolve(event, collector))
            return error_set(err, event->path ? -ENOENT : -ESRCH, "%s has no symbol %.200s",
                             event->path ? event->path : collector->program.name, event->symbol);
        free(event->symbol);
        event->symbol = NULL;
    }
    return 0;
}

// The kernel looks a uprobe's path up again for each new thread, so it must never go away.
static int hold_file(struct event *event, struct opened_event *opened)
{
    if (!event->is_uprobe)
        return 0;
    if ((opened->file = image_open_file(event->path)) < 0)
        return -ENOENT;
    snprintf(opened->file_path, sizeof(opened->file_path), "/proc/self/task/%d/fd/%d", gettid(),
             opened->file);
    event->attr.uprobe_path = (uintptr_t)opened->file_path;
    event->attr.inherit_thread = 1;
    return 0;
}

static int open_one(struct event_set *set, size_t index, pid_t tid, int cpu, int *leader)
{
    struct event *event = &set->list.all.items[index];
    struct opened_event *opened = &set->opened[index];
    struct perf_event_attr attr;
    if (event->leader == index)
        *leader = -1;
    if (event->kind != EVENT_PERF || !event_on_cpu(event, cpu, &attr))
        return 0;
    attr.disabled = *leader < 0;
    int fd = perf_open_event(event, &attr, tid, cpu, *leader);
    if (fd < 0)
        return fd == -ESRCH || (fd == -ENODEV && opened->fds.count) ? 0 : fd;
    ARRAY_PUSH(opened->fds, fd);
    opened->cpus += tid == set->first_tid;
    *leader = *leader < 0 ? fd : *leader;

    uint64_t id;
    const struct perf_ring *ring = set->rings.by_cpu.count ? set->rings.by_cpu.items[cpu] : NULL;
    if (ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0 ||
        (ring && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0))
        return -errno;
    table_put(&set->layouts.by_id, id, (uintptr_t)&opened->layout);
    return 0;
}

int event_set_open(struct event_set *set, const struct threads *threads, struct error *err)
{
    size_t count = set->list.all.count;
    for (size_t i = 0; i < count; i++) {
        struct event *event = &set->list.all.items[i];
        event->attr.inherit = 1;
        event->attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        attr_add_clock(&event->attr);
        set->opened[i].layout = record_layout_of(&event->attr, FEED_FIRST_EVENT + (unsigned)i);
        if (event->kind == EVENT_PERF)
            set->layouts.usual = &set->opened[i].layout;
        if (hold_file(event, &set->opened[i]) < 0)
            return error_set(err, -ENOENT, "cannot read %s", event->path);
    }
    set->first_tid = threads->all.count ? threads->all.items[0]->tid : 0;
    ARRAY_EACH (thread, threads->all) {
        int leader = -1;
        for (size_t i = 0; i < cpu_count() * count; i++) {
            int rc = open_one(set, i % count, (*thread)->tid, (int)(i / count), &leader);
            if (rc < 0)
                return event_explain(&set->list.all.items[i % count], rc, err);
        }
    }
    return 0;
}

void event_set_enable(const struct event_set *set, bool on)
{
    for (size_t i = 0; i < set->list.all.count; i++) {
        ARRAY_EACH (fd, set->opened[i].fds) {
            if (set->list.all.items[i].leader == i)
                ioctl(*fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
        }
    }
}

struct reading event_set_read(const struct event_set *set, size_t index)
{
    const struct opened_event *opened = &set->opened[index];
    uint64_t sums[3] = {0}; // the count, the time enabled and the time running
    ARRAY_EACH (fd, opened->fds) {
        uint64_t values[COUNT_OF(sums)];
        ssize_t got = read(*fd, values, sizeof(values));
        for (size_t i = 0; got == sizeof(values) && i < COUNT_OF(sums); i++)
            sums[i] += values[i];
    }
    // Each CPU's event is enabled for all of a thread's time, and runs for its part of it. Only
    // hardware has too few counters.
    uint32_t type = set->list.all.items[index].attr.type;
    bool takes_turns = sums[1] && type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT &&
                       type != PERF_TYPE_BREAKPOINT && !set->list.all.items[index].is_uprobe;
    double share = takes_turns ? (double)sums[2] * (double)opened->cpus / (double)sums[1] : 1;
    return (struct reading){sums[0], share > 0.995 ? 1 : share};
}

static void close_event(struct event_set *set, size_t index, bool were_inherited)
{
    struct opened_event *opened = &set->opened[index];
    ARRAY_EACH (fd, opened->fds) {
        if (!were_inherited)
            close(*fd);
    }
    ARRAY_FREE(opened->fds);
    if (!were_inherited && opened->file_path[0])
        close(opened->file);
    opened->cpus = 0;
    opened->file_path[0] = '\0';
}

bool event_set_close_uprobes(struct event_set *set)
{
    bool had_any = false;
    for (size_t i = 0; i < set->list.all.count; i++) {
        if (!set->opened[i].file_path[0])
            continue;
        had_any = true;
        close_event(set, i, false);
    }
    return had_any;
}

void event_set_close(struct event_set *set, bool were_inherited)
{
    for (size_t i = 0; i < set->list.all.count; i++)
        close_event(set, i, were_inherited);
    table_clear(&set->layouts.by_id);
    if (were_inherited)
        ARRAY_FREE(set->rings.by_cpu);
    cpu_rings_close(&set->rings);
}
