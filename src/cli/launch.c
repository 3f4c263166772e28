#include "cli/launch.h"

#include "base/cpu.h"
#include "base/lines.h"
#include "cli/cli.h"
#include "config/run.h"
#include "process/image.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#define MAX_INTERPRETERS 4

char *launch_find_library(void)
{
    // The Makefile gives the way from the folder of programs to that of libraries.
    static const char *const places[] = {".", BINDIR_TO_LIBDIR};
    AUTO_FREE char *folder = realpath("/proc/self/exe", NULL);
    if (folder)
        *strrchr(folder, '/') = '\0';
    for (size_t i = 0; folder && i < COUNT_OF(places); i++) {
        AUTO_FREE char *path = must_format("%s/%s/libselfprof.so", folder, places[i]);
        char *found = realpath(path, NULL);
        if (found && !strpbrk(found, " :"))
            return found;
        if (found) {
            complain("LD_PRELOAD cannot hold a path with a space or a colon: %s", found);
            free(found);
            return NULL;
        }
    }
    complain("libselfprof.so is neither in %s nor in " BINDIR_TO_LIBDIR " from there",
             folder ? folder : "this command's folder");
    return NULL;
}

static char *search_path(const char *name)
{
    if (strchr(name, '/'))
        return must_format("%s", name);
    AUTO_FREE char *folders = must_format("%s", getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        char *path = must_format("%s/%s", folder[0] ? folder : ".", name);
        if (access(path, X_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

static const char *obstacle_in(const char *path, const struct image *image)
{
    struct stat status = {0};
    stat(path, &status);
    if (((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
        ((status.st_mode & S_ISGID) && status.st_gid != getgid()) ||
        (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0))
        return "is setuid, setgid or has capabilities, so the loader ignores LD_PRELOAD; run it as "
               "its owner, or profile a plain copy";
    GElf_Ehdr header;
    if (!image || !gelf_getehdr(image->elf, &header))
        return NULL;
    if (gelf_getclass(image->elf) != ELFCLASS64)
        return "is a 32-bit program, and the library is 64-bit";
    if (header.e_machine != CPU_ELF_MACHINE)
        return "is for another CPU";
    const GElf_Phdr *loader = image_segment(image, PT_INTERP);
    if (!loader)
        return strstr(basename(path), "ld-linux")
                   ? NULL
                   : "is statically linked, so nothing can be preloaded; link it dynamically, or "
                     "use perf record and selfprof report";
    size_t size;
    const uint8_t *name = image_bytes_at(image, loader->p_vaddr, &size);
    return name && memmem(name, MIN(size, loader->p_filesz), "ld-musl", strlen("ld-musl"))
               ? "is built for musl, and the library needs glibc; use perf record and selfprof "
                 "report"
               : NULL;
}

int launch_check_program(const char *name, struct error *err)
{
    AUTO_FREE char *found = search_path(name);
    char line[256];
    const char *path = found;
    for (int i = 0; path && i < MAX_INTERPRETERS; i++) {
        char start[sizeof(line)];
        if (read_small_file(path, start, sizeof(start)) < 2 || strncmp(start, "#!", 2) != 0)
            break;
        memcpy(line, start, sizeof(line));
        path = strtok(line + 2, " \t\r\n");
    }
    struct image *image = path ? image_from_path(path) : NULL;
    const char *obstacle = path ? obstacle_in(path, image) : NULL;
    image_destroy(image);
    return obstacle ? error_set(err, -ENOEXEC, "cannot profile %s: it %s", path, obstacle) : 0;
}

static _Noreturn void become(const char *library, char *const *command)
{
    // Behind what is there, since ASan's runtime has to come first.
    const char *others = getenv("LD_PRELOAD");
    bool has_others = others && others[0];
    setenv("LD_PRELOAD",
           must_format("%s%s%s", has_others ? others : "", has_others ? ":" : "", library), true);
    unsetenv(RUN_VARIABLE);
    execvp(command[0], command);
    int status = errno == ENOENT ? 127 : 126;
    complain("cannot run %s: %s", command[0], strerror(errno));
    _exit(status);
}

int launch_and_wait(const char *library, char *const *command, pid_t *pid)
{
    static const int passed[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,  SIGUSR1,
                                 SIGUSR2, SIGALRM, SIGPROF, SIGURG,  SIGWINCH, SIGPWR};
    sigset_t awaited;
    sigset_t before;
    sigemptyset(&awaited);
    for (size_t i = 0; i < COUNT_OF(passed); i++)
        sigaddset(&awaited, passed[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&awaited, number);
    sigprocmask(SIG_BLOCK, &awaited, &before);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    fflush(NULL);
    if ((*pid = fork()) == 0) {
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &before, NULL);
        become(library, command);
    }
    if (*pid < 0) {
        complain("cannot start %s: %s", command[0], strerror(errno));
        return W_EXITCODE(126, 0);
    }

    int status = 0;
    for (siginfo_t info; waitpid(*pid, &status, WNOHANG) == 0;) {
        // The terminal signals the whole group, so the program has had those already.
        if (sigwaitinfo(&awaited, &info) > 0 && info.si_signo != SIGCHLD && info.si_code <= 0 &&
            info.si_pid != *pid)
            kill(*pid, info.si_signo);
    }
    return status;
}
