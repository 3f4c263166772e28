#include "run.h"

#include "programs/deny.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define NOBODY 65534
#define TIME_LIMIT_S 60

enum mode first_mode(void)
{
    return geteuid() == 0 ? AS_ROOT : AS_USER;
}

const char *mode_name(enum mode mode)
{
    static const char *const names[MODES] = {"root", "user", "no perf"};
    return names[mode];
}

bool mode_has_perf(enum mode mode)
{
    static int known[MODES];
    if (!known[mode])
        known[mode] = RUN(mode, "basics can_perf").status == 0 ? 1 : -1;
    return known[mode] > 0;
}

void require_root(void)
{
    if (geteuid() != 0)
        test_skip("needs root");
}

enum mode require_perf(void)
{
    if (!mode_has_perf(AS_USER) && !mode_has_perf(first_mode()))
        test_skip("perf_event_open is denied here");
    return mode_has_perf(AS_USER) ? AS_USER : AS_ROOT;
}

void require_command(const char *name)
{
    if (RUN(AS_USER, "command -v %s", name).status != 0)
        test_skip(TEXT("%s is not installed", name));
}

static const char *with_preload(const struct launch *how)
{
    const char *preload = how->unprofiled ? "" : test_built("libselfprof.so");
    const char *done = "";
    const char *rest = TEXT(" %s", how->command);
    for (const char *at; (at = strstr(rest, " @ ")); rest = at + 2)
        done = TEXT("%s%.*s env LD_PRELOAD=%s", done, (int)(at - rest), rest, preload);
    return TEXT("%s%s", done, rest);
}

static _Noreturn void become_command(const struct launch *how, const char *script)
{
    const char *files[] = {"/dev/null", test_built("stdout"), test_built("stderr")};
    for (int fd = 0; fd < 3; fd++)
        dup2(open(files[fd], fd ? O_WRONLY | O_CREAT | O_TRUNC : O_RDONLY, DEFFILEMODE), fd);
    close_range(3, UINT_MAX, 0);
    setpgid(0, 0);
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL);
    if (how->mode != AS_ROOT && geteuid() == 0 &&
        (setgroups(0, NULL) < 0 || setgid(NOBODY) < 0 || setuid(NOBODY) < 0))
        _exit(126);
    if (how->mode == WITHOUT_PERF)
        deny_call(SYS_perf_event_open,
                  how->perf_verdict ? (unsigned)how->perf_verdict : SECCOMP_RET_ERRNO | EPERM);
    char *environment[] = {TEXT("PATH=%s:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin:%s",
                                test_built("programs"), test_built("")),
                           TEXT("HOME=%s", test_built("work")), "LC_ALL=C", NULL};
    execle("/bin/sh", "sh", "-c", script, NULL, environment);
    _exit(127);
}

static void on_alarm(UNUSED int number)
{
}

struct outcome launch(struct launch how)
{
    const char *script = with_preload(&how);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t child = fork();
    if (child == 0)
        become_command(&how, script);

    struct outcome outcome = {0};
    struct rusage usage = {0};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    alarm(TIME_LIMIT_S);
    bool in_time = wait4(child, &outcome.status, 0, &usage) == child;
    while (in_time && wait(NULL) > 0)
        continue;
    alarm(0);
    if (!EXPECT_THAT(in_time && errno == ECHILD, "%s hangs", how.command)) {
        kill(-child, SIGKILL);
        test_leave();
    }
    outcome.out = read_file(test_built("stdout"));
    outcome.err = read_file(test_built("stderr"));
    outcome.cpu_ms = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e3 +
                     (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e3;
    return outcome;
}

const char *shell(const char *command)
{
    struct outcome outcome = RUN(first_mode(), "%s", command);
    if (!EXPECT_THAT(outcome.status == 0, "%s: %s", command, outcome.err))
        test_leave();
    return outcome.out;
}

void compile(const char *output, const char *compiler, const char *source)
{
    SHELL("%s -O2 -w -D_GNU_SOURCE -I%s -I%s -I%s -o %s %s/%s", compiler, test_source("tests"),
          test_source("src"), test_source("include"), output, test_source("tests"), source);
}

void copy_fixture(const char *name)
{
    // The size of the work stands after "SIZE = ", or before " AS size".
    SHELL("perl -pe 's/(?<=SIZE = )\\d+|\\d+(?= AS size)/int($& * %ld \\/ 100)/e' %s/%s > %s",
          test_scaled(100), test_source("tests/fixtures"), name, name);
}

static struct outcome run_afresh(enum mode mode, const char *command)
{
    test_case("%s: %.200s", mode_name(mode), command);
    SHELL("rm -f selfprof.*");
    return RUN(mode, "%s", command);
}

static struct profile load_default(const struct outcome *outcome)
{
    const char *name = list_files("selfprof.*");
    EXPECT_THAT(name[0] && !strchr(name, ' '), "wanted one profile, found \"%s\"", name);
    struct profile profile = profile_load(name);
    profile.cpu_ms = outcome->cpu_ms;
    profile.out = outcome->out;
    profile.err = outcome->err;
    return profile;
}

struct profile profile_of(enum mode mode, const char *command)
{
    struct outcome outcome = run_afresh(mode, command);
    EXPECT_THAT(outcome.status == 0, "status %#x: %s", outcome.status, outcome.err);
    return load_default(&outcome);
}

struct profile expect_unharmed(enum mode mode, const char *command)
{
    struct outcome plain = launch((struct launch){command, mode, .unprofiled = true});
    struct outcome profiled = run_afresh(mode, command);
    EXPECT_THAT(!WIFEXITED(plain.status) || WEXITSTATUS(plain.status) < 100,
                "the program itself fails: %s", plain.err);
    EXPECT_THAT(profiled.status == plain.status, "status %#x, but %#x without us: %s",
                profiled.status, plain.status, profiled.err);
    EXPECT_TEXT(profiled.out, plain.out);
    return load_default(&profiled);
}

void expect_unharmed_and_seen(const char *command, const char *hot, double hot_ms)
{
    EACH_MODE (mode) {
        struct profile profile = expect_unharmed(mode, command);
        // A virtual machine's pauses add samples, but nothing may be lost or counted twice.
        EXPECT_BETWEEN(profile_count(&profile, hot), 0.75 * hot_ms - 8, 1.5 * hot_ms + 12);
        EXPECT(profile.is_finished);
    }
}
