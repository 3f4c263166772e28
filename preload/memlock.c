// preload/memlock.c: mlockall() fails if the whole address space is over the limit, and ours could
// tip it over. Then the host's own mappings are locked one by one.
#include "guest.h"
#include "hook.h"
#include "session.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/uio.h>

static bool is_in_engine(const struct link_map *object)
{
    // Each namespace has a list of its own, and the host's starts with the nameless program.
    while (object->l_prev)
        object = object->l_prev;
    return strstr(object->l_name, "libselfprof") != NULL;
}

// A span of ours that holds `address`, or else the next one that starts within `area`.
static struct span next_of_ours(struct span area)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)area.start, &found) == 0 && is_in_engine(found.dlfo_link_map))
        return (struct span){area.start, (uintptr_t)found.dlfo_map_end};

    struct span first = {area.end, area.end};
    struct span span = the_link.helper_stack;
    for (size_t i = 0; span.end; span = guests_memory(i++)) {
        if (span.end > area.start && span.start < first.start)
            first = span;
    }
    return first;
}

// A ring, or an ELF file that is mapped to be read and not loaded.
static bool is_our_file(const char *line, uintptr_t start)
{
    struct dl_find_object found;
    char magic[SELFMAG];
    struct iovec to = {magic, sizeof(magic)};
    struct iovec from = {(void *)start, sizeof(magic)};
    return strstr(line, "[perf_event]") ||
           (strstr(line, " r--p 00000000 ") && _dl_find_object((void *)start, &found) < 0 &&
            SYS(SYS_process_vm_readv, sys_gettid(), &to, 1, &from, 1, 0) == sizeof(magic) &&
            memcmp(magic, ELFMAG, SELFMAG) == 0);
}

static bool lock_mapping(char *line, int flags)
{
    uintptr_t page = (uintptr_t)getpagesize();
    char *rest;
    struct span area = {.start = strtoull(line, &rest, 16)};
    area.end = strtoull(rest + 1, NULL, 16);
    if (is_our_file(line, area.start) || strstr(line, "[v"))
        return true;
    while (area.start < area.end) {
        struct span ours = next_of_ours(area);
        if (ours.start > area.start) {
            // The first call is the one that the limit can refuse. The second faults the pages in,
            // which fails for a guard page, as it silently does within mlockall().
            if (SYS(SYS_mlock2, area.start, ours.start - area.start, MLOCK_ONFAULT) < 0)
                return false;
            if (!(flags & MCL_ONFAULT))
                SYS(SYS_mlock, area.start, ours.start - area.start);
        }
        area.start = roundup(ours.end, page);
    }
    return true;
}

static bool lock_host_mappings(int flags)
{

    AUTO_FCLOSE FILE *maps = fopen("/proc/thread-self/maps", "re");
    char line[PATH_MAX + 128];
    bool locked = maps != NULL;
    while (locked && fgets(line, sizeof(line), maps))
        locked = lock_mapping(line, flags);
    return locked;
}

HOOK(int, mlockall, int flags)
{
    if (!session_is_active())
        return NEXT(mlockall)(flags);
    // What we map later would count against the host's limit.
    if (flags & MCL_FUTURE)
        session_call(REQUEST_OPEN_CODE, NULL);
    int saved_errno = errno;
    int rc = NEXT(mlockall)(flags);
    if (rc == 0 || errno != ENOMEM)
        return rc;
    if (!lock_host_mappings(flags)) {
        munlockall();
        errno = ENOMEM;
        return -1;
    }
    errno = saved_errno;
    return flags & MCL_FUTURE ? NEXT(mlockall)(flags & ~MCL_CURRENT) : 0;
}
