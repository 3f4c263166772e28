/* selfprof.h: lets a C or C++ program steer the profiler, and label what its threads are doing.
 *
 * The program links and runs without the library. The calls then do nothing, and those that return
 * a status return -ENOSYS. They come alive under LD_PRELOAD=libselfprof.so, or with -lselfprof.
 *
 * Any thread may call any of them, but not from a signal handler. They leave errno alone. */
#ifndef SELFPROF_H
#define SELFPROF_H

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>
#include <stdint.h>

#define SELFPROF_VERSION "0.1.0"

#ifdef __cplusplus
extern "C" {
#endif

/* This process's counts for the first event, since it started or was reset. */
struct selfprof_stats {
    uint64_t samples;   /* all that is in the profile */
    uint64_t whole;     /* of those, with a whole stack */
    uint64_t truncated; /* with a [truncated] one */
    uint64_t lost;
    uint64_t cpu_ns; /* used while sampling was on */
    uint64_t is_running;
};

/* The library's one export. Programs use the functions below. It only ever grows at its end. */
struct selfprof_api {
    const char *version;
    int (*start)(void);
    int (*stop)(void);
    int (*dump)(const char *path);
    int (*reset)(void);
    int (*stats)(struct selfprof_stats *out, size_t size);
    void (*label_push)(const char *key, const char *value);
    void (*label_pop)(void);
};

/* Looked up by name, since a weak symbol stays null in a program that is not position-independent.
 */
static __inline__ const struct selfprof_api *selfprof_library_(void)
{
    static const struct selfprof_api *library;
    static int has_looked;
    if (!__atomic_load_n(&has_looked, __ATOMIC_ACQUIRE)) {
        int saved_errno = errno;
        const struct selfprof_api *found = (const struct selfprof_api *)dlsym(NULL, "selfprof_api");
        if (!found)
            dlerror();
        errno = saved_errno;
        __atomic_store_n(&library, found, __ATOMIC_RELAXED);
        __atomic_store_n(&has_looked, 1, __ATOMIC_RELEASE);
    }
    return __atomic_load_n(&library, __ATOMIC_RELAXED);
}

/* The loaded library's version, or NULL without one. */
static __inline__ const char *selfprof_version(void)
{
    return selfprof_library_() ? selfprof_library_()->version : NULL;
}

/* These five return 0 or a negative errno: -ESRCH if this process is not being profiled. */

/* Starts sampling this process, or goes on with it. */
static __inline__ int selfprof_start(void)
{
    return selfprof_library_() ? selfprof_library_()->start() : -ENOSYS;
}

/* Stops sampling, and keeps the samples. */
static __inline__ int selfprof_stop(void)
{
    return selfprof_library_() ? selfprof_library_()->stop() : -ENOSYS;
}

/* Writes this process's samples so far to a file, which it replaces. The name picks the format. */
static __inline__ int selfprof_dump(const char *path)
{
    return selfprof_library_() ? selfprof_library_()->dump(path) : -ENOSYS;
}

/* Discards this process's samples so far, from the run's files too, except perf.data. */
static __inline__ int selfprof_reset(void)
{
    return selfprof_library_() ? selfprof_library_()->reset() : -ENOSYS;
}

/* On failure, *out is all zero. */
static __inline__ int selfprof_get_stats(struct selfprof_stats *out)
{
    __builtin_memset(out, 0, sizeof(*out));
    return selfprof_library_() ? selfprof_library_()->stats(out, sizeof(*out)) : -ENOSYS;
}

/* Puts the frame "key=value" under the calling thread's name and earlier labels, until the matching
 * pop. The strings are copied. After a thread's first label, neither makes a system call. */
static __inline__ void selfprof_label_push(const char *key, const char *value)
{
    if (selfprof_library_())
        selfprof_library_()->label_push(key, value);
}

static __inline__ void selfprof_label_pop(void)
{
    if (selfprof_library_())
        selfprof_library_()->label_pop();
}

#ifdef __cplusplus
}
#endif

#endif
