// process/image.h: the bytes of one ELF file. They are mapped, so reading them can fault if the
// file shrinks: do it under a guard (base/guard.h).
#pragma once
#include "base/alloc.h"
#include "record/record.h"

#include <gelf.h>
#include <stdbool.h>

struct image {
    Elf *elf;
    const uint8_t *bytes;
    size_t size;
    void *owned; // the bytes, unless they are a mapping of libelf's
    uint64_t entry;
    ARRAY(GElf_Phdr) segments;
};

// A descriptor for reading `path` if it is a regular file, which unlike a FIFO cannot block.
int image_open_file(const char *path);

// Each returns NULL if the source is no ELF file. None keeps a descriptor.
struct image *image_from_fd(int fd);
struct image *image_from_path(const char *path);
// Takes over `bytes`, which came from malloc().
struct image *image_from_bytes(void *bytes, size_t size);
// Rebuilds the read-only part of a file from this process's memory, given the mapping of its code.
// That keeps the unwind tables of a deleted file, though not its sections.
struct image *image_from_memory(uint64_t mapped_at, uint64_t file_offset);

// This process's.
struct image *image_of_vdso(void);

// Accepts NULL.
void image_destroy(struct image *image);

// Lets go of the pages that were read. They come back if they are needed. Accepts NULL.
void image_rest(const struct image *image);

// The link-time address of a file offset, or the offset itself if no segment holds it.
uint64_t image_address_of(const struct image *image, uint64_t file_offset);

// The bytes from a link-time address to the end of its segment, or NULL.
const uint8_t *image_bytes_at(const struct image *image, uint64_t address, size_t *size);

// The other way round; 0 if the address is not in the file.
uint64_t image_offset_of(const struct image *image, uint64_t address);

// Its size is 0 if the file has none.
struct build_id image_build_id(const struct image *image);

const GElf_Phdr *image_segment(const struct image *image, uint32_t type);

// NULL if the section is absent or has no bytes in this file.
Elf_Scn *image_section(const struct image *image, const char *name, GElf_Shdr *header);
// Its contents, decompressed.
Elf_Data *image_section_data(const struct image *image, const char *name);

// Copies from this process without the risk of a fault. Returns the bytes copied.
size_t memory_read(uint64_t address, void *out, size_t size);
