// programs/assembly.h: the frames that no compiler would make, for each CPU family.
#pragma once
#include <stdint.h>

// Its frame is found through a register that only its callees' tables can restore.
void via_register(void (*function)(double), double ms);
// No unwind table, and whatever it is given as its frame pointer.
void lawless(void *frame_pointer, long turns);

#define ASSEMBLY(name, code)                                                                \
    __asm__(".text\n.balign 4\n.type " #name ",%function\n" #name ":\n" code ".size " #name \
            ",.-" #name "\n")

#if defined(__x86_64__)

ASSEMBLY(via_register, ".cfi_startproc\npush %rbx\n.cfi_def_cfa_offset 16\n.cfi_offset %rbx,-16\n"
                       "mov %rsp,%rbx\n.cfi_def_cfa_register %rbx\nand $-64,%rsp\ncall *%rdi\n"
                       "mov %rbx,%rsp\n.cfi_def_cfa_register %rsp\npop %rbx\n"
                       ".cfi_def_cfa_offset 8\nret\n.cfi_endproc\n");
ASSEMBLY(lawless, "push %rbp\nmov %rdi,%rbp\n1: dec %rsi\njnz 1b\npop %rbp\nret\n");

// Calls its first argument: push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret
static const uint8_t JIT_CODE[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};

#else

ASSEMBLY(via_register, ".cfi_startproc\nstp x19,x30,[sp,-16]!\n.cfi_def_cfa_offset 16\n"
                       ".cfi_offset x19,-16\n.cfi_offset x30,-8\nmov x19,sp\n"
                       ".cfi_def_cfa_register x19\nand sp,x19,-64\nblr x0\nmov sp,x19\n"
                       ".cfi_def_cfa_register sp\nldp x19,x30,[sp],16\n.cfi_restore x19\n"
                       ".cfi_restore x30\n.cfi_def_cfa_offset 0\nret\n.cfi_endproc\n");
ASSEMBLY(lawless,
         "mov x9,x29\nmov x29,x0\n1: subs x1,x1,1\nb.ne 1b\nmov x29,x9\nmov x9,x30\nret x9\n");

// Calls its first argument, from a frame that goes on above the saved pair:
// stp x29, x30, [sp, -48]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 48; ret
static const uint32_t JIT_CODE[] = {0xa9bd7bfd, 0x910003fd, 0xd63f0000, 0xa8c37bfd, 0xd65f03c0};

#endif
