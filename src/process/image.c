#include "process/image.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

static struct image *adopt(Elf *elf, void *owned)
{
    struct image *image = NEW(struct image);
    image->owned = owned;
    image->elf = elf;

    GElf_Ehdr header;
    if (!elf || !gelf_getehdr(elf, &header) ||
        !(image->bytes = (const uint8_t *)elf_rawfile(elf, &image->size))) {
        image_destroy(image);
        return NULL;
    }
    image->entry = header.e_entry;
    GElf_Phdr segment;
    for (int i = 0; i < header.e_phnum && gelf_getphdr(elf, i, &segment); i++)
        ARRAY_PUSH(image->segments, segment);
    return image;
}

int image_open_file(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return -1;
    return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

struct image *image_from_fd(int fd)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    // This also keeps libelf from reading a whole file that it could not map.
    if (elf)
        elf_cntl(elf, ELF_C_FDDONE);
    struct image *image = adopt(elf, NULL);
    // After mlockall(MCL_FUTURE), the mapping would count against the host's limit.
    if (image)
        munlock(image->bytes, image->size);
    return image;
}

struct image *image_from_path(const char *path)
{
    AUTO_CLOSE int fd = image_open_file(path);
    return fd < 0 ? NULL : image_from_fd(fd);
}

struct image *image_from_bytes(void *bytes, size_t size)
{
    elf_version(EV_CURRENT);
    return adopt(elf_memory(bytes, size), bytes);
}

size_t memory_read(uint64_t address, void *out, size_t size)
{
    struct iovec to = {out, size};
    struct iovec from = {(void *)address, size};
    // By thread id, since the process id stops working when the main thread has ended.
    ssize_t copied = process_vm_readv(gettid(), &to, 1, &from, 1, 0);
    return copied < 0 ? 0 : (size_t)copied;
}

struct loaded_headers {
    ElfW(Ehdr) file;
    ElfW(Phdr) segments[32];
};

// The header is where the file's offset 0 would be, or up to a few pages lower when the linker
// has left gaps between the segments.
static uint64_t find_headers(uint64_t address, struct loaded_headers *out)
{
    for (int gap = 0; gap < 4; gap++, address -= (uint64_t)getpagesize()) {
        if (memory_read(address, out, sizeof(*out)) == sizeof(*out) &&
            memcmp(out->file.e_ident, ELFMAG, SELFMAG) == 0)
            return out->file.e_phoff == sizeof(out->file) &&
                           out->file.e_phnum <= COUNT_OF(out->segments)
                       ? address
                       : 0;
    }
    return 0;
}

struct image *image_from_memory(uint64_t mapped_at, uint64_t file_offset)
{
    const size_t limit = 512 * MIB;
    struct loaded_headers headers;
    uint64_t base = find_headers(mapped_at - file_offset, &headers);
    size_t size = 0;
    uint64_t bias = 0;
    for (int i = 0; base && i < headers.file.e_phnum; i++) {
        const ElfW(Phdr) *segment = &headers.segments[i];
        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_offset > limit || segment->p_filesz > limit)
            return NULL;
        size = MAX(size, segment->p_offset + segment->p_filesz);
        if (segment->p_offset == 0)
            bias = base - segment->p_vaddr;
    }
    if (size < sizeof(headers))
        return NULL;

    uint8_t *bytes = must_alloc(size, 1);
    for (int i = 0; i < headers.file.e_phnum; i++) {
        const ElfW(Phdr) *segment = &headers.segments[i];
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
            memory_read(bias + segment->p_vaddr, bytes + segment->p_offset, segment->p_filesz);
    }
    headers.file.e_shoff = headers.file.e_shnum = headers.file.e_shstrndx = 0;
    memcpy(bytes, &headers.file, sizeof(headers.file));
    return image_from_bytes(bytes, size);
}

struct image *image_of_vdso(void)
{
    // The section headers are the last thing in it.
    ElfW(Ehdr) header = {0};
    uint64_t start = getauxval(AT_SYSINFO_EHDR);
    memory_read(start, &header, sizeof(header));
    size_t size = header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
    void *bytes = must_alloc(size, 1);
    return image_from_bytes(bytes, memory_read(start, bytes, size));
}

void image_destroy(struct image *image)
{
    if (!image)
        return;
    elf_end(image->elf);
    ARRAY_FREE(image->segments);
    free(image->owned);
    free(image);
}

void image_rest(const struct image *image)
{
    if (image && !image->owned)
        madvise((void *)image->bytes, image->size, MADV_DONTNEED);
}

uint64_t image_address_of(const struct image *image, uint64_t file_offset)
{
    ARRAY_EACH (segment, image->segments) {
        if (segment->p_type == PT_LOAD && file_offset - segment->p_offset < segment->p_filesz)
            return file_offset - segment->p_offset + segment->p_vaddr;
    }
    return file_offset;
}

const uint8_t *image_bytes_at(const struct image *image, uint64_t address, size_t *size)
{
    ARRAY_EACH (segment, image->segments) {
        uint64_t into = address - segment->p_vaddr;
        uint64_t offset = segment->p_offset + into;
        if (segment->p_type == PT_LOAD && into < segment->p_filesz && offset < image->size) {
            *size = MIN(segment->p_filesz - into, image->size - offset);
            return image->bytes + offset;
        }
    }
    *size = 0;
    return NULL;
}

uint64_t image_offset_of(const struct image *image, uint64_t address)
{
    size_t size;
    const uint8_t *bytes = image_bytes_at(image, address, &size);
    return bytes ? (uint64_t)(bytes - image->bytes) : 0;
}

struct build_id image_build_id(const struct image *image)
{
    struct build_id id = {0};
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(image->elf, &bytes);
    if (size > 0)
        memcpy(id.bytes, bytes, id.size = (uint8_t)MIN((size_t)size, sizeof(id.bytes)));
    return id;
}

const GElf_Phdr *image_segment(const struct image *image, uint32_t type)
{
    ARRAY_EACH (segment, image->segments) {
        if (segment->p_type == type)
            return segment;
    }
    return NULL;
}

Elf_Scn *image_section(const struct image *image, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(image->elf, &names) < 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        const char *found =
            gelf_getshdr(section, header) ? elf_strptr(image->elf, names, header->sh_name) : NULL;
        if (found && header->sh_type != SHT_NOBITS && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

Elf_Data *image_section_data(const struct image *image, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = image_section(image, name, &header);
    if (!section || ((header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0))
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? data : NULL;
}
