// preload/api.c: the functions of selfprof.h.
#include "guest.h"
#include "session.h"
#include "start.h"
#include "threads.h"

#include <selfprof.h>
#include <string.h>

// The calling thread's labels.
static __thread __attribute__((tls_model("initial-exec"))) struct {
    label_word word;   // the current one, on any thread but the main one
    label_word *place; // where it is; NULL until the first push
    label_id stored;   // the innermost that is in the set
    unsigned depth;    // of `stored`
    unsigned unstored; // those within it, which did not fit or came before the profiler did
} mine;

static int start(void)
{
    start_if_dormant();
    return (int)SESSION_CALL(REQUEST_SWITCH, true);
}

static int stop(void)
{
    return (int)SESSION_CALL(REQUEST_SWITCH, false);
}

static int dump(const char *path)
{
    return path && path[0] ? (int)SESSION_CALL(REQUEST_DUMP, (long)path) : -EINVAL;
}

static int reset(void)
{
    return (int)session_call(REQUEST_RESET, NULL);
}

// The program may have been built with a shorter struct than ours.
static int get_stats(struct selfprof_stats *out, size_t size)
{
    struct selfprof_stats stats;
    int rc = (int)SESSION_CALL(REQUEST_STATS, (long)&stats);
    if (rc == 0)
        memcpy(out, &stats, MIN(size, sizeof(stats)));
    return rc;
}

static __attribute__((noinline)) bool prepare_thread(void)
{
    if (!the_link.labels) {
        struct labels *none = NULL;
        struct labels *fresh = sys_map(sizeof(*fresh));
        if (fresh && !atomic_compare_exchange_strong(&the_link.labels, &none, fresh))
            SYS(SYS_munmap, fresh, sizeof(*fresh));
    }
    threads_adopt(COVER_NONE);
    if (!this_guest || !the_link.labels)
        return false;
    // Other threads have their thread-local variables just above their stack.
    mine.place = this_guest->is_on_main_stack ? start_main_stack_word : &mine.word;
    this_guest->slot.ticker.label_place = mine.place;
    return true;
}

static void label_push(const char *key, const char *value)
{
    if (!mine.place &&
        (mine.unstored || !the_link.pid || the_link.is_unprofiled || !prepare_thread())) {
        mine.unstored++;
        return;
    }
    label_id id =
        mine.unstored || mine.depth == LABEL_MAX_DEPTH
            ? LABEL_OVERFLOW
            : labels_intern(the_link.labels, mine.stored, key ? key : "", value ? value : "");
    if (id == LABEL_OVERFLOW) {
        mine.unstored++;
    } else {
        mine.stored = id;
        mine.depth++;
    }
    *mine.place = id;
}

static void label_pop(void)
{
    if (mine.unstored) {
        mine.unstored--;
    } else if (mine.depth) {
        mine.stored = labels_get(the_link.labels, mine.stored)->parent;
        mine.depth--;
    }
    if (mine.place)
        *mine.place = mine.unstored ? LABEL_OVERFLOW : mine.stored;
}

EXPORT const struct selfprof_api selfprof_api = {
    SELFPROF_VERSION, start, stop, dump, reset, get_stats, label_push, label_pop,
};
