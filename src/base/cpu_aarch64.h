// base/cpu_aarch64.h: registers and system calls on 64-bit Arm. Include base/cpu.h instead.
#pragma once

#define CPU_ELF_MACHINE EM_AARCH64
#define CPU_AUDIT_ARCH AUDIT_ARCH_AARCH64
// What libc's epoll_wait(), poll(), rename() and unlink() call.
#define CPU_SYS_EPOLL_WAIT SYS_epoll_pwait
#define CPU_SYS_POLL SYS_ppoll
#define CPU_SYS_RENAME SYS_renameat
#define CPU_SYS_UNLINK SYS_unlinkat

// A call leaves its return address in a register. A function that calls another saves it beside
// the frame pointer, and that pair may be anywhere in its frame.
#define CPU_HAS_LINK_REGISTER 1

enum {
    // As DWARF numbers them.
    CPU_REG_FP = 29,
    CPU_REG_RETURN = 30,
    CPU_REG_SP = 31,
    CPU_REG_PC = 32,
    CPU_REG_COUNT = 33,
    // As perf does.
    CPU_PERF_FP = PERF_REG_ARM64_X29,
    CPU_PERF_SP = PERF_REG_ARM64_SP,
    CPU_PERF_PC = PERF_REG_ARM64_PC,

    CPU_CONTEXT_REGISTERS = offsetof(ucontext_t, uc_mcontext.regs),
    CPU_CONTEXT_SP = 31,
    // How far above the stack pointer the ucontext_t is, once a signal's handler has returned.
    CPU_SIGNAL_CONTEXT = sizeof(siginfo_t),
};

// The registers of a sample, in the order in which the kernel writes them.
static const struct cpu_register CPU_REGISTERS[CPU_REG_COUNT] = {
    {0, 0, 0},    {1, 1, 1},    {2, 2, 2},    {3, 3, 3},    {4, 4, 4},    {5, 5, 5},
    {6, 6, 6},    {7, 7, 7},    {8, 8, 8},    {9, 9, 9},    {10, 10, 10}, {11, 11, 11},
    {12, 12, 12}, {13, 13, 13}, {14, 14, 14}, {15, 15, 15}, {16, 16, 16}, {17, 17, 17},
    {18, 18, 18}, {19, 19, 19}, {20, 20, 20}, {21, 21, 21}, {22, 22, 22}, {23, 23, 23},
    {24, 24, 24}, {25, 25, 25}, {26, 26, 26}, {27, 27, 27}, {28, 28, 28}, {29, 29, 29},
    {30, 30, 30}, {31, 31, 31}, {32, 32, 32},
};

// Pointer authentication signs a return address in its spare high bits. XPACLRI knows which those
// are on this machine, and does nothing on a CPU without the feature. The mask is for recordings.
static inline uint64_t cpu_plain_return_address(uint64_t address)
{
    register uint64_t x30 __asm__("x30") = address;
    __asm__("hint #7" : "+r"(x30));
    return x30 & ((UINT64_C(1) << 48) - 1);
}

static inline long cpu_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}
