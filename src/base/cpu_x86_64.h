// base/cpu_x86_64.h: registers and system calls on x86-64. Include base/cpu.h instead.
#pragma once
#include <asm/perf_regs.h>
#include <linux/audit.h>
#include <stdint.h>
#include <sys/ucontext.h>

#define CPU_ELF_MACHINE EM_X86_64
#define CPU_AUDIT_ARCH AUDIT_ARCH_X86_64

// Registers are numbered as in DWARF, which is also libunwind's numbering.
enum {
    CPU_REG_FP = 6,
    CPU_REG_SP = 7,
    CPU_REG_PC = 16,
    CPU_REG_COUNT = 17,
    // The same three, as perf numbers them.
    CPU_PERF_FP = PERF_REG_X86_BP,
    CPU_PERF_SP = PERF_REG_X86_SP,
    CPU_PERF_PC = PERF_REG_X86_IP,
};

// The registers of a sample, in the order in which the kernel writes them.
static const struct cpu_register {
    uint8_t perf;
    uint8_t dwarf;
    uint8_t context;
} CPU_REGISTERS[CPU_REG_COUNT] = {
    {PERF_REG_X86_AX, 0, REG_RAX},   {PERF_REG_X86_BX, 3, REG_RBX},
    {PERF_REG_X86_CX, 2, REG_RCX},   {PERF_REG_X86_DX, 1, REG_RDX},
    {PERF_REG_X86_SI, 4, REG_RSI},   {PERF_REG_X86_DI, 5, REG_RDI},
    {PERF_REG_X86_BP, 6, REG_RBP},   {PERF_REG_X86_SP, 7, REG_RSP},
    {PERF_REG_X86_IP, 16, REG_RIP},  {PERF_REG_X86_R8, 8, REG_R8},
    {PERF_REG_X86_R9, 9, REG_R9},    {PERF_REG_X86_R10, 10, REG_R10},
    {PERF_REG_X86_R11, 11, REG_R11}, {PERF_REG_X86_R12, 12, REG_R12},
    {PERF_REG_X86_R13, 13, REG_R13}, {PERF_REG_X86_R14, 14, REG_R14},
    {PERF_REG_X86_R15, 15, REG_R15},
};

static inline uint64_t cpu_context_register(const ucontext_t *context, struct cpu_register which)
{
    return (uint64_t)context->uc_mcontext.gregs[which.context];
}

static inline uint64_t cpu_context_sp(const ucontext_t *context)
{
    return (uint64_t)context->uc_mcontext.gregs[REG_RSP];
}

static inline long cpu_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}
