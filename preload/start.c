#include "start.h"
#include "engine/handover.h"
#include "engine/message.h"
#include "engine/timeline.h"
#include "forks.h"
#include "hook.h"
#include "report.h"
#include "session.h"
#include "signals.h"
#include "threads.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

#define ENGINE_FILE "libselfprof-engine.so"

label_word *start_main_stack_word;

static bool has_begun;
// The environment lacks the run's variable, or has another run's.
static bool must_export;

// Beside this library, wherever a symbolic link to it stands.
static engine_spawn_fn *load_engine(void)
{
    Dl_info self;
    char path[PATH_MAX + sizeof(ENGINE_FILE)];
    if (!dladdr(&the_link, &self) || !realpath(self.dli_fname, path))
        memcpy(path, "./", sizeof("./"));
    memcpy(strrchr(path, '/') + 1, ENGINE_FILE, sizeof(ENGINE_FILE));

    // A namespace of its own gives the engine a libc of its own, which leaves the host's believing
    // that it has one thread, and keeps libunwind's symbols away from C++ exceptions.
    // Lazy binding would take the helper into the loader, which locks and calls the host's malloc.
    void *engine = dlmopen(LM_ID_NEWLM, path, RTLD_NOW);
    void *spawn = engine ? dlsym(engine, ENGINE_SPAWN_SYMBOL) : NULL;
    if (!spawn)
        message_add(&the_link.warnings, "cannot load the engine (%s); %s runs unprofiled",
                    dlerror(), the_link.program);
    return (engine_spawn_fn *)spawn;
}

static int add_tls_bytes(struct dl_phdr_info *info, UNUSED size_t size, void *total)
{
    for (int i = 0; i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += info->dlpi_phdr[i].p_memsz + 2 * info->dlpi_phdr[i].p_align;
    }
    return 0;
}

// The previous image leaves these if it had lost the right to open the files.
static void take_handed_files(struct handed_fds *handed)
{
    while (handed->count < COUNT_OF(handed->fds)) {
        int fd = handover_exec_fd(handed->count);
        if (SYS(SYS_fcntl, fd, F_GETSIG) != SIGNAL_WAKE)
            break;
        handed->fds[handed->count++] = fd;
    }
}

static void end_at_exit(UNUSED int status, UNUSED void *context)
{
    session_end(STOP_FOR_EXIT);
}

static void end_at_quick_exit(void)
{
    session_end(STOP_FOR_EXIT);
}

static bool start(void)
{
    dl_iterate_phdr(add_tls_bytes, &the_link.host_tls_bytes);
    engine_spawn_fn *spawn = load_engine();
    if (!spawn)
        return false;
    signals_init();
    threads_init();
    signals_cover_all();
    if (!session_begin(spawn)) {
        signals_uncover_all();
        return false;
    }
    forks_init();
    // The first to be registered is the last to run: after every destructor.
    on_exit(end_at_exit, NULL);
    at_quick_exit(end_at_quick_exit);
    return true;
}

static bool read_options(struct link *link)
{
    struct error err;
    link->begins_run = must_export = !run_join(environ, &link->run);
    int rc = config_read(environ, &link->config, &err);
    if (link->run.number == 0)
        return false;
    if (rc < 0)
        message_add(&link->warnings, "%s; %s runs unprofiled", err.text, link->program);
    else if (link->begins_run && config_find_misspelt(environ, &err) < 0)
        message_add(&link->warnings, "%s", err.text);
    return rc == 0;
}

static bool is_wanted(struct link *link)
{
    if (!link->begins_run)
        take_handed_files(&link->handed);
    if (clock_now_ns() >= timeline_end_ns(&link->config, &link->run) && !link->handed.count)
        return false;
    link->is_unprofiled = link->config.only[0] && fnmatch(link->config.only, link->program, 0) != 0;
    // The first process holds the run's files even so, or each of the others would finish them.
    return !link->is_unprofiled || link->pid == link->run.first_pid || link->handed.count;
}

static void begin(void)
{
    // In a setuid program the environment is not the owner's, and it names files to write.
    if (has_begun || getauxval(AT_SECURE))
        return;
    has_begun = true;

    struct link *link = &the_link;
    const char *path = (const char *)getauxval(AT_EXECFN);
    link->program = path ? basename(path) : "unknown";
    link->pid = sys_getpid();
    link->claim_tick_signal = signals_claim_tick;
    report_init();
    // The run's other processes would only fail in the same way, and say so again.
    if (!read_options(link) || (is_wanted(link) && !start()))
        link->run.number = 0;
    report_warnings();
}

// A program that is only linked to the library is left alone until it, or its user, asks.
static bool is_asked_for(void)
{
    Dl_info self;
    const char *preload = environment_get(environ, "LD_PRELOAD", strlen("LD_PRELOAD"));
    return config_is_given(environ) ||
           (preload && dladdr(&the_link, &self) && strstr(preload, basename(self.dli_fname)));
}

static void export_run(void)
{
    static char entry[RUN_ENTRY_BYTES];
    if (!must_export)
        return;
    must_export = false;
    run_format(&the_link.run, entry);
    // libc's own, since bash defines one that does nothing this early.
    ((int (*)(char *))dlsym(RTLD_NEXT, "putenv"))(entry);
}

void start_if_dormant(void)
{
    static struct lock starting;
    lock_take(&starting);
    int saved_errno = errno;
    begin();
    export_run();
    errno = saved_errno;
    lock_release(&starting);
}

// Loading the engine allocates, and another allocator may need its own constructor first.
static bool allocator_is_libcs(void)
{
    struct dl_find_object allocator;
    struct dl_find_object libc;
    return _dl_find_object(dlsym(RTLD_DEFAULT, "malloc"), &allocator) == 0 &&
           _dl_find_object(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &libc) == 0 &&
           allocator.dlfo_link_map == libc.dlfo_link_map;
}

// The auxiliary vector follows the first environment, and its closing entry's value means nothing.
static label_word *find_main_stack_word(int argc, char **argv)
{
    char **at = argv + argc + 1;
    while (*at)
        at++;
    // unsetenv() may have left more nulls.
    while (!*at)
        at++;
    ElfW(auxv_t) *entry = (ElfW(auxv_t) *)at;
    while (entry->a_type != AT_NULL)
        entry++;
    return (label_word *)&entry->a_un.a_val;
}

// The library is linked with -z initfirst, so that the constructors of the others are profiled too.
// That is even before libc's, which sets `environ` and would undo any change to it.
__attribute__((constructor)) static void construct(int argc, char **argv, char **envp)
{
    int saved_errno = errno;
    bool is_first = !environ;
    if (is_first)
        environ = envp;
    start_main_stack_word = find_main_stack_word(argc, argv);
    hooks_resolve();
    if (is_asked_for() && (!is_first || allocator_is_libcs()))
        begin();
    if (!is_first)
        export_run();
    errno = saved_errno;
}

// Comes after the constructors of all libraries, and before the program's own.
HOOK(int, __libc_start_main, void *main, int argc, char **argv, void *init, void *fini,
     void *loader_fini, void *stack_end)
{
    int saved_errno = errno;
    if (!has_begun && is_asked_for())
        begin();
    export_run();
    errno = saved_errno;
    return NEXT(__libc_start_main)(main, argc, argv, init, fini, loader_fini, stack_end);
}
