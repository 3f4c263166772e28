// output/run_file.h: a file that all processes of a run add to.
//
// Stacks add up, so each process appends its own under a lock, and the last one to leave merges
// them. The file is valid at every moment, and the cost is linear in what is written.
//
// The locks belong to the descriptor table, so this is for the helper thread only.
#pragma once
#include "base/error.h"
#include "output/format.h"
#include "output/reviser.h"

struct run_file {
    int fd;
    char *path;
    const struct format *format; // by the name that was given
    bool is_stream;              // a pipe or a device, which is written once at the end
    off_t merged_bytes;          // the size at which it last held each stack once
    off_t added_bytes;           // by this process since then
};

// What to do about a file that is there already.
enum run_file_claim {
    CLAIM_NEW,      // fail with -EEXIST
    CLAIM_REPLACE,  // set it aside until the run has ended well; -EEXIST if a run is writing it
    CLAIM_IF_OLDER, // the same if it is from before `since_ns`, and else join it
    CLAIM_JOIN,
};

int run_file_open(const char *path, enum run_file_claim claim, int64_t since_ns,
                  struct run_file *out, struct error *err);
// Joins through a descriptor from a process that could open the file. Takes over `fd`.
void run_file_adopt(const char *path, int fd, struct run_file *out);

// For a process that may be unable to open the file again: it is never replaced from now on, only
// rewritten in place. Its descriptor gets SIGNAL_WAKE as its F_GETSIG value, to be known by.
void run_file_pin(struct run_file *file);
bool run_file_is_named(const struct run_file *file, const char *path);
// Whether its path still leads to it, and this user could open it without any capability.
bool run_file_is_in_reach(const struct run_file *file);

// Adds all of it or, on failure, none.
int run_file_append(struct run_file *file, const struct addition *addition, struct error *err);

void run_file_merge(struct run_file *file, const struct reviser *reviser);
// Merges the file if repeats have doubled its size, so that it does not grow with run time.
void run_file_compact(struct run_file *file, const struct reviser *reviser);

// Leaves the run; the last to leave finishes the file. `is_complete` says that nothing of this
// process's is missing from it. Returns false if it is not, and no other process has said so yet.
// Without a `reviser` the file is not merged.
bool run_file_close(struct run_file *file, bool is_complete, const struct reviser *reviser);
