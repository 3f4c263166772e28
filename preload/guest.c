#include "guest.h"

#include "hook.h"
#include "session.h"

#include <sys/auxv.h>

// A handler of the host's that asks for a signal stack it never set up runs on ours too.
#define SIGNAL_STACK_BYTES (128 * KIB)
// What our handlers need beyond the kernel's frame.
#define HANDLER_BYTES (2 * KIB)
#define FIRST_SLAB_GUESTS 2

__thread struct guest *this_guest;

// Each slab is twice the last and is one mapping, since their number is limited: a guard page, the
// stacks, then the guests.
static struct slab {
    struct span memory;
    struct guest *guests;
    size_t count;
    size_t used;
} slabs[24];
static size_t slab_count;
static struct lock taking;
static struct slot *spare;

static bool add_slab(void)
{
    size_t count = (size_t)FIRST_SLAB_GUESTS << slab_count;
    size_t page = getauxval(AT_PAGESZ);
    size_t bytes = roundup(page + count * (SIGNAL_STACK_BYTES + sizeof(struct guest)), page);
    char *memory = slab_count < COUNT_OF(slabs) ? sys_map(bytes) : NULL;
    if (!memory)
        return false;
    SYS(SYS_mprotect, memory, page, PROT_NONE);
    slabs[slab_count++] = (struct slab){
        .memory = {(uintptr_t)memory, (uintptr_t)memory + bytes},
        .guests = (struct guest *)(memory + page + count * SIGNAL_STACK_BYTES),
        .count = count,
    };
    return true;
}

static struct guest *take_fresh(void)
{
    if ((!slab_count || slabs[slab_count - 1].used == slabs[slab_count - 1].count) && !add_slab())
        return NULL;
    struct slab *slab = &slabs[slab_count - 1];
    struct guest *guest = &slab->guests[slab->used++];
    guest->signal_stack = (char *)slab->guests - slab->used * SIGNAL_STACK_BYTES;
    return guest;
}

struct guest *guest_acquire(void)
{
    lock_take(&taking);
    if (!spare)
        spare = atomic_exchange(&the_link.spare, NULL);
    struct guest *guest = spare ? (struct guest *)spare : take_fresh();
    spare = spare ? spare->next[LINK_ENDED] : NULL;
    lock_release(&taking);
    if (guest)
        *guest = (struct guest){.signal_stack = guest->signal_stack};
    return guest;
}

void guest_release(struct guest *guest)
{
    slot_list_push(&the_link.spare, LINK_ENDED, &guest->slot);
}

void guests_reset(void)
{
    taking = (struct lock){0};
    spare = NULL;
    the_link.spare = the_link.started = the_link.ended = NULL;
    for (struct slab *slab = slabs; slab < slabs + slab_count; slab++) {
        for (struct guest *guest = slab->guests; guest < slab->guests + slab->used; guest++) {
            ticker_unmap_rings(&guest->slot.ticker);
            if (guest != this_guest)
                guest_release(guest);
        }
    }
}

struct span guests_memory(size_t index)
{
    return index < slab_count ? slabs[index].memory : (struct span){0};
}

static stack_t current_signal_stack(void)
{
    stack_t stack = {0};
    SYS(SYS_sigaltstack, NULL, &stack);
    return stack;
}

void guest_enter_signal_stack(struct guest *guest)
{
    stack_t theirs = current_signal_stack();
    size_t needed = (getauxval(AT_MINSIGSTKSZ) ?: 2 * KIB) + HANDLER_BYTES;
    if (theirs.ss_sp == guest->signal_stack ||
        (!(theirs.ss_flags & SS_DISABLE) && theirs.ss_size >= needed))
        return;
    guest->shown_signal_stack = theirs;
    stack_t ours = {.ss_sp = guest->signal_stack, .ss_size = SIGNAL_STACK_BYTES};
    SYS(SYS_sigaltstack, &ours, NULL);
}

void guest_leave_signal_stack(struct guest *guest)
{
    if (current_signal_stack().ss_sp == guest->signal_stack)
        SYS(SYS_sigaltstack, &guest->shown_signal_stack, NULL);
}

HOOK(int, sigaltstack, const stack_t *stack, stack_t *old)
{
    struct guest *guest = this_guest;
    int rc = NEXT(sigaltstack)(stack, old);
    if (rc < 0 || !guest)
        return rc;
    if (old && old->ss_sp == guest->signal_stack) {
        bool is_on_it = old->ss_flags & SS_ONSTACK;
        *old = guest->shown_signal_stack;
        old->ss_flags |= is_on_it && !(old->ss_flags & SS_DISABLE) ? SS_ONSTACK : 0;
    }
    if (stack)
        guest_enter_signal_stack(guest);
    return 0;
}
