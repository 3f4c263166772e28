// selfprof.h: what a program can ask of the profiler that is loaded into it.
#ifndef SELFPROF_H
#define SELFPROF_H

#define SELFPROF_VERSION "0.1.0"

#ifdef __cplusplus
extern "C" {
#endif

// The version of the loaded library. The symbol is weak, so a program links and runs without the
// library, where the function's address is null.
__attribute__((weak, visibility("default"))) const char *selfprof_version(void);

#ifdef __cplusplus
}
#endif

#endif
