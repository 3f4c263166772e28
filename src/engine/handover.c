#include "engine/handover.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#define FD_BYTES(count) ((count) * sizeof(int))

// One byte of data, since descriptors cannot travel alone.
struct parcel {
    struct msghdr header;
    struct iovec data;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(FD_BYTES(CONFIG_MAX_FILES))];
};

static void parcel_init(struct parcel *parcel, unsigned fd_count)
{
    *parcel = (struct parcel){
        .header.msg_iov = &parcel->data,
        .header.msg_iovlen = 1,
        .header.msg_control = parcel->control,
        .header.msg_controllen = CMSG_SPACE(FD_BYTES(fd_count)),
        .data = {&parcel->byte, 1},
    };
}

static socklen_t address_of(const struct run *run, pid_t pid, struct sockaddr_un *out)
{
    *out = (struct sockaddr_un){.sun_family = AF_UNIX, .sun_path = "\0selfprof-"};
    char *at = out->sun_path + sizeof("selfprof-");
    for (uint64_t id = (uint64_t)run->start_ns + (uint64_t)pid; id; id /= 10)
        *at++ = (char)('0' + id % 10);
    return (socklen_t)(at - (char *)out);
}

static struct ucred peer_of(int fd)
{
    struct ucred peer = {.uid = (uid_t)-1};
    socklen_t size = sizeof(peer);
    SYS(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer;
}

int handover_listen(const struct link *link)
{
    struct sockaddr_un address;
    socklen_t size = address_of(&link->run, link->pid, &address);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return take_fd(&fd);
}

void handover_serve(int listener, const struct handed_fds *handed)
{
    AUTO_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct ucred peer = peer_of(fd);
    siginfo_t unused;
    // Asking after a child, without waiting and without reaping it, fails for any other process.
    if (fd < 0 || (peer.uid != geteuid() && peer.uid != getuid() &&
                   waitid(P_PID, (id_t)peer.pid, &unused, WEXITED | WNOHANG | WNOWAIT) < 0))
        return;
    struct parcel parcel;
    parcel_init(&parcel, handed->count);
    struct cmsghdr *rights = (struct cmsghdr *)parcel.control;
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(FD_BYTES(handed->count));
    memcpy(CMSG_DATA(rights), handed->fds, FD_BYTES(handed->count));
    sendmsg(fd, &parcel.header, MSG_NOSIGNAL);
}

void handover_fetch(const struct run *run, pid_t pid, struct handed_fds *out)
{
    const struct timeval patience = {.tv_sec = 2};
    struct sockaddr_un address;
    socklen_t size = address_of(run, pid, &address);
    struct parcel parcel;
    parcel_init(&parcel, CONFIG_MAX_FILES);
    out->count = 0;

    int fd = (int)SYS(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    SYS(SYS_setsockopt, fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    SYS(SYS_setsockopt, fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    // Anyone can bind an abstract name, so the peer must be the process that we meant.
    if (SYS(SYS_connect, fd, &address, size) == 0 && peer_of(fd).pid == pid &&
        SYS(SYS_recvmsg, fd, &parcel.header, MSG_CMSG_CLOEXEC) == 1 &&
        parcel.header.msg_controllen) {
        const struct cmsghdr *rights = (struct cmsghdr *)parcel.control;
        out->count = (unsigned)((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
        memcpy(out->fds, CMSG_DATA(rights), FD_BYTES(out->count));
    }
    SYS(SYS_close, fd);
}

int handover_exec_fd(unsigned index)
{
    // High enough to be free, and low enough not to grow the table by much.
    const rlim_t ceiling = 200;
    struct rlimit limit = {0};
    SYS(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    return (int)MIN(limit.rlim_cur, ceiling) - 1 - (int)index;
}
