#include "output/run_file.h"

#include "base/clock.h"
#include "output/file_lock.h"

#define EARLIER_ENDING ".selfprof-old"
#define MERGED_ENDING ".selfprof-new"
#define PARTIAL_ENDING ".selfprof-partial"
#define COMPACT_AFTER_BYTES ((off_t)(4 * MIB))
// The one bit of a file's mode that means nothing: it tells the run that a write has failed.
#define INCOMPLETE_MODE S_ISVTX

// The kernel's own stamps lag by a tick, which CLAIM_IF_OLDER would take for an earlier run.
static void stamp(int fd)
{
    struct timespec now = ns_timespec(clock_ns(CLOCK_REALTIME));
    futimens(fd, (struct timespec[]){now, now});
}

static void join(struct run_file *file, int fd)
{
    file->fd = fd;
    file_lock(fd, MEMBER, F_RDLCK);
}

static void lock(struct run_file *file)
{
    file_lock(file->fd, WRITING, F_WRLCK);
    if (file_status(file->fd).st_nlink)
        return;
    int fd = file_open_locked(file->path, 0, DEFFILEMODE);
    if (fd >= 0) {
        close(file->fd);
        join(file, fd);
    }
}

static void unlock(const struct run_file *file)
{
    file_lock(file->fd, WRITING, F_UNLCK);
}

static char *sibling(const char *path, const char *ending)
{
    return must_format("%s%s", path, ending);
}

