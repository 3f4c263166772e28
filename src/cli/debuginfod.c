// The client library brings in an HTTP stack, so it is loaded only if there is a server to ask.
#include "cli/cli.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

static debuginfod_client *client;
static __typeof__(debuginfod_find_executable) *find[2];

static char *fetch(const struct build_id *id, bool is_debug_file)
{
    char *path = NULL;
    AUTO_CLOSE int fd = find[is_debug_file](client, id->bytes, id->size, &path);
    return fd < 0 ? NULL : path;
}

char *(*debuginfod_fetcher(void))(const struct build_id *id, bool is_debug_file)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (client || !urls || !urls[0])
        return client ? fetch : NULL;
    void *library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
    if (!library) {
        complain("%s is set, but %s", DEBUGINFOD_URLS_ENV_VAR, dlerror());
        return NULL;
    }
    find[0] = dlsym(library, "debuginfod_find_executable");
    find[1] = dlsym(library, "debuginfod_find_debuginfo");
    client = ((__typeof__(debuginfod_begin) *)dlsym(library, "debuginfod_begin"))();
    return client ? fetch : NULL;
}
