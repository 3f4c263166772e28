// unwind/code.h: the little that we read from machine code. One implementation per CPU family.
#pragma once
#include "process/image.h"

// Whether the instruction that ends at `address` could be a call.
bool code_follows_call(const struct image *image, uint64_t address);

// Where that call goes, if it is a direct one; else 0.
uint64_t code_call_target(const struct image *image, uint64_t address);

// Whether `address` is at or just after a clone system call. glibc ends the unwind entry before it,
// since the child must not follow it; the parent still has its return address on top of the stack.
bool code_is_at_clone(const struct image *image, uint64_t address);

// The room that a function has made for its variables by `address`, or 0.
uint64_t code_local_bytes(const struct image *image, uint64_t function_start, uint64_t address);

// Whether the function may move its stack pointer by a computed amount before `address`.
bool code_grows_frame(const struct image *image, uint64_t function_start, uint64_t address);

// The address of the pointer that the PLT stub at `address` jumps through, or 0.
uint64_t code_plt_slot(const struct image *image, uint64_t address);
