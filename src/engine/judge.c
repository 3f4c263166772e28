#include "engine/sampler.h"

#include "base/lines.h"

// A thread goes to a timer when a tenth of such a window was out of its event's sight.
#define WINDOW_NS (100 * NS_PER_MS)
#define SILENCE_NS (10 * NS_PER_MS)
#define BUSY_NS (200 * NS_PER_MS)
// It stays at least this long, and twice as long each time.
#define TIMER_STAY_NS NS_PER_S
// The kernel stops and starts a thread's perf events at each context switch. In a virtual machine
// that takes ten microseconds for one that samples, and one for any other; a timer costs nothing.
#define SHORT_TURN_NS (200 * NS_PER_US)

// The thread's time in the kernel, counted in ticks, since this was last asked.
static int64_t new_kernel_ns(struct watch *watch)
{
    pid_t tid = watch->thread->tid;
    int64_t before_ns = watch->kernel_ticks_ns;
    watch->kernel_ticks_ns = clock_ns(clock_of_thread(tid, THREAD_CLOCK_TICKS)) -
                             clock_ns(clock_of_thread(tid, THREAD_CLOCK_USER_TICKS));
    return watch->kernel_ticks_ns - before_ns;
}

// Whether its turns on a CPU have been short since this was last asked.
static bool switches_often(const struct sampler *sampler, struct watch *watch)
{
    if (sampler->link->config.engine == ENGINE_PERF)
        return false;
    // "time on the CPU, time waiting for it, turns"
    char text[128];
    AUTO_FREE char *path = must_format("/proc/self/task/%d/schedstat", watch->thread->tid);
    read_small_file(path, text, sizeof(text));
    const char *last = strrchr(text, ' ');
    struct turns before = watch->turns;
    watch->turns = (struct turns){last ? strtoll(last, NULL, 10) : 0, watch->cpu_ns};
    return (watch->turns.count - before.count) * SHORT_TURN_NS > watch->cpu_ns - before.cpu_ns;
}

static void start_window(struct watch *watch)
{
    watch->window = (struct window){.start_cpu_ns = watch->cpu_ns};
}

// At very high rates samples also go missing in user code, and a timer would be no help. An event
// that may see the kernel misses only its own stopping and starting.
static bool would_timer_see_more(const struct sampler *sampler, struct watch *watch)
{
    return sampler->sampling.with_kernel ? switches_often(sampler, watch)
                                         : new_kernel_ns(watch) > 0;
}

bool judge_perf(struct sampler *sampler, struct watch *watch)
{
    const struct window *window = &watch->window;
    int64_t silence_ns = (int64_t)window->silences * sampler->sampling.period_ns;
    int64_t length_ns = watch->cpu_ns - window->start_cpu_ns;
    bool is_hidden = silence_ns >= SILENCE_NS &&
                     silence_ns * (WINDOW_NS / SILENCE_NS) >= length_ns &&
                     would_timer_see_more(sampler, watch);
    bool is_deep = window->deep_samples >= 2 && window->deep_samples * 100 >= window->samples;
    if ((is_hidden || is_deep) && !watch->is_out_of_reach) {
        watch->is_out_of_reach = !cover_by_timer(sampler, watch);
        return false;
    }
    // Larger batches would delay the timer for a thread that looks like needing one.
    bool is_steady = watch->cpu_ns - watch->start_cpu_ns >= BUSY_NS &&
                     watch->deepest_bytes < watch->stack_bytes / 2;
    // And to map a ring we would have to wait, for as long as such a thread's own mmap() lasts.
    bool looks_hidden = silence_ns && silence_ns * 4 >= length_ns;
    if (watch->coverage == COVER_OWN && watch->thread->counted >= 2 && !looks_hidden)
        cover_grow_ring(sampler, watch, is_steady);
    if (length_ns >= (window->deep_samples ? 2 : 1) * WINDOW_NS || silence_ns >= SILENCE_NS)
        start_window(watch);
    return looks_hidden;
}

void judge_timer(struct sampler *sampler, struct watch *watch)
{
    // Without its records, each unloading of a library would cost two readings of the maps.
    bool is_unloading = clock_now_ns() - sampler->unloaded_ns < WINDOW_NS;
    if (watch->ring && !is_unloading && watch->cpu_ns - watch->turns.cpu_ns >= WINDOW_NS / 2 &&
        switches_often(sampler, watch)) {
        cover_shed_events(sampler, watch);
        return;
    }

    int64_t length_ns = watch->cpu_ns - watch->window.start_cpu_ns;
    bool has_way_back = watch->ring || watch->inherits || watch->has_shed;
    if (!has_way_back || length_ns < TIMER_STAY_NS << MIN(watch->times_on_timer, 8))
        return;
    bool is_in_kernel = !sampler->sampling.with_kernel && new_kernel_ns(watch) * 25 > length_ns;
    bool is_switching = !watch->ring && switches_often(sampler, watch);
    if (is_in_kernel || is_switching || watch->window.deep_samples) {
        start_window(watch);
    } else {
        watch->times_on_timer++;
        cover_by_perf_again(sampler, watch);
    }
}
