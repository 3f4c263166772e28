#include "engine/link.h"

#define STALL_NS (2 * NS_PER_S)
#define MAX_WAIT_NS (20 * NS_PER_S)

enum request_state {
    FREE,
    CLAIMED,
    POSTED,
    ABANDONED, // its caller has stopped waiting
    DONE,
};

void slot_list_push(slot_list *list, enum slot_link by, struct slot *slot)
{
    slot->next[by] = *list;
    while (!atomic_compare_exchange_weak(list, &slot->next[by], slot))
        continue;
}

struct slot *slot_list_take(slot_list *list, enum slot_link by)
{
    struct slot *reversed = NULL;
    for (struct slot *slot = *list ? atomic_exchange(list, NULL) : NULL, *next; slot; slot = next) {
        next = slot->next[by];
        slot->next[by] = reversed;
        reversed = slot;
    }
    return reversed;
}

void link_wake(struct link *link)
{
    pid_t helper = link->helper_tid;
    if (helper)
        SYS(SYS_tgkill, link->pid, helper, SIGNAL_WAKE);
}

bool link_await(struct link *link, atomic_int *word, int value)
{
    int64_t last_cpu_ns = -1;
    for (int64_t waited_ns = 0; waited_ns < MAX_WAIT_NS; waited_ns += STALL_NS) {
        if (futex_await_change(word, value, STALL_NS))
            return true;
        int64_t cpu_ns = link->helper_tid ? clock_thread_ns(link->helper_tid) : -1;
        if (cpu_ns == last_cpu_ns)
            break;
        last_cpu_ns = cpu_ns;
    }
    return false;
}

static bool advance(struct request *request, int from, int to)
{
    return atomic_compare_exchange_strong(&request->state, &from, to);
}

static struct request *claim(struct link *link)
{
    const struct timespec pause = ns_timespec(NS_PER_MS);
    for (int64_t waited_ns = 0; waited_ns < STALL_NS; waited_ns += NS_PER_MS) {
        for (size_t i = 0; i < COUNT_OF(link->requests); i++) {
            if (advance(&link->requests[i], FREE, CLAIMED))
                return &link->requests[i];
        }
        SYS(SYS_nanosleep, &pause, NULL);
    }
    return NULL;
}

long link_call(struct link *link, enum request_kind kind, const long args[6])
{
    struct request *request = link->state == HELPER_RUNNING ? claim(link) : NULL;
    if (!request)
        return -ESRCH;
    request->kind = kind;
    for (size_t i = 0; args && i < COUNT_OF(request->args); i++)
        request->args[i] = args[i];
    request->state = POSTED;

    // A helper that stops sets its state and then answers all that is posted, so either it sees
    // this request or this sees its state.
    if (link->state != HELPER_RUNNING && advance(request, POSTED, FREE))
        return -ESRCH;
    link_wake(link);
    if (!link_await(link, &request->state, POSTED) && advance(request, POSTED, ABANDONED))
        return -ETIMEDOUT;
    long result = request->result;
    request->state = FREE;
    return result;
}

struct request *link_next_request(struct link *link)
{
    for (size_t i = 0; i < COUNT_OF(link->requests); i++) {
        struct request *request = &link->requests[i];
        // Its arguments may point into a stack frame that is gone.
        advance(request, ABANDONED, FREE);
        if (request->state == POSTED)
            return request;
    }
    return NULL;
}

void link_reply(struct request *request, long result)
{
    request->result = result;
    if (advance(request, POSTED, DONE))
        futex_wake(&request->state);
}
