// A program whose allocator works only on its own thread, and never twice at once.
#include "work.h"

#include <link.h>

static _Alignas(16) char heap[64 << 20];
static size_t used;
static bool is_inside;

static int visit(UNUSED struct dl_phdr_info *info, UNUSED size_t size, UNUSED void *context)
{
    return 0;
}

void *malloc(size_t size)
{
    if (is_inside || gettid() != getpid())
        abort();
    is_inside = true;
    dl_iterate_phdr(visit, NULL);
    size_t *block = (size_t *)(heap + used);
    used += (size + 31) & ~(size_t)15;
    *block = size;
    is_inside = false;
    return block + 2;
}

void *calloc(size_t count, size_t size)
{
    return malloc(count * size); // NOLINT(clang-analyzer-optin.portability.UnixAPI)
}

void *realloc(void *old, size_t size)
{
    size_t old_size = old ? ((size_t *)old)[-2] : 0;
    return memcpy(malloc(size), old ? old : heap, old_size < size ? old_size : size);
}

void free(UNUSED void *memory)
{
    if (gettid() != getpid())
        abort();
}

int main(void)
{
    pid_t child = fork();
    hot(HOT_MS / 2.0);
    if (child)
        printf("%x\n", status_of(child));
    return 0;
}
