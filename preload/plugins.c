// preload/plugins.c: the kernel has no record for unmapped code, so dlclose() tells the helper.
// dlopen() must stay unwrapped, since it searches the RUNPATH of whoever calls it.
#include "hook.h"
#include "session.h"

#include <link.h>

struct loader_counts {
    unsigned long long loads;
    unsigned long long unloads;
};

static int read_counts(struct dl_phdr_info *info, UNUSED size_t size, void *out)
{
    *(struct loader_counts *)out = (struct loader_counts){info->dlpi_adds, info->dlpi_subs};
    return 1;
}

static struct loader_counts loader_counts(void)
{
    struct loader_counts counts;
    dl_iterate_phdr(read_counts, &counts);
    return counts;
}

HOOK(int, dlclose, void *handle)
{
    static atomic_ullong scanned_loads;
    if (!session_is_active())
        return NEXT(dlclose)(handle);

    struct loader_counts before = loader_counts();
    if (the_link.needs_scan && atomic_exchange(&scanned_loads, before.loads) != before.loads)
        session_call(REQUEST_SCAN, NULL);
    int rc = NEXT(dlclose)(handle);
    if (loader_counts().unloads != before.unloads)
        session_call(REQUEST_UNLOADED, NULL);
    return rc;
}
