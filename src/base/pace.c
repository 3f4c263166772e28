#include "base/pace.h"

#define STEPS_PER_TURN 2048

static struct {
    void (*keep_up)(void *context);
    void *context;
    size_t steps;
} pacer;

void pace_set(void (*keep_up)(void *context), void *context)
{
    pacer.keep_up = keep_up;
    pacer.context = context;
}

void pace(size_t steps)
{
    if (!pacer.keep_up || (pacer.steps += steps) < STEPS_PER_TURN)
        return;
    pacer.steps = 0;
    pacer.keep_up(pacer.context);
}
