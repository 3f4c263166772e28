// base/cpu.h: picks the header for this CPU family.
#pragma once
#include <asm/perf_regs.h>
#include <linux/audit.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ucontext.h>

// One register, by its three numbers.
struct cpu_register {
    uint8_t perf;
    uint8_t dwarf;   // which is also libunwind's
    uint8_t context; // in words, from CPU_CONTEXT_REGISTERS in a ucontext_t
};

#if defined(__x86_64__)
#include "base/cpu_x86_64.h"
#elif defined(__aarch64__) && !defined(__AARCH64EB__)
#include "base/cpu_aarch64.h"
#else
#error "selfprof supports only x86-64 and little-endian aarch64"
#endif

static inline const uint64_t *cpu_context_registers(const ucontext_t *context)
{
    return (const uint64_t *)((const char *)context + CPU_CONTEXT_REGISTERS);
}
