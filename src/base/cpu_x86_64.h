// base/cpu_x86_64.h: registers and system calls on x86-64. Include base/cpu.h instead.
#pragma once

#define CPU_ELF_MACHINE EM_X86_64
#define CPU_AUDIT_ARCH AUDIT_ARCH_X86_64
// What libc's epoll_wait(), poll(), rename() and unlink() call.
#define CPU_SYS_EPOLL_WAIT SYS_epoll_wait
#define CPU_SYS_POLL SYS_poll
#define CPU_SYS_RENAME SYS_rename
#define CPU_SYS_UNLINK SYS_unlink

// A call pushes its return address, and a frame pointer is pushed right below it.
#define CPU_HAS_LINK_REGISTER 0

enum {
    // As DWARF numbers them.
    CPU_REG_FP = 6,
    CPU_REG_SP = 7,
    CPU_REG_PC = 16,
    CPU_REG_RETURN = CPU_REG_PC,
    CPU_REG_COUNT = 17,
    // As perf does.
    CPU_PERF_FP = PERF_REG_X86_BP,
    CPU_PERF_SP = PERF_REG_X86_SP,
    CPU_PERF_PC = PERF_REG_X86_IP,

    CPU_CONTEXT_REGISTERS = offsetof(ucontext_t, uc_mcontext.gregs),
    CPU_CONTEXT_SP = REG_RSP,
    // How far above the stack pointer the ucontext_t is, once a signal's handler has returned.
    CPU_SIGNAL_CONTEXT = 0,
};

// The registers of a sample, in the order in which the kernel writes them.
static const struct cpu_register CPU_REGISTERS[CPU_REG_COUNT] = {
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

static inline uint64_t cpu_plain_return_address(uint64_t address)
{
    return address;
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
