#include "process/maps.h"

#include "base/lines.h"

static uint64_t end_of(const struct record_mmap *at)
{
    return at->start + at->length;
}

// The first mapping that ends after `address`.
static size_t first_after(const struct maps *maps, uint64_t address)
{
    size_t index = ARRAY_RANK(maps->sorted, address);
    return index - (index && end_of(&maps->sorted.items[index - 1].at) > address);
}

static void insert(struct maps *maps, size_t index, struct mapping mapping)
{
    mapping.at.path = must_format("%s", mapping.at.path);
    mapping.serial = ++maps->serial;
    ARRAY_RESERVE(maps->sorted, maps->sorted.count + 1);
    struct mapping *at = &maps->sorted.items[index];
    memmove(at + 1, at, (maps->sorted.count++ - index) * sizeof(*at));
    *at = mapping;
}

static void erase(struct maps *maps, size_t index)
{
    struct mapping *at = &maps->sorted.items[index];
    free((void *)at->at.path);
    memmove(at, at + 1, (--maps->sorted.count - index) * sizeof(*at));
}

void maps_remove(struct maps *maps, size_t index)
{
    maps->generation += maps->sorted.items[index].module != NULL;
    erase(maps, index);
}

// Makes `address` a boundary between mappings.
static void split_at(struct maps *maps, uint64_t address)
{
    size_t index = first_after(maps, address);
    if (index == maps->sorted.count || maps->sorted.items[index].at.start >= address)
        return;
    struct mapping upper = maps->sorted.items[index];
    uint64_t lower_length = address - upper.at.start;
    upper.at.start = address;
    upper.at.length -= lower_length;
    upper.at.file_offset += lower_length;
    insert(maps, index + 1, upper);
    maps->sorted.items[index].at.length = lower_length;
}

static bool is_same_code(const struct record_mmap *a, const struct record_mmap *b)
{
    if (mapping_is_anonymous(a) || mapping_is_anonymous(b))
        return mapping_is_anonymous(a) && mapping_is_anonymous(b);
    return a->inode && a->inode == b->inode &&
           a->start - a->file_offset == b->start - b->file_offset;
}

void maps_add(struct maps *maps, const struct record_mmap *at)
{
    if (end_of(at) <= at->start)
        return;
    split_at(maps, at->start);
    split_at(maps, end_of(at));

    // Compilers report the same memory again with every mprotect(). What is known of it stays.
    struct mapping added = {.at = *at};
    size_t index = first_after(maps, at->start);
    while (index < maps->sorted.count && maps->sorted.items[index].at.start < end_of(at)) {
        const struct mapping *old = &maps->sorted.items[index];
        if (old->module && is_same_code(&old->at, at)) {
            added.module = old->module;
            erase(maps, index);
        } else {
            maps_remove(maps, index);
        }
    }
    insert(maps, index, added);
}

void maps_copy(struct maps *maps, const struct maps *from, pid_t pid)
{
    maps_clear(maps);
    ARRAY_EACH (mapping, from->sorted) {
        insert(maps, maps->sorted.count, *mapping);
        maps->sorted.items[maps->sorted.count - 1].at.pid = pid;
    }
}

void maps_clear(struct maps *maps)
{
    while (maps->sorted.count)
        maps_remove(maps, maps->sorted.count - 1);
    ARRAY_FREE(maps->sorted);
}

// "start-end perms offset device inode path"
static void read_line(void *context, char *line, UNUSED size_t length)
{
    char *perms = strchr(line, ' ');
    if (!perms || strnlen(perms, 6) < 6 ||
        (perms[3] != 'x' && !((struct maps *)context)->is_for_data))
        return;
    struct record_mmap at = {.start = strtoull(line, &line, 16)};
    at.length = strtoull(line + 1, NULL, 16) - at.start;
    at.file_offset = strtoull(perms + 6, &line, 16);
    at.inode = strtoull(strchrnul(line + (*line == ' '), ' '), &line, 10);
    at.path = line + strspn(line, " ");
    maps_add(context, &at);
}

int maps_scan(struct maps *maps, int fd)
{
    off_t offset = 0;
    return lines_read(fd, &offset, read_line, maps);
}

static struct module *module_of(struct maps *maps, struct mapping *mapping)
{
    if (!mapping->module) {
        mapping->module = modules_open(maps->modules, &mapping->at);
        mapping->serial = ++maps->serial;
    }
    return mapping->module;
}

void maps_open_all(struct maps *maps)
{
    ARRAY_EACH (mapping, maps->sorted)
        module_of(maps, mapping);
}

struct mapping *maps_find(const struct maps *maps, uint64_t address)
{
    size_t index = first_after(maps, address);
    bool inside = index < maps->sorted.count && maps->sorted.items[index].at.start <= address;
    return inside ? &maps->sorted.items[index] : NULL;
}

struct module *maps_resolve(struct maps *maps, uint64_t pc, uint64_t *address)
{
    struct mapping *mapping = maps_find(maps, pc);
    if (!mapping && maps->look_again && maps->look_again(maps->context))
        mapping = maps_find(maps, pc);
    if (!mapping) {
        *address = 0;
        return modules_of_kind(maps->modules, MODULE_UNKNOWN);
    }

    struct module *module = module_of(maps, mapping);
    uint64_t offset = pc - mapping->at.start + mapping->at.file_offset;
    *address = module->kind == MODULE_JIT ? pc
               : module->image            ? image_address_of(module->image, offset)
                                          : offset;
    return module;
}
