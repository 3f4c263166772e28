// Preloaded first, so its destructor marks the end of the program's own work.
#include <stdio.h>
#include <time.h>

__attribute__((destructor)) static void stamp(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%ld.%09ld\n", (long)now.tv_sec, now.tv_nsec);
}
