#include "process/module.h"

#include "base/clock.h"

#include <inttypes.h>
#include <sys/stat.h>

static struct module *find_or_add(struct modules *modules, uint64_t identity, enum module_kind kind,
                                  const char *path)
{
    static const char deleted[] = " (deleted)";
    struct module *module = (struct module *)table_get(&modules->by_identity, identity);
    if (module)
        return module;

    module = NEW(struct module);
    module->kind = kind;
    module->path = must_format("%s", path);
    char *mark = strstr(module->path, deleted);
    if (mark && !mark[strlen(deleted)])
        *mark = '\0';
    ARRAY_PUSH(modules->all, module);
    table_put(&modules->by_identity, identity, (uintptr_t)module);
    return module;
}

struct module *modules_of_kind(struct modules *modules, enum module_kind kind)
{
    static const char *const names[MODULE_KINDS] = {
        [MODULE_JIT] = "[jit]", [MODULE_KERNEL] = "[kernel]", [MODULE_UNKNOWN] = "[unknown]"};
    return find_or_add(modules, kind, kind, names[kind]);
}

// Only the inode is compared: overlayfs and btrfs report another device for a mapping than for
// its file.
static int open_mapped_file(const struct record_mmap *mapping, struct stat *status)
{
    AUTO_FREE char *by_range = must_format("/proc/self/map_files/%" PRIx64 "-%" PRIx64,
                                           mapping->start, mapping->start + mapping->length);
    const char *const paths[] = {mapping->path, by_range, "/proc/thread-self/exe"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        AUTO_CLOSE int fd = image_open_file(paths[i]);
        if (fd >= 0 && fstat(fd, status) == 0 && status->st_ino == mapping->inode)
            return take_fd(&fd);
    }
    return -1;
}

bool mapping_is_anonymous(const struct record_mmap *mapping)
{
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage",
                                           "[heap",  "[stack",    "[anon"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (strncmp(mapping->path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    return !mapping->path[0];
}

// Some compilers map their code twice through a memfd.
static bool is_memfd(const struct record_mmap *mapping)
{
    return strncmp(mapping->path, "/memfd:", strlen("/memfd:")) == 0;
}

static struct module *open_recorded(struct modules *modules, const struct record_mmap *mapping)
{
    bool is_jit = mapping_is_anonymous(mapping) || is_memfd(mapping);
    bool is_mark = mapping->start < MARKS_END && mapping->path[0] == '[';
    uint64_t facts[] = {
        is_jit ? (uint64_t)mapping->pid : hash_bytes(mapping->path, strlen(mapping->path)),
        is_jit ? 0 : mapping->inode,
        hash_bytes(mapping->build_id.bytes, mapping->build_id.size),
    };
    size_t known = modules->all.count;
    struct module *module = find_or_add(modules, hash_bytes(facts, sizeof(facts)),
                                        is_jit    ? MODULE_JIT
                                        : is_mark ? MODULE_MARK
                                                  : MODULE_FILE,
                                        mapping->path);
    module->pid = mapping->pid;
    if (modules->all.count > known && module->kind == MODULE_FILE)
        module->image = modules->find_recorded(modules->context, mapping);
    return module;
}

struct module *modules_open(struct modules *modules, const struct record_mmap *mapping)
{
    if (modules->find_recorded)
        return open_recorded(modules, mapping);
    if (mapping_is_anonymous(mapping))
        return modules_of_kind(modules, MODULE_JIT);

    bool is_vdso = strcmp(mapping->path, "[vdso]") == 0;
    // A file that is rewritten in place keeps its inode, so its size and time count too.
    struct stat status = {0};
    AUTO_CLOSE int fd = is_vdso ? -1 : open_mapped_file(mapping, &status);
    uint64_t facts[] = {
        hash_bytes(mapping->path, strlen(mapping->path)),
        mapping->inode,
        fd < 0 ? mapping->start : (uint64_t)status.st_size,
        fd < 0 ? 0 : (uint64_t)timespec_ns(status.st_ctim),
    };
    struct module *module =
        find_or_add(modules, hash_bytes(facts, sizeof(facts)), MODULE_FILE, mapping->path);
    if (!module->image)
        module->image = is_vdso   ? image_of_vdso()
                        : fd >= 0 ? image_from_fd(fd)
                                  : image_from_memory(mapping->start, mapping->file_offset);
    return !module->image && is_memfd(mapping) ? modules_of_kind(modules, MODULE_JIT) : module;
}

void modules_clear(struct modules *modules)
{
    ARRAY_EACH (module, modules->all) {
        image_destroy((*module)->image);
        table_clear(&(*module)->sites);
        free((*module)->path);
        free(*module);
    }
    ARRAY_FREE(modules->all);
    ARRAY_FREE(modules->sites);
    table_clear(&modules->by_identity);
}

const char *module_name(const struct module *module)
{
    const char *slash = strrchr(module->path, '/');
    return slash ? slash + 1 : module->path;
}

site_id modules_site_at(struct modules *modules, struct module *module, uint64_t address)
{
    site_id id = (site_id)table_get(&module->sites, address);
    if (id)
        return id;
    ARRAY_PUSH(modules->sites, (struct site){.module = module, .address = address});
    table_put(&module->sites, address, modules->sites.count);
    return (site_id)modules->sites.count;
}
