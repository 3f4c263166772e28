// Stacks that are hard to unwind, with known callers.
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
    for (int i = 0; i < 70; i++) {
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
    hot(1000);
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

// Its frame is found through rbx, which only its callees' tables can restore.
void via_rbx(void (*function)(double), double ms);
__asm__(".text\n.type via_rbx,@function\nvia_rbx: .cfi_startproc\n"
        "push %rbx\n.cfi_def_cfa_offset 16\n.cfi_offset %rbx,-16\n"
        "mov %rsp,%rbx\n.cfi_def_cfa_register %rbx\nand $-64,%rsp\ncall *%rdi\n"
        "mov %rbx,%rsp\n.cfi_def_cfa_register %rsp\npop %rbx\n.cfi_def_cfa_offset 8\nret\n"
        ".cfi_endproc\n.size via_rbx,.-via_rbx\n");

SCENARIO(via_rbx)
{
    via_rbx(hot, 200);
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

// No unwind table, and whatever it is given as its frame pointer.
void lawless(void *frame_pointer, long turns);
__asm__(".text\n.type lawless,@function\nlawless: push %rbp\nmov %rdi,%rbp\n"
        "1: dec %rsi\njnz 1b\npop %rbp\nret\n.size lawless,.-lawless\n");

SCENARIO(lawless)
{
    char *pages = map(8192, PROT_READ | PROT_WRITE);
    munmap(pages + 4096, 4096);
    for (double end = cpu_ms() + 200; cpu_ms() < end;)
        lawless(pages + 4088, 1000000);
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
    // push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    char *memory = memcpy(map(4096, PROT_READ | PROT_WRITE), code, sizeof(code));
    CHECK(mprotect(memory, 4096, PROT_READ | PROT_EXEC) == 0);
    if (strcmp(arguments[2], "early") == 0)
        list_jit_code(memory, sizeof(code));
    ((void (*)(void (*)(double), double))memory)(hot, 400);
    if (strcmp(arguments[2], "late") == 0)
        list_jit_code(memory, sizeof(code));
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
