// unwind/cfi.h: one step by libunwind, from a frame to its caller, over a copy of the stack.
#pragma once
#include "base/cpu.h"
#include "process/module.h"

struct registers {
    uint64_t value[CPU_REG_COUNT];
    uint64_t known; // a bit for each
};

#define REGISTER_BIT(number) (UINT64_C(1) << (number))

// Reads one word of the stack. False if it is not to be had.
typedef bool stack_reader(void *context, uint64_t address, uint64_t *out);

enum cfi_result {
    CFI_STEPPED,
    CFI_OUTERMOST,      // the table says that there is no caller
    CFI_NO_ENTRY,       // no table covers the address
    CFI_NEEDS_REGISTER, // one that is not known
    CFI_FAILED,
};

struct cfi_step {
    // In.
    struct module *module;
    stack_reader *read_stack;
    void *context;
    // In and out. The program counter goes in as a site's address, and comes out as it ran.
    struct registers registers;
    // Out.
    uint64_t function_start; // 0 without an entry
    uint64_t function_end;
};

// Survives a damaged table.
enum cfi_result cfi_step(struct cfi_step *step);
