// programs/relay.h: two threads on one CPU that hand a byte back and forth, and do nothing else.
#pragma once
#include "work.h"

#include <sched.h>

static int there[2], back[2];

static inline void *relay_back(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1;)
        CHECK(write(back[1], &byte, 1) == 1);
    return unused;
}

static inline pthread_t relay_start(void)
{
    cpu_set_t cpus = {0};
    CPU_SET(sched_getcpu(), &cpus);
    CHECK(sched_setaffinity(0, sizeof(cpus), &cpus) == 0 && pipe(there) == 0 && pipe(back) == 0);
    return start_thread(relay_back, NULL);
}

// Two context switches.
static NOINLINE void relay(void)
{
    char byte = 0;
    CHECK(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
}
