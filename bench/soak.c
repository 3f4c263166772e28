// Usage: soak MINUTES PLUGIN. Keeps threads and a plugin coming and going, and prints the resident
// megabytes once a minute.
#include "programs/work.h"

#include <dlfcn.h>

static void *visit_plugin(void *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin);
    ((void (*)(double))dlsym(plugin, "plugin_run"))(2);
    dlclose(plugin);
    hot(1);
    usleep(3000);
    return NULL;
}

static double resident_mb(void)
{
    char text[128] = "";
    FILE *statm = fopen("/proc/self/statm", "r");
    CHECK(statm && fgets(text, sizeof(text), statm) && fclose(statm) == 0);
    return strtod(strchr(text, ' '), NULL) * getpagesize() / 1e6;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    arguments = argv;
    for (time_t minute = 1, start = time(NULL); minute <= number_argument(1); minute++) {
        while (time(NULL) < start + 60 * minute)
            pthread_join(start_thread(visit_plugin, argv[2]), NULL);
        printf("%ld %.2f\n", (long)minute, resident_mb());
        fflush(stdout);
    }
    return 0;
}
