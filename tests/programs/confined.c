// Programs that give up descriptors, folders, privileges or system calls as they run.
#include "deny.h"
#include "work.h"

#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define NOBODY 65534

HOT(in_child)

SCENARIO(close_all)
{
    hot(HOT_MS / 2.0);
    CHECK(chdir("/") == 0);
    closefrom(3);
    int fd = memfd_create("data", 0);
    for (int i = fd + 1; i < 12; i++)
        CHECK(dup2(fd, i) == i);
    hot(HOT_MS / 2.0 + 200);
    printf("size %ld\n", (long)lseek(fd, 0, SEEK_END));
}

// The file that takes stderr's number must never get a message of ours.
SCENARIO(reuse_stderr)
{
    close(STDERR_FILENO);
    CHECK(open("data", O_WRONLY | O_CREAT, DEFFILEMODE) == STDERR_FILENO);
    hot(HOT_MS);
}

static void rights_of(const char *task, char *rights, size_t size)
{
    char line[512];
    snprintf(line, sizeof(line), "/proc/self/task/%s/status", task);
    FILE *status = fopen(line, "r");
    CHECK(status);
    size_t used = 0;
    while (fgets(line, sizeof(line), status)) {
        if (strstr(line, "id:") == line + 1 && line[0] != 'P')
            used += (size_t)snprintf(rights + used, size - used, "%s", line);
        if (strstr(line, "Cap") == line || strstr(line, "Groups") == line)
            used += (size_t)snprintf(rights + used, size - used, "%s", line);
    }
    fclose(status);
}

// Prints the caller's rights, and those of any thread that has others.
static void print_rights(void)
{
    char ours[1024];
    char theirs[1024];
    snprintf(theirs, sizeof(theirs), "%d", gettid());
    rights_of(theirs, ours, sizeof(ours));
    fputs(ours, stdout);
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    for (struct dirent *entry; (entry = readdir(tasks));) {
        if (entry->d_name[0] == '.')
            continue;
        rights_of(entry->d_name, theirs, sizeof(theirs));
        if (strcmp(ours, theirs) != 0)
            printf("another thread has %s", theirs);
    }
    closedir(tasks);
    fflush(stdout);
}

static void drop(void)
{
    CHECK(initgroups("nobody", NOBODY) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
}

static void *sleep_forever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

SCENARIO(setuid)
{
    if (arguments[2])
        start_thread(sleep_forever, NULL);
    hot(HOT_MS / 2.0);
    CHECK(seteuid(NOBODY) == 0);
    print_rights();
    CHECK(seteuid(0) == 0);
    drop();
    print_rights();
    hot(HOT_MS / 2.0);
}

SCENARIO(capset)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {{1U << CAP_SETGID, 1U << CAP_SETGID, 0}};
    CHECK(prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) == 0 &&
          prctl(PR_CAPBSET_DROP, CAP_CHOWN, 0, 0, 0) == 0);
    CHECK(setresuid(NOBODY, NOBODY, NOBODY) == 0 && syscall(SYS_capset, &header, sets) == 0);
    CHECK(setresgid(NOBODY, NOBODY, NOBODY) == 0);
    print_rights();
    hot(HOT_MS);
}

static void fork_worker(void)
{
    pid_t child = fork();
    if (child == 0) {
        in_child(HOT_MS);
        _exit(0);
    }
    printf("%x\n", status_of(child));
}

SCENARIO(jail)
{
    mkdir("jail", S_IRWXU);
    CHECK(chroot("jail") == 0 && chdir("/") == 0 && setuid(NOBODY) == 0);
    hot(HOT_MS);
    fork_worker();
}

// A fork, a spawn and an exec, none of which may open the profile.
SCENARIO(drop_then_spawn)
{
    drop();
    fork_worker();
    fflush(stdout);
    CHECK(system("basics hot") == 0);
    execlp("basics", "basics", "look_around", NULL);
}

SCENARIO(unshare)
{
    hot(HOT_MS / 2.0);
    int rc = unshare(CLONE_NEWUSER | CLONE_NEWNS);
    printf("%d\n", rc);
    hot(HOT_MS / 2.0);
}

SCENARIO(mlockall)
{
    static char data[256 * 1024];
    unsigned char resident = 0;
    hot(HOT_MS / 2.0);
    int rc = mlockall(MCL_CURRENT | MCL_FUTURE);
    mincore((void *)((uintptr_t)(data + sizeof(data) / 2) & ~4095UL), 1, &resident);
    hot(HOT_MS / 2.0 + 200);
    void *more = malloc(1 << 20);
    printf("%d %d %d\n", rc, resident & 1, more != NULL);
    free(more);
}

// Forbids the call with the given number, on pain of death, in the middle of its work.
SCENARIO(seccomp)
{
    hot(HOT_MS);
    deny_call((unsigned)number_argument(2), SECCOMP_RET_KILL_PROCESS);
    pthread_join(start_thread(hot_thread, NULL), NULL);
    fork_worker();
}

SCENARIO(strict_seccomp)
{
    hot(HOT_MS);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    spin(20000000);
    CHECK(write(STDOUT_FILENO, "alive\n", 6) == 6);
    syscall(SYS_exit, 0);
}

SCENARIO_MAIN
