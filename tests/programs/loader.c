// A C program that loads plugins.
#include "work.h"

#include <dlfcn.h>

static void *load(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    if (!plugin)
        fprintf(stderr, "%s\n", dlerror());
    CHECK(plugin);
    return plugin;
}

static void call(void *plugin, double ms)
{
    ((void (*)(double))dlsym(plugin, "plugin_run"))(ms);
}

// Loads, runs and unloads two plugins in turn, for 3 ms and 1 ms. They get the same address.
SCENARIO(in_turn)
{
    for (int i = 0; i < 400; i++) {
        void *plugin = load(arguments[2 + i % 2]);
        // On average, or the turns could fall into step with the kernel's tick.
        call(plugin, (i % 2 ? 1 : 3) * (0.5 + (double)(random() % 101) / 100));
        dlclose(plugin);
    }
}

// Runs a shell command between loading the plugin and calling it.
SCENARIO(after_command)
{
    void *plugin = load(arguments[2]);
    CHECK(system(arguments[3]) == 0);
    call(plugin, HOT_MS);
}

// Runs the command after unloading the plugin, and then loads it again.
SCENARIO(reload)
{
    for (int i = 0; i < 2; i++) {
        void *plugin = load(arguments[2]);
        call(plugin, HOT_MS);
        dlclose(plugin);
        CHECK(system(arguments[3]) == 0);
    }
}

// Empties a file between two calls from different places.
SCENARIO(truncate)
{
    call(load(arguments[2]), 300);
    CHECK(truncate(arguments[3], 0) == 0);
    call(load(arguments[2]), HOT_MS);
    KEEP_FRAME();
}

SCENARIO(run)
{
    call(load(arguments[2]), HOT_MS);
    Dl_info info;
    void *raise_exception = dlsym(load(arguments[2]), "_Unwind_RaiseException");
    if (raise_exception && dladdr(raise_exception, &info))
        puts(basename(info.dli_fname));
}

SCENARIO_MAIN
