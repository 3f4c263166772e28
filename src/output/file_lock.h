// output/file_lock.h: the locks by which the processes of a run share a file.
#pragma once
#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>

// Each lock is on one byte.
enum lock_byte {
    WRITING, // exclusive
    MEMBER,  // shared, by each process of the run
    PINNED,  // shared; it goes with the descriptor, so it lasts through exec
};

// Waits for it. `type` is F_RDLCK, F_WRLCK or F_UNLCK.
int file_lock(int fd, enum lock_byte byte, short type);
bool file_others_hold(int fd, enum lock_byte byte);
// Returns a descriptor with the write lock, or -1. Whoever held the lock may have replaced the file
// meanwhile, and then it is the new one's.
int file_open_locked(const char *path, int flags, mode_t mode);

// All zero on failure.
struct stat file_status(int fd);
// Whether the path still leads to the open file.
bool file_is_at(int fd, const char *path);
