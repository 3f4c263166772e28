#include "engine/namespace.h"

#include "base/alloc.h"
#include "base/guard.h"

#include <link.h>

static struct tls_block {
    size_t module;
    const void *image;
    size_t image_bytes;
    size_t bytes;
    char *memory; // allocated at first use
} blocks[16];

static uintptr_t libraries[32]; // their load biases
static size_t library_count;

static int note_library(struct dl_phdr_info *info, UNUSED size_t size, void *context)
{
    struct tls_block **next = context;
    if (library_count < COUNT_OF(libraries))
        libraries[library_count++] = info->dlpi_addr;
    for (int i = 0; i < info->dlpi_phnum && *next < blocks + COUNT_OF(blocks); i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_TLS)
            *(*next)++ = (struct tls_block){
                .module = info->dlpi_tls_modid,
                .image = (const void *)(info->dlpi_addr + segment->p_vaddr),
                .image_bytes = segment->p_filesz,
                .bytes = segment->p_memsz,
            };
    }
    return 0;
}

bool namespace_has(uint64_t address)
{
    struct dl_find_object found;
    for (size_t i = 0; _dl_find_object((void *)address, &found) == 0 && i < library_count; i++) {
        if (libraries[i] == found.dlfo_link_map->l_addr)
            return true;
    }
    return false;
}

void namespace_survey(void)
{
    struct tls_block *next = blocks;
    dl_iterate_phdr(note_library, &next);
}

struct tls_index {
    unsigned long module;
    unsigned long offset;
};

// The loader's version allocates with the host's malloc, which must never run on the helper thread.
// Only one thread uses these libraries, so one block for each will do.
EXPORT void *tls_get_addr(const struct tls_index *index) __asm__("__tls_get_addr");

void *tls_get_addr(const struct tls_index *index)
{
    for (struct tls_block *block = blocks; block < blocks + COUNT_OF(blocks); block++) {
        if (block->module != index->module)
            continue;
        if (!block->memory)
            block->memory = memcpy(must_alloc(block->bytes, 1), block->image, block->image_bytes);
        return block->memory + index->offset;
    }
    guard_abandon();
}

// libdw and libunwind make assertions about the files that they read.
EXPORT void fail_assertion(void) __asm__("__assert_fail");

void fail_assertion(void)
{
    guard_abandon();
}

// libunwind blocks all signals around its locks. That would leave a fault fatal, and glibc would
// unblock SIGNAL_WAKE as it restores the mask. The helper's mask is right as it is.
EXPORT int keep_signal_mask(void) __asm__("sigprocmask");
EXPORT int keep_thread_mask(void) __asm__("pthread_sigmask") __attribute__((alias("sigprocmask")));

int keep_signal_mask(void)
{
    return 0;
}
