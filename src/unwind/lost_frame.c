// The frame pointer points at the caller's, with the return address above it. But a function's
// variables can hold such pairs from calls long past, so it is not enough to look for the first.
#include "unwind/lost_frame.h"

#include "base/guard.h"
#include "unwind/code.h"

#define WORD sizeof(uint64_t)
// Saved registers, and arguments on the stack.
#define MAX_PUSHED_WORDS 12
#define MAX_SEARCH_BYTES MIB

struct search {
    struct maps *maps;
    struct site site;
    uint64_t sp;
    stack_reader *read;
    void *context;
    uint64_t found;
};

// The image that the word above `fp` returns into, if that follows a call.
static const struct image *caller_at(const struct search *search, uint64_t fp, uint64_t *address)
{
    uint64_t pc;
    if (!search->read(search->context, fp + WORD, &pc) || !maps_find(search->maps, pc))
        return NULL;
    const struct image *image = maps_resolve(search->maps, pc, address)->image;
    return image && code_follows_call(image, *address) ? image : NULL;
}

static void run_search(void *context)
{
    struct search *search = context;
    const struct image *image = search->site.module->image;
    uint64_t start = search->site.function_start;
    uint64_t address = 0;

    uint64_t above_locals = search->sp + code_local_bytes(image, start, search->site.address);
    // Right above the variables of a frame of fixed size, every word is in use, so any call will
    // do. Anywhere else it has to be a call to this very function.
    uint64_t trusted_end = code_grows_frame(image, start, search->site.address)
                               ? 0
                               : above_locals + MAX_PUSHED_WORDS * WORD;
    for (uint64_t fp = above_locals, word; !search->found && fp < above_locals + MAX_SEARCH_BYTES &&
                                           search->read(search->context, fp, &word);
         fp += WORD) {
        const struct image *caller = caller_at(search, fp, &address);
        if ((caller && fp <= trusted_end) ||
            (caller == image && code_call_target(image, address) == start))
            search->found = fp;
    }
}

uint64_t find_lost_frame_pointer(struct maps *maps, site_id site, uint64_t sp, stack_reader *read,
                                 void *context)
{
    struct search search = {maps, *modules_site(maps->modules, site), sp, read, context, 0};
    if (search.site.module->image && search.site.function_start)
        guard_run(run_search, &search);
    return search.found;
}
