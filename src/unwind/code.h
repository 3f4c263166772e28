// unwind/code.h: the little that we read from machine code. One implementation per CPU family.
#pragma once
#include "process/image.h"

// Where a frame keeps what leads to its caller. The CFA is the caller's stack pointer.
struct frame_shape {
    uint64_t cfa_bytes;    // above the stack pointer
    uint64_t return_bytes; // below the CFA; 0 if the return address is in the link register
    uint64_t fp_bytes;     // below the CFA; 0 if the frame pointer is unchanged
};

// The frame at an instruction that no unwind table covers, if the code itself shows it.
bool code_frame_shape(const struct image *image, uint64_t address, struct frame_shape *out);

// Whether `address` is in the few instructions that a signal's handler returns to.
bool code_is_sigreturn(const struct image *image, uint64_t address);

// Whether the instruction that ends at `address` could be a call.
bool code_follows_call(const struct image *image, uint64_t address);

// Where that call goes, if it is a direct one; else 0.
uint64_t code_call_target(const struct image *image, uint64_t address);

// The room that a function has made for its variables below its frame pointer by `address`, or 0.
uint64_t code_local_bytes(const struct image *image, uint64_t function_start, uint64_t address);

// Whether the function may move its stack pointer by a computed amount before `address`.
bool code_grows_frame(const struct image *image, uint64_t function_start, uint64_t address);

// The address of the pointer that the stub around `address` in the section `plt` jumps through,
// or 0.
uint64_t code_plt_slot(const struct image *image, const GElf_Shdr *plt, uint64_t address);
