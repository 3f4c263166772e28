#include "symbol/source_info.h"

#include "base/pace.h"
#include "base/table.h"
#include "symbol/debug_files.h"
#include "symbol/source_name.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#define MAX_NESTING 64
#define UNITS_PER_REST 8

struct range {
    uint64_t start;
    uint64_t end;
    Dwarf_Die die;
};

struct ranges {
    ARRAY(struct range) sorted;
};

struct source_info {
    Dwarf *dwarf;
    struct image *shared_image; // what dwz moved out of several files
    Dwarf *shared;
    struct ranges units;
    struct table functions_by_unit;
    struct source_names names;
};

static void add_ranges(struct ranges *ranges, Dwarf_Die *die)
{
    struct range range = {.die = *die};
    Dwarf_Addr base;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0;) {
        // Linkers leave discarded code at address 0 or 1.
        if (range.start > 1 && range.start < range.end)
            ARRAY_PUSH(ranges->sorted, range);
    }
}

static struct range *find_range(const struct ranges *ranges, uint64_t address)
{
    size_t rank = ARRAY_RANK(ranges->sorted, address + 1);
    struct range *range = rank ? &ranges->sorted.items[rank - 1] : NULL;
    return range && address < range->end ? range : NULL;
}

// Left to itself, libdw would open this file and keep its descriptor.
static bool attach_shared(struct source_info *info, const char *cache)
{
    const char *path;
    const void *id;
    ssize_t id_bytes = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &path, &id);
    if (id_bytes <= 0)
        return true;
    info->shared_image = debug_files_by_id(id, (size_t)id_bytes, path, cache);
    if (info->shared_image)
        info->shared = dwarf_begin_elf(info->shared_image->elf, DWARF_C_READ, NULL);
    dwarf_setalt(info->dwarf, info->shared);
    return info->shared != NULL;
}

struct source_info *source_info_open(const struct image *image, const char *cache)
{
    GElf_Shdr header;
    if (!image_section(image, ".debug_info", &header))
        return NULL;
    struct source_info *info = NEW(struct source_info);
    info->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
    if (!info->dwarf || !attach_shared(info, cache)) {
        source_info_close(info);
        return NULL;
    }

    // Not from .debug_aranges, which clang does not write.
    Dwarf_Die unit;
    size_t units = 0;
    for (Dwarf_CU *at = NULL;
         dwarf_get_units(info->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        add_ranges(&info->units, &unit);
        pace(100);
        // The kernel maps far more around each unit's first entry than is read here.
        if (++units % UNITS_PER_REST == 0)
            image_rest(image);
    }
    ARRAY_SORT(info->units.sorted, sorted_compare);
    return info;
}

void source_info_close(struct source_info *info)
{
    if (!info)
        return;
    TABLE_EACH (entry, &info->functions_by_unit) {
        struct ranges *functions = (struct ranges *)entry->value;
        ARRAY_FREE(functions->sorted);
        free(functions);
    }
    table_clear(&info->functions_by_unit);
    ARRAY_FREE(info->units.sorted);
    source_names_clear(&info->names);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared);
    image_destroy(info->shared_image);
    free(info);
}

// Functions stand in namespaces, and lambdas in classes within the blocks of other functions.
static bool may_hold_functions(Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_lexical_block ||
           tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type ||
           (tag == DW_TAG_subprogram && !dwarf_hasattr(die, DW_AT_declaration));
}

static void index_functions(struct ranges *functions, Dwarf_Die *unit)
{
    Dwarf_Die path[MAX_NESTING];
    size_t depth = dwarf_child(unit, &path[0]) == 0;
    while (depth) {
        pace(1);
        Dwarf_Die *die = &path[depth - 1];
        bool may_hold = may_hold_functions(die);
        if (may_hold && dwarf_tag(die) == DW_TAG_subprogram)
            add_ranges(functions, die);
        if (may_hold && depth < MAX_NESTING && dwarf_child(die, &path[depth]) == 0) {
            depth++;
            continue;
        }
        while (depth && dwarf_siblingof(&path[depth - 1], &path[depth - 1]) != 0)
            depth--;
    }
    ARRAY_SORT(functions->sorted, sorted_compare);
}

static const struct ranges *functions_of(struct source_info *info, Dwarf_Die *unit)
{
    uint64_t key = (uintptr_t)unit->addr;
    struct ranges *functions = (struct ranges *)table_get(&info->functions_by_unit, key);
    if (functions)
        return functions;
    functions = NEW(struct ranges);
    table_put(&info->functions_by_unit, key, (uintptr_t)functions);

    // With -gsplit-dwarf the functions are in a file of their own.
    uint8_t type;
    Dwarf_Die split;
    bool is_split = dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) == 0 &&
                    type == DW_UT_skeleton && split.addr;
    index_functions(functions, is_split ? &split : unit);
    return functions;
}

// Moves `scope` to the inlined call within it that covers `address`.
static bool enter_inlined_call(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die child;
    for (int rc = dwarf_child(scope, &child); rc == 0;) {
        int tag = dwarf_tag(&child);
        bool is_code = tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block;
        if (!is_code || dwarf_haspc(&child, address) <= 0) {
            rc = dwarf_siblingof(&child, &child);
        } else if (tag == DW_TAG_lexical_block) {
            rc = dwarf_child(&child, &child);
        } else {
            *scope = child;
            return true;
        }
    }
    return false;
}

static void locate_call(Dwarf_Die *call, struct source_frame *caller)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file;
    Dwarf_Word line;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) == 0 &&
        dwarf_getsrcfiles(dwarf_diecu(call, &unit, NULL, NULL), &files, NULL) == 0) {
        caller->file = dwarf_filesrc(files, file, NULL, NULL);
        caller->line = (unsigned)line;
    }
}

static void locate_address(Dwarf_Die *unit, uint64_t address, struct source_frame *frame)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line;
    if (row && dwarf_lineno(row, &line) == 0) {
        frame->file = dwarf_linesrc(row, NULL, NULL);
        frame->line = (unsigned)line;
    }
}

size_t source_info_frames(struct source_info *info, uint64_t address, bool with_lines,
                          struct source_frame frames[SOURCE_MAX_FRAMES])
{
    struct range *unit = find_range(&info->units, address);
    if (!unit)
        return 0;
    const struct range *function = find_range(functions_of(info, &unit->die), address);
    size_t count = 1;
    frames[0] = (struct source_frame){0};
    if (function) {
        Dwarf_Die scope = function->die;
        frames[0].function = source_name(&info->names, &scope);
        for (; count < SOURCE_MAX_FRAMES && enter_inlined_call(&scope, address); count++) {
            frames[count] = (struct source_frame){.function = source_name(&info->names, &scope)};
            if (with_lines)
                locate_call(&scope, &frames[count - 1]);
        }
    }
    if (with_lines)
        locate_address(&unit->die, address, &frames[count - 1]);
    return count;
}
