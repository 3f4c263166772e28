#include "output/file_lock.h"

#include "base/macros.h"

#include <errno.h>

int file_lock(int fd, enum lock_byte byte, short type)
{
    struct flock lock = {.l_type = type, .l_start = byte, .l_len = 1};
    int rc;
    while ((rc = fcntl(fd, byte == PINNED ? F_OFD_SETLKW : F_SETLKW, &lock)) < 0 && errno == EINTR)
        continue;
    return rc;
}

bool file_others_hold(int fd, enum lock_byte byte)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

struct stat file_status(int fd)
{
    struct stat status = {0};
    fstat(fd, &status);
    return status;
}

bool file_is_at(int fd, const char *path)
{
    struct stat named;
    struct stat opened = file_status(fd);
    return stat(path, &named) == 0 && named.st_ino == opened.st_ino &&
           named.st_dev == opened.st_dev;
}

int file_open_locked(const char *path, int flags, mode_t mode)
{
    for (;; flags &= ~O_EXCL) {
        AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | flags, mode);
        if (fd < 0)
            return -1;
        if (file_lock(fd, WRITING, F_WRLCK) < 0 || file_is_at(fd, path))
            return take_fd(&fd);
    }
}
