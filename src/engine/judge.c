#include "engine/sampler.h"

// A thread goes to a timer when a tenth of such a window was in the kernel and out of sight.
#define WINDOW_NS (100 * NS_PER_MS)
#define KERNEL_NS (10 * NS_PER_MS)
#define BUSY_NS (200 * NS_PER_MS)
// It stays at least this long, and twice as long each time.
#define TIMER_STAY_NS NS_PER_S

// The thread's time in the kernel, counted in ticks, since this was last asked.
static int64_t new_kernel_ns(struct watch *watch)
{
    pid_t tid = watch->thread->tid;
    int64_t before_ns = watch->kernel_ticks_ns;
    watch->kernel_ticks_ns = clock_ns(clock_of_thread(tid, THREAD_CLOCK_TICKS)) -
                             clock_ns(clock_of_thread(tid, THREAD_CLOCK_USER_TICKS));
    return watch->kernel_ticks_ns - before_ns;
}

static void start_window(struct watch *watch)
{
    watch->window = (struct window){.start_cpu_ns = watch->cpu_ns};
}

bool judge_perf(struct sampler *sampler, struct watch *watch)
{
    const struct window *window = &watch->window;
    int64_t kernel_ns = (int64_t)window->kernel_gaps * sampler->sampling.period_ns;
    int64_t length_ns = watch->cpu_ns - window->start_cpu_ns;
    // At very high rates samples also go missing in user code, which the ticks tell apart.
    bool is_in_kernel = kernel_ns >= KERNEL_NS &&
                        kernel_ns * (WINDOW_NS / KERNEL_NS) >= length_ns &&
                        new_kernel_ns(watch) > 0;
    bool is_deep = window->deep_samples >= 2 && window->deep_samples * 100 >= window->samples;
    if ((is_in_kernel || is_deep) && !watch->is_out_of_reach) {
        watch->is_out_of_reach = !cover_by_timer(sampler, watch);
        return false;
    }
    // Larger batches would delay the timer for a thread that looks like needing one.
    bool is_steady = watch->cpu_ns - watch->start_cpu_ns >= BUSY_NS &&
                     watch->deepest_bytes < watch->stack_bytes / 2;
    // And to map a ring we would have to wait, for as long as such a thread's own mmap() lasts.
    bool may_need_timer = kernel_ns && kernel_ns * 4 >= length_ns;
    if (watch->coverage == COVER_OWN && watch->thread->counted >= 2 && !may_need_timer)
        cover_grow_ring(sampler, watch, is_steady);
    if (length_ns >= (window->deep_samples ? 2 : 1) * WINDOW_NS || kernel_ns >= KERNEL_NS)
        start_window(watch);
    return may_need_timer;
}

void judge_timer(struct sampler *sampler, struct watch *watch)
{
    int64_t length_ns = watch->cpu_ns - watch->window.start_cpu_ns;
    bool has_way_back = watch->ring || watch->inherits || watch->has_shed;
    if (!has_way_back || length_ns < TIMER_STAY_NS << MIN(watch->times_on_timer, 8))
        return;
    bool is_in_kernel = !sampler->sampling.with_kernel && new_kernel_ns(watch) * 25 > length_ns;
    bool is_switching = watch->has_shed && switching_is_frequent(watch);
    if (is_in_kernel || is_switching || watch->window.deep_samples) {
        start_window(watch);
    } else {
        watch->times_on_timer++;
        cover_by_perf_again(sampler, watch);
    }
}
