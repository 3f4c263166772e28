// The frame pointer points at the caller's, with the return address above it. But a function's
// variables can hold such pairs from calls long past, so it is not enough to look for the first.
#include "unwind/lost_frame.h"

#include "base/guard.h"
#include "unwind/code.h"

#define WORD sizeof(uint64_t)
// Saved registers, and arguments on the stack.
#define MAX_PUSHED_WORDS 12
#define MAX_SEARCH_BYTES MIB
#define MAX_CALLER_BYTES (16 * KIB)

struct search {
    struct maps *maps;
    struct site site;
    uint64_t sp;
    stack_reader *read;
    void *context;
    uint64_t found;
    uint64_t entry;
};

struct call {
    const struct image *image;
    uint64_t target; // at link time; 0 if the call is indirect
    uint64_t bias;
};

// The call that the word above `fp` returns from. Its image is NULL if there is none.
static struct call call_at(const struct search *search, uint64_t fp)
{
    uint64_t pc;
    uint64_t address;
    if (!search->read(search->context, fp + WORD, &pc))
        return (struct call){0};
    pc = cpu_plain_return_address(pc);
    const struct image *image =
        maps_find(search->maps, pc) ? maps_resolve(search->maps, pc, &address)->image : NULL;
    if (!image || !code_follows_call(image, address))
        return (struct call){0};
    return (struct call){image, code_call_target(image, address), pc - address};
}

static void run_search(void *context)
{
    struct search *search = context;
    const struct image *image = search->site.module->image;
    uint64_t start = search->site.function_start;

    uint64_t above_locals = search->sp + code_local_bytes(image, start, search->site.address);
    // Right above the variables of a frame of fixed size, every word is in use, so any call will
    // do. Anywhere else it has to be a call to this very function.
    uint64_t trusted_end = code_grows_frame(image, start, search->site.address)
                               ? 0
                               : above_locals + MAX_PUSHED_WORDS * WORD;
    for (uint64_t fp = above_locals, word; !search->found && fp < above_locals + MAX_SEARCH_BYTES &&
                                           search->read(search->context, fp, &word);
         fp += WORD) {
        struct call call = call_at(search, fp);
        if ((call.image && fp <= trusted_end) || (call.image == image && call.target == start))
            search->found = fp;
    }
}

uint64_t find_lost_frame_pointer(struct maps *maps, site_id site, uint64_t sp, stack_reader *read,
                                 void *context)
{
    struct search search = {maps, *modules_site(maps->modules, site), sp, read, context, 0, 0};
    if (search.site.module->image && search.site.function_start)
        guard_run(run_search, &search);
    return search.found;
}

// The pair must be just where the function that was called puts it. gcc puts it at the bottom of
// the frame, and that is also the only place that is believed of a function we cannot see.
static void run_caller_search(void *context)
{
    struct search *search = context;
    uint64_t next;
    for (uint64_t fp = search->sp; !search->found && fp < search->sp + MAX_CALLER_BYTES &&
                                   search->read(search->context, fp, &next);
         fp += WORD) {
        struct call call = next > fp ? call_at(search, fp) : (struct call){0};
        uint64_t locals = call.target ? code_local_bytes(call.image, call.target, UINT64_MAX) : 0;
        if (call.image && fp == search->sp + locals) {
            search->found = fp;
            search->entry = call.target ? call.target + call.bias : 0;
        }
    }
}

uint64_t find_lost_caller(struct maps *maps, uint64_t sp, stack_reader *read, void *context,
                          uint64_t *entry)
{
    struct search search = {.maps = maps, .sp = sp, .read = read, .context = context};
    guard_run(run_caller_search, &search);
    *entry = search.entry;
    return search.found;
}
