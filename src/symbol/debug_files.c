#include "symbol/debug_files.h"

#include "config/config.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_ID_BYTES 64
#define MAX_MINI_BYTES (256 * MIB)

static bool has_id(const struct image *image, const void *id, size_t id_bytes)
{
    const void *found;
    return dwelf_elf_gnu_build_id(image->elf, &found) == (ssize_t)id_bytes &&
           memcmp(found, id, id_bytes) == 0;
}

char *debug_files_hex(const void *id, size_t id_bytes)
{
    char *hex = must_alloc(2 * id_bytes + 1, 1);
    for (size_t i = 0; i < id_bytes; i++)
        snprintf(hex + 2 * i, 3, "%02x", ((const uint8_t *)id)[i]);
    return hex;
}

struct image *debug_files_by_id(const void *id, size_t id_bytes, const char *path,
                                const char *cache)
{
    if (id_bytes < 2 || id_bytes > MAX_ID_BYTES)
        return NULL;
    AUTO_FREE char *hex = debug_files_hex(id, id_bytes);
    AUTO_FREE char *installed = must_format(DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex, hex + 2);
    AUTO_FREE char *cached = cache ? must_format("%s/%s/debuginfo", cache, hex) : NULL;
    const char *const paths[] = {path, installed, cached};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct image *image = paths[i] ? image_from_path(paths[i]) : NULL;
        if (image && has_id(image, id, id_bytes))
            return image;
        image_destroy(image);
    }
    return NULL;
}

// With a build id to compare, the checksum of a large file need not be computed.
static struct image *find_by_link(const struct module *module, const void *id, size_t id_bytes)
{
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_ROOT, ""}};
    GElf_Word checksum;
    const char *name = dwelf_elf_gnu_debuglink(module->image->elf, &checksum);
    int folder_length = (int)(module_name(module) - module->path);
    for (size_t i = 0; name && i < COUNT_OF(places); i++) {
        AUTO_FREE char *path = must_format("%s%.*s%s%s", places[i][0], folder_length, module->path,
                                           places[i][1], name);
        struct image *image = strcmp(path, module->path) != 0 ? image_from_path(path) : NULL;
        if (image && (id_bytes ? has_id(image, id, id_bytes)
                               : crc32_z(0, image->bytes, image->size) == checksum))
            return image;
        image_destroy(image);
    }
    return NULL;
}

static struct image *unpack_mini(const struct image *image)
{
    Elf_Data *packed = image_section_data(image, ".gnu_debugdata");
    for (size_t room = packed ? 8 * packed->d_size : 0; room && room <= MAX_MINI_BYTES; room *= 2) {
        uint8_t *bytes = must_alloc(room, 1);
        uint64_t memory_limit = MAX_MINI_BYTES;
        size_t read = 0;
        size_t size = 0;
        lzma_ret rc = lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed->d_buf, &read,
                                                packed->d_size, bytes, &size, room);
        if (rc == LZMA_OK)
            return image_from_bytes(bytes, size);
        free(bytes);
        if (rc != LZMA_BUF_ERROR)
            break;
    }
    return NULL;
}

struct debug_files *debug_files_find(const struct module *module, const char *cache)
{
    struct debug_files *files = NEW(struct debug_files);
    const void *id = NULL;
    ssize_t found = dwelf_elf_gnu_build_id(module->image->elf, &id);
    size_t id_bytes = found > 0 ? (size_t)found : 0;
    files->separate = debug_files_by_id(id, id_bytes, NULL, cache);
    if (!files->separate)
        files->separate = find_by_link(module, id, id_bytes);
    if (!files->separate)
        files->mini = unpack_mini(module->image);
    return files;
}

void debug_files_destroy(struct debug_files *files)
{
    image_destroy(files->separate);
    image_destroy(files->mini);
    free(files);
}

char *debug_files_cache(char *const *environment)
{
    static const char *const places[][2] = {
        {"DEBUGINFOD_CACHE_PATH", ""},
        {"XDG_CACHE_HOME", "/debuginfod_client"},
        {"HOME", "/.cache/debuginfod_client"},
    };
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *folder = environment_get(environment, places[i][0], strlen(places[i][0]));
        if (folder && folder[0])
            return must_format("%s%s", folder, places[i][1]);
    }
    return NULL;
}
