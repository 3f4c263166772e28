#include "report.h"

#include "session.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

static struct stat first_stderr;

void report_init(void)
{
    SYS(SYS_fstat, STDERR_FILENO, &first_stderr);
}

static bool may_write(void)
{
    struct stat now = {0};
    return the_link.config.verbose != TOGGLE_OFF && SYS(SYS_fstat, STDERR_FILENO, &now) == 0 &&
           now.st_ino == first_stderr.st_ino && now.st_dev == first_stderr.st_dev;
}

// A closed pipe or a file size limit answers with a signal, which the host must never get.
static void print(const char *text, size_t length)
{
    if (!length || !may_write())
        return;
    // A full pipe would hold up the exit for as long as its reader likes.
    struct pollfd out = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (SYS(SYS_ppoll, &out, 1, &(struct timespec){.tv_sec = 1}, NULL, 0) != 1)
        return;

    uint64_t mask = sys_sigmask(SIG_BLOCK, SIGNALS_BLOCKABLE);
    long rc = SYS(SYS_write, STDERR_FILENO, text, length);
    uint64_t raised = rc == -EPIPE ? SIGNAL_BIT(SIGPIPE) : rc == -EFBIG ? SIGNAL_BIT(SIGXFSZ) : 0;
    if (raised)
        SYS(SYS_rt_sigtimedwait, &raised, NULL, &(struct timespec){0}, sizeof(raised));
    sys_sigmask(SIG_SETMASK, mask);
}

void report_warnings(void)
{
    print(the_link.warnings.text, the_link.warnings.length);
    the_link.warnings.length = 0;
}

void report_stall(void)
{
    static const char text[] =
        "selfprof: gave up waiting for the profile; the file has it up to the last checkpoint\n";
    print(text, sizeof(text) - 1);
}

void report_counts(void)
{
    print(the_link.counts.text, the_link.counts.length);
    the_link.counts.length = 0;
}

void report_summary(void)
{
    struct termios terminal;
    if (the_link.pid == the_link.run.first_pid &&
        (the_link.config.verbose == TOGGLE_ON ||
         SYS(SYS_ioctl, STDERR_FILENO, TCGETS, &terminal) == 0))
        print(the_link.summary.text, the_link.summary.length);
    the_link.summary.length = 0;
    report_counts();
}
