// Usage: unwind COMMAND. Prints the nanoseconds for each frame of its real samples, warm: by our
// unwinder, and by plain remote libunwind with its cache on.
#include "base/clock.h"
#include "support/capture.h"

static site_id sites[STACK_MAX_FRAMES];
static uint64_t pcs[STACK_MAX_FRAMES];

// The best of several passes, the first of which warms the caches.
static double ns_per_frame(struct capture *capture, struct unwinder *unwinder, int passes)
{
    double best = 1e9;
    while (passes--) {
        size_t frames = 0;
        int64_t start_ns = clock_now_ns();
        ARRAY_EACH (sample, capture->samples) {
            struct stack stack = {.sites = sites};
            if (unwinder)
                unwinder_walk(unwinder, sample, &stack);
            frames += unwinder ? stack.depth
                               : capture_unwind_plainly(capture, sample, pcs, COUNT_OF(pcs));
        }
        best = MIN(best, (double)(clock_now_ns() - start_ns) / (double)frames);
    }
    return best;
}

int main(int argc, char **argv)
{
    struct capture capture;
    if (argc != 2)
        return 2;
    bool has_samples = capture_start(&capture, argv[1], 500);
    struct unwinder unwinder = {.maps = &capture.maps};
    if (has_samples)
        printf("%f %f\n", ns_per_frame(&capture, &unwinder, 100), ns_per_frame(&capture, NULL, 10));
    capture_end(&capture);
    return !has_samples;
}
