// Programs that make other processes.
#include "work.h"

#include <pty.h>
#include <spawn.h>
#include <stdatomic.h>

HOT(in_parent)
HOT(in_child)

static atomic_bool is_done;
static volatile sig_atomic_t child_signals;

static void count_child(UNUSED int number)
{
    child_signals++;
}

static void *do_nothing(void *unused)
{
    free(malloc(100));
    return unused;
}

static void *churn(void *unused)
{
    while (!is_done)
        pthread_join(start_thread(do_nothing, NULL), NULL);
    return unused;
}

SCENARIO(plain)
{
    in_parent(HOT_MS);
    pid_t child = fork();
    if (child == 0) {
        pthread_t thread = start_thread(hot_thread, NULL);
        in_child(HOT_MS);
        pthread_join(thread, NULL);
        exit(4);
    }
    printf("%x\n", status_of(child));
}

SCENARIO(storm)
{
    pthread_t threads[] = {start_thread(churn, NULL), start_thread(churn, NULL)};
    in_parent(HOT_MS);
    int failures = 0;
    for (int i = 0; i < 1000; i++) {
        pid_t child = fork();
        if (child == 0) {
            in_child(i % 100 ? 0 : 10);
            _exit(0);
        }
        failures += status_of(child) != 0;
    }
    is_done = true;
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    printf("%d failures\n", failures);
}

// Five children of 30 ms, each made in another way.
SCENARIO(spawns)
{
    static char *const command[] = {"basics", "hot", "30", NULL};
    signal(SIGCHLD, count_child);
    setvbuf(stdout, NULL, _IONBF, 0);
    pid_t child = vfork();
    if (child == 0) {
        execvp(command[0], command);
        _exit(100);
    }
    printf("%x\n", status_of(child));
    CHECK(posix_spawnp(&child, command[0], NULL, NULL, command, environ) == 0);
    printf("%x\n", status_of(child));
    printf("%x\n", system("basics hot 30"));
    FILE *pipe = popen("basics hot 30", "r");
    CHECK(pipe && fgetc(pipe) == 'd');
    printf("%x\n", pclose(pipe));
    int terminal;
    if ((child = forkpty(&terminal, NULL, NULL, NULL)) == 0) {
        hot(30);
        _exit(0);
    }
    printf("%x\n", status_of(child));
    printf("%d signals, then %d\n", child_signals, waitpid(-1, NULL, WNOHANG | __WALL));
}

// Children that the hooks cannot prepare must leave the parent's profile alone.
SCENARIO(unprepared)
{
    hot(HOT_MS / 2.0);
    pid_t child = vfork();
    if (child == 0)
        _exit(1);
    printf("%x\n", status_of(child));
    if ((child = _Fork()) == 0) {
        pthread_join(start_thread(do_nothing, NULL), NULL);
        raise(SIGTERM);
    }
    printf("%x\n", status_of(child));
    hot(HOT_MS / 2.0);
}

SCENARIO(orphan)
{
    in_parent(HOT_MS);
    if (fork() == 0) {
        CHECK(setsid() > 0 && chdir("/") == 0);
        usleep(100000);
        in_child(HOT_MS);
    }
}

static void thread_in_handler(void)
{
    pthread_join(start_thread(do_nothing, NULL), NULL);
}

SCENARIO(handlers)
{
    pthread_atfork(thread_in_handler, thread_in_handler, thread_in_handler);
    pid_t child = fork();
    hot(HOT_MS / 2.0);
    if (child)
        printf("%x\n", status_of(child));
}

// Each child is far shorter than a period.
SCENARIO(short)
{
    for (int i = 0; i < 1200; i++) {
        // On a very steady machine the children would fall into step with the kernel's tick.
        burn((double)(random() % 1000) / 1e3);
        pid_t child = fork();
        if (child == 0) {
            in_child(0.5);
            _exit(0);
        }
        status_of(child);
    }
}

SCENARIO_MAIN