// /dev/stdout may lead to a regular file, but that one is the host's and must stay in its place.
static bool is_stream(const char *path)
{
    static const char *const prefixes[] = {"/dev/std", "/dev/fd/", "/proc/"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

static int open_stream(const char *path, struct run_file *out, struct error *err)
{
    // Without O_NONBLOCK, a FIFO with no reader would hold up the host.
    int fd = open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(err, "cannot write %s", path);
    fcntl(fd, F_SETFL, O_APPEND);
    *out = (struct run_file){.fd = fd,
                             .path = must_format("%s", path),
                             .format = format_of_path(path),
                             .is_stream = true};
    return 0;
}

// Moves an earlier profile out of the way, and leaves *fd at a new file.
static int set_aside(const char *path, int *fd, struct error *err)
{
    AUTO_FREE char *earlier = sibling(path, EARLIER_ENDING);
    if (rename(path, earlier) < 0)
        return error_from_errno(err, "cannot replace %s", path);
    int fresh = file_open_locked(path, 0, file_status(*fd).st_mode & DEFFILEMODE);
    if (fresh < 0) {
        int rc = error_from_errno(err, "cannot write %s", path);
        rename(earlier, path);
        return rc;
    }
    close(*fd);
    *fd = fresh;
    return 0;
}

int run_file_open(const char *path, enum run_file_claim claim, int64_t since_ns,
                  struct run_file *out, struct error *err)
{
    if (claim != CLAIM_NEW && is_stream(path))
        return open_stream(path, out, err);
    AUTO_CLOSE int fd = file_open_locked(path, claim == CLAIM_NEW ? O_EXCL : 0, DEFFILEMODE);
    if (fd < 0)
        return error_from_errno(err, "cannot write %s", path);
    bool in_use = claim != CLAIM_JOIN && file_others_hold(fd, MEMBER);
    if (claim == CLAIM_REPLACE && in_use)
        return error_set(err, -EEXIST, "another run is writing %s", path);

    const struct format *format = format_of_path(path);
    // It is the file behind a symbolic link that is replaced, not the link.
    struct stat status;
    AUTO_FREE char *target =
        lstat(path, &status) == 0 && S_ISLNK(status.st_mode) ? realpath(path, NULL) : NULL;
    path = target ? target : path;

    status = file_status(fd);
    bool is_earlier = claim == CLAIM_REPLACE || (claim == CLAIM_IF_OLDER && !in_use &&
                                                 timespec_ns(status.st_mtim) < since_ns);
    int rc = is_earlier && status.st_size ? set_aside(path, &fd, err) : 0;
    if (rc < 0)
        return rc;
    *out = (struct run_file){.path = must_format("%s", path), .format = format};
    join(out, take_fd(&fd));
    unlock(out);
    return 0;
}

void run_file_adopt(const char *path, int fd, struct run_file *out)
{
    *out = (struct run_file){.path = must_format("%s", path), .format = format_of_path(path)};
    out->is_stream = !S_ISREG(file_status(fd).st_mode) || is_stream(path);
    join(out, fd);
}

static void settle_earlier(const struct run_file *file, bool is_complete)
{
    AUTO_FREE char *earlier = sibling(file->path, EARLIER_ENDING);
    AUTO_FREE char *partial = sibling(file->path, PARTIAL_ENDING);
    if (is_complete) {
        unlink(earlier);
    } else if (access(earlier, F_OK) == 0) {
        if (file_status(file->fd).st_size)
            rename(file->path, partial);
        rename(earlier, file->path);
    }
}

void run_file_pin(struct run_file *file)
{
    if (!file->is_stream) {
        lock(file);
        file_lock(file->fd, PINNED, F_RDLCK);
        unlock(file);
    }
    // This does nothing without O_ASYNC.
    fcntl(file->fd, F_SETSIG, SIGNAL_WAKE);
}

bool run_file_is_named(const struct run_file *file, const char *path)
{
    return file_is_at(file->fd, path);
}

bool run_file_is_in_reach(const struct run_file *file)
{
    return file_is_at(file->fd, file->path) && getuid() == geteuid() &&
           access(file->path, R_OK | W_OK) == 0;
}

// The size without what a killed process left unfinished.
static off_t finished_size(int fd, struct bytes end_mark)
{
    char block[4096];
    for (off_t end = file_status(fd).st_size; end >= (off_t)end_mark.count;) {
        size_t size = (size_t)MIN(end, (off_t)sizeof(block));
        off_t start = end - (off_t)size;
        if (pread(fd, block, size, start) != (ssize_t)size)
            return end;
        for (; size >= end_mark.count; size--) {
            if (memcmp(block + size - end_mark.count, end_mark.items, end_mark.count) == 0)
                return start + (off_t)size;
        }
        end = start + (off_t)size;
    }
    return 0;
}

// Makes the addition the end of the file from `offset` on. Returns the new size.
static off_t write_at(const struct run_file *file, int fd, off_t offset,
                      const struct addition *addition)
{
    lseek(fd, offset, SEEK_SET);
    int rc = file->format->write(fd, offset == 0, addition);
    off_t end = rc < 0 ? rc : lseek(fd, 0, SEEK_CUR);
    if (end >= 0 && end < file_status(fd).st_size && ftruncate(fd, end) < 0)
        return -errno;
    return end;
}

static int append_locked(struct run_file *file, const struct addition *addition)
{
    off_t start = finished_size(file->fd, file->format->end_mark);
    off_t end = write_at(file, file->fd, start, addition);
    if (end < 0)
        return ftruncate(file->fd, start) < 0 ? -errno : (int)end;
    file->added_bytes += end - start;
    if (start == 0)
        file->merged_bytes = end;
    return 0;
}

int run_file_append(struct run_file *file, const struct addition *addition, struct error *err)
{
    int rc;
    if (file->is_stream) {
        file_lock(file->fd, WRITING, F_WRLCK);
        rc = file->format->write(file->fd, true, addition);
    } else {
        lock(file);
        rc = append_locked(file, addition);
    }
    unlock(file);
    errno = -rc;
    return rc < 0 ? error_from_errno(err, "cannot write %s", file->path) : 0;
}

// A file with the owner and mode of ours, to take its place in one step; or -1.
static int open_successor(const struct run_file *file, const char *path)
{
    if (file_others_hold(file->fd, PINNED) || !file_is_at(file->fd, file->path))
        return -1;
    struct stat status = file_status(file->fd);
    unlink(path);
    AUTO_CLOSE int fd = file_open_locked(path, O_EXCL, S_IRUSR | S_IWUSR);
    if (fd >= 0 && fchown(fd, status.st_uid, status.st_gid) == 0 && fchmod(fd, status.st_mode) == 0)
        return take_fd(&fd);
    unlink(path);
    return -1;
}

// On failure the file stays as it is: valid, with repeats.
static void rewrite(struct run_file *file, struct addition all)
{
    AUTO_FREE char *path = sibling(file->path, MERGED_ENDING);
    AUTO_CLOSE int successor = open_successor(file, path);
    if (successor < 0) {
        write_at(file, file->fd, 0, &all);
    } else if (write_at(file, successor, 0, &all) >= 0 && rename(path, file->path) == 0) {
        close(file->fd);
        join(file, take_fd(&successor));
    } else {
        unlink(path);
    }
}

static void merge_locked(struct run_file *file, const struct reviser *reviser, bool is_last)
{
    if (!file->format->read)
        return;
    AUTO_FREE struct stacks *stacks = NEW(struct stacks);
    struct error err;
    stacks->style = (struct name_style){reviser->style.shows_lines, file->format->has_details};
    off_t size = finished_size(file->fd, file->format->end_mark);
    if (size && (size == file_status(file->fd).st_size || ftruncate(file->fd, size) == 0) &&
        lseek(file->fd, 0, SEEK_SET) == 0 &&
        file->format->read((struct input_stream){file->fd, "", 0}, stacks, &err) == 0) {
        reviser_apply(reviser, &stacks->tree, &stacks->names, is_last);
        rewrite(file, (struct addition){&stacks->tree, &stacks->names, .about = &stacks->about});
    }
    stacks_clear(stacks);
    file->merged_bytes = file_status(file->fd).st_size;
    file->added_bytes = 0;
}

void run_file_merge(struct run_file *file, const struct reviser *reviser)
{
    if (file->is_stream)
        return;
    lock(file);
    merge_locked(file, reviser, false);
    unlock(file);
}

void run_file_compact(struct run_file *file, const struct reviser *reviser)
{
    if (file->is_stream || !file->format->read || file->added_bytes < COMPACT_AFTER_BYTES)
        return;
    lock(file);
    if (file_status(file->fd).st_size > 2 * file->merged_bytes + COMPACT_AFTER_BYTES)
        merge_locked(file, reviser, false);
    unlock(file);
}

// Returns whether a write had failed before.
static bool leave_locked(struct run_file *file, bool is_complete, const struct reviser *reviser)
{
    struct stat status = file_status(file->fd);
    bool had_failed = status.st_mode & INCOMPLETE_MODE;
    bool is_last = !file_others_hold(file->fd, MEMBER);
    if (!is_complete)
        fchmod(file->fd, status.st_mode | INCOMPLETE_MODE);
    if (reviser && (reviser->has_news ||
                    (is_last && (status.st_size != file->merged_bytes || reviser->has_last_word))))
        merge_locked(file, reviser, is_last);
    stamp(file->fd);
    if (is_last && (had_failed || !is_complete))
        fchmod(file->fd, status.st_mode & ~(mode_t)INCOMPLETE_MODE);
    if (is_last)
        settle_earlier(file, is_complete && !had_failed);
    return had_failed;
}

bool run_file_close(struct run_file *file, bool is_complete, const struct reviser *reviser)
{
    bool is_told = false;
    if (!file->is_stream) {
        lock(file);
        is_told = leave_locked(file, is_complete, reviser);
        // Before the write lock goes, or the next to leave would not know that it is the last.
        file_lock(file->fd, MEMBER, F_UNLCK);
    }
    close_fd(&file->fd);
    free(file->path);
    file->path = NULL;
    return is_complete || is_told;
}
