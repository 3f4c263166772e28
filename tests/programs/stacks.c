// Stacks that are hard to unwind, with known callers.
#include "assembly.h"
#include "work.h"

#include <alloca.h>
#include <sys/mman.h>
#include <ucontext.h>

static NOINLINE void descend(long depth, double ms)
{
    volatile char frame[192];
    frame[0] = 0;
    depth ? descend(depth - 1, ms) : hot(ms);
    frame[1] = frame[0];
}

static NOINLINE void long_caller(void)
{
    descend(1500, 21);
    KEEP_FRAME();
}

static NOINLINE void short_caller(void)
{
    descend(1500, 7);
    KEEP_FRAME();
}

SCENARIO(two_callers)
{
    for (int i = 0; i < 140; i++) {
        // The two take exactly seven ticks, and would fall into step with them.
        burn((double)(random() % 4000) / 1e3);
        long_caller();
        short_caller();
    }
}

SCENARIO(depth)
{
    descend(number_argument(2), 400);
    KEEP_FRAME();
}

static NOINLINE void untouched(size_t bytes)
{
    void *local = alloca(bytes);
    __asm__ volatile("" ::"r"(local));
    hot(2000);
    KEEP_FRAME();
}

static void *untouched_thread(void *unused)
{
    untouched((size_t)number_argument(2));
    return unused;
}

SCENARIO(untouched)
{
    pthread_join(start_thread(untouched_thread, NULL), NULL);
}

static NOINLINE void handler(UNUSED int number)
{
    hot(200);
    KEEP_FRAME();
}

SCENARIO(signal_frame)
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    KEEP_FRAME();
}

static NOINLINE int tiny(int value)
{
    volatile int kept = value;
    return abs(kept) + getpagesize() + (int)time(NULL);
}

// Nearly all of this is prologues, epilogues, PLT stubs and the vDSO.
SCENARIO(edges)
{
    struct timespec now;
    for (double end = cpu_ms() + 800; cpu_ms() < end;) {
        for (int i = 0; i < 5000; i++) {
            for (int j = 0; j < 8; j++)
                tiny(j);
            clock_gettime(CLOCK_MONOTONIC, &now);
        }
    }
}

static NOINLINE void realigned(size_t bytes)
{
    _Alignas(256) volatile char block[256];
    volatile char *more = alloca(bytes);
    block[0] = more[0] = 1;
    hot(200);
    more[0] = block[0];
}

SCENARIO(realigned)
{
    realigned(strlen(arguments[1]));
    KEEP_FRAME();
}

SCENARIO(via_register)
{
    via_register(hot, 200);
    KEEP_FRAME();
}

static NOINLINE void coroutine(void)
{
    hot(5);
    KEEP_FRAME();
}

static char *map(size_t bytes, int protection)
{
    char *memory = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

SCENARIO(coroutines)
{
    const size_t size = 16384;
    for (int i = 0; i < 40; i++) {
        ucontext_t caller;
        ucontext_t callee;
        getcontext(&callee);
        callee.uc_stack = (stack_t){.ss_sp = map(size, PROT_READ | PROT_WRITE), .ss_size = size};
        callee.uc_link = &caller;
        makecontext(&callee, coroutine, 0);
        swapcontext(&caller, &callee);
        munmap(callee.uc_stack.ss_sp, size);
    }
}

SCENARIO(lawless)
{
    size_t page = (size_t)getpagesize();
    char *pages = map(2 * page, PROT_READ | PROT_WRITE);
    munmap(pages + page, page);
    for (double end = cpu_ms() + 200; cpu_ms() < end;)
        lawless(pages + page - 8, 1000000);
}

static void list_jit_code(const void *code, size_t size)
{
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *listing = fopen(path, "w");
    CHECK(listing);
    fprintf(listing, "nonsense\n%lx %zx stale\n0x%lx 0x%zx %s\r\n12", (uintptr_t)code, size,
            (uintptr_t)code, size, arguments[3]);
    fclose(listing);
    if (arguments[4])
        CHECK(chown(path, (uid_t)number_argument(4), (gid_t)-1) == 0);
    puts(path);
}

// early|late|never NAME [OWNER]: when generated code is listed, and how.
SCENARIO(jit)
{
    char *memory = memcpy(map(4096, PROT_READ | PROT_WRITE), JIT_CODE, sizeof(JIT_CODE));
    __builtin___clear_cache(memory, memory + sizeof(JIT_CODE));
    CHECK(mprotect(memory, 4096, PROT_READ | PROT_EXEC) == 0);
    if (strcmp(arguments[2], "early") == 0)
        list_jit_code(memory, sizeof(JIT_CODE));
    ((void (*)(void (*)(double), double))memory)(hot, 400);
    if (strcmp(arguments[2], "late") == 0)
        list_jit_code(memory, sizeof(JIT_CODE));
    KEEP_FRAME();
}

static NOINLINE void touch_pages(void)
{
    const size_t size = 16 << 20;
    char *memory = map(size, PROT_READ | PROT_WRITE);
    for (size_t i = 0; i < size; i += 4096)
        memory[i] = 1;
    munmap(memory, size);
    KEEP_FRAME();
}

// 400 ms in the kernel after a sleep, then long enough in user code to leave the timer again.
SCENARIO(phases)
{
    usleep(300000);
    for (double end = cpu_ms() + 400; cpu_ms() < end;)
        touch_pages();
    hot((double)number_argument(2));
}

SCENARIO_MAIN
