// support/run.h: runs programs with and without the profiler, as the users that we serve.
#pragma once
#include "profile.h"

#include <sys/resource.h>

enum mode {
    AS_ROOT,
    AS_USER,
    WITHOUT_PERF, // as a user, with perf_event_open denied by seccomp
    MODES,
};

// Root is left out if the tests do not run as root.
#define EACH_MODE(mode) for (enum mode mode = first_mode(); (mode) < MODES; (mode)++)
enum mode first_mode(void);
const char *mode_name(enum mode mode);
// Whether the perf engine is to be had in that mode on this machine.
bool mode_has_perf(enum mode mode);

void require_root(void);
// A mode with the perf engine, as a user if that is possible.
enum mode require_perf(void);
void require_command(const char *name);

struct launch {
    // For sh, in the test's folder. The test programs are on its PATH, and a leading "@ " or any
    // " @ " stands for the preload: "ulimit -n 16; exec @ split".
    const char *command;
    enum mode mode;
    bool unprofiled;
    int perf_verdict; // what seccomp answers in WITHOUT_PERF; EPERM if 0
};

struct outcome {
    int status;
    const char *out;
    const char *err;
    double cpu_ms; // of the command and of the children that it waited for
};

// Returns when the command and all that it left behind have ended.
struct outcome launch(struct launch how);
#define RUN(in_mode, ...) launch((struct launch){.command = TEXT(__VA_ARGS__), .mode = (in_mode)})

// Runs a set-up command, which must succeed, and returns its output.
#define SHELL(...) shell(TEXT(__VA_ARGS__))
const char *shell(const char *command);

// Builds a file under tests/ into the test's folder. `compiler` includes any flags.
void compile(const char *output, const char *compiler, const char *source);

// Copies a file from tests/fixtures into the test's folder, with its work scaled.
void copy_fixture(const char *name);

// Runs the command, which must succeed and leave one default profile.
#define PROFILE(in_mode, ...) profile_of(in_mode, TEXT(__VA_ARGS__))
struct profile profile_of(enum mode mode, const char *command);

// Runs the command with and without the profiler, and expects the same output, status and core
// dump. Returns the profile.
struct profile expect_unharmed(enum mode mode, const char *command);
// The same in every mode, and the profile must be finished and have about `hot_ms` under `hot`.
void expect_unharmed_and_seen(const char *command, const char *hot, double hot_ms);
