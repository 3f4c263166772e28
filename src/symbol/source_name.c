#include "symbol/source_name.h"

#include "base/alloc.h"
#include "symbol/demangle.h"

#include <dwarf.h>

#define MAX_LINKS 16
#define MAX_NESTING 32

static const char *string_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

// The entry that stands where the source declared the function.
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Attribute link;
    Dwarf_Die next;
    for (int i = 0; i < MAX_LINKS; i++, die = next) {
        if (!(dwarf_attr(&die, DW_AT_abstract_origin, &link) ||
              dwarf_attr(&die, DW_AT_specification, &link)) ||
            !dwarf_formref_die(&link, &next))
            break;
    }
    return die;
}

// DWARF has no links to parents, but entries are laid out in tree order: at each level the
// ancestor is the last entry that does not come after `die`.
static bool find_parent(Dwarf_Die *die, Dwarf_Die *parent)
{
    Dwarf_Die child;
    if (!dwarf_diecu(die, parent, NULL, NULL))
        return false;
    while (dwarf_child(parent, &child) == 0 && child.addr <= die->addr) {
        for (Dwarf_Die next; dwarf_siblingof(&child, &next) == 0 && next.addr <= die->addr;)
            child = next;
        if (child.addr == die->addr)
            return true;
        *parent = child;
    }
    return false;
}

static char *own_name(Dwarf_Die *die)
{
    const char *name = string_of(die, DW_AT_name);
    if (name)
        return must_format("%s", name);
    if (dwarf_tag(die) == DW_TAG_namespace)
        return must_format("(anonymous namespace)");
    // A class without a name that has code is nearly always a lambda.
    int line;
    return dwarf_decl_line(die, &line) == 0 ? must_format("{lambda:%d}", line)
                                            : must_format("{lambda}");
}

static char *linkage_name(Dwarf_Die *die)
{
    const char *name = string_of(die, DW_AT_linkage_name);
    if (!name)
        name = string_of(die, DW_AT_MIPS_linkage_name);
    // In C this is an assembler label, such as glibc's __GI_ aliases.
    return name && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R') ? demangle(name, false)
                                                                        : NULL;
}

// gcc gives no linkage name to static functions and lambdas, so theirs is built from their scopes.
static char *build_name(Dwarf_Die die)
{
    char *name = NULL;
    for (int i = 0; i < MAX_NESTING; i++) {
        char *whole = dwarf_tag(&die) == DW_TAG_lexical_block ? NULL : linkage_name(&die);
        bool is_complete = whole != NULL;
        if (dwarf_tag(&die) != DW_TAG_lexical_block) {
            AUTO_FREE char *outer = whole ? whole : own_name(&die);
            AUTO_FREE char *inner = name;
            name = inner ? must_format("%s::%s", outer, inner) : must_format("%s", outer);
        }
        Dwarf_Die declaration = declaration_of(die);
        if (is_complete || !find_parent(&declaration, &die) ||
            dwarf_tag(&die) == DW_TAG_compile_unit || dwarf_tag(&die) == DW_TAG_partial_unit)
            break;
    }
    return name;
}

const char *source_name(struct source_names *names, Dwarf_Die *function)
{
    uint64_t key = (uintptr_t)declaration_of(*function).addr;
    char *name = (char *)table_get(&names->by_declaration, key);
    if (!name && string_of(function, DW_AT_name) && (name = build_name(*function)))
        table_put(&names->by_declaration, key, (uintptr_t)name);
    return name;
}

void source_names_clear(struct source_names *names)
{
    TABLE_EACH (entry, &names->by_declaration)
        free((char *)entry->value);
    table_clear(&names->by_declaration);
}
