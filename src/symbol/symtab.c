#include "symbol/symtab.h"

#include "symbol/demangle.h"
#include "unwind/code.h"

static const uint32_t TABLE_TYPES[] = {SHT_SYMTAB, SHT_DYNSYM};

static size_t unversioned_length(const char *name)
{
    return strcspn(name, "@");
}

// Among aliases a person would write `read`, not `__libc_read`, and `open`, not `open64`.
static bool is_better(const struct symbol *a, const struct symbol *b)
{
    int order = COMPARE(b->start, a->start);
    if (!order)
        order = COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));
    if (!order)
        order = COMPARE(a->is_local, b->is_local);
    if (!order)
        order = COMPARE(unversioned_length(a->name), unversioned_length(b->name));
    return (order ? order : strcmp(a->name, b->name)) < 0;
}

// Assembly often leaves a symbol without a size. It then names the function that starts there.
static bool covers(const GElf_Sym *entry, const struct lookup *lookup)
{
    return entry->st_size ? lookup->address - entry->st_value < entry->st_size
                          : lookup->function_start == entry->st_value;
}

static bool is_code(const GElf_Sym *entry)
{
    int type = GELF_ST_TYPE(entry->st_info);
    return entry->st_shndx != SHN_UNDEF && entry->st_shndx != SHN_ABS && entry->st_value &&
           (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE);
}

// Arm's $x and $d only mark where code and data begin.
static bool is_name(const char *name)
{
    bool is_marker = name && name[0] == '$' && name[1] && (!name[2] || name[2] == '.');
    return name && name[0] && !is_marker;
}

// Marks each kilobyte that has a lookup, so that most symbols are passed over without a search.
struct sieve {
    bool has[8192];
};

static bool *sieve_at(struct sieve *sieve, uint64_t address)
{
    return &sieve->has[address / KIB % COUNT_OF(sieve->has)];
}

static bool may_cover(struct sieve *sieve, const GElf_Sym *entry)
{
    return !entry->st_size || entry->st_size > KIB || *sieve_at(sieve, entry->st_value) ||
           *sieve_at(sieve, entry->st_value + entry->st_size);
}

static struct symbol symbol_of(Elf *elf, size_t names, const GElf_Sym *entry)
{
    return (struct symbol){elf_strptr(elf, names, entry->st_name), entry->st_value,
                           GELF_ST_BIND(entry->st_info) == STB_LOCAL};
}

static bool improves_on(const struct symbol *symbol, const struct symbol *other)
{
    return is_name(symbol->name) && (!other->name || is_better(symbol, other));
}

static void match_table(Elf *elf, Elf_Data *entries, size_t names, struct lookups lookups)
{
    struct sieve sieve = {0};
    ARRAY_EACH (lookup, lookups)
        *sieve_at(&sieve, lookup->address) = true;
    struct lookup *end = lookups.items + lookups.count;
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(entries, i, &entry); i++) {
        if (!is_code(&entry) || !may_cover(&sieve, &entry))
            continue;
        for (struct lookup *lookup = lookups.items + ARRAY_RANK(lookups, entry.st_value);
             lookup < end && covers(&entry, lookup); lookup++) {
            struct symbol symbol = symbol_of(elf, names, &entry);
            if (improves_on(&symbol, &lookup->symbol))
                lookup->symbol = symbol;
        }
    }
}

static bool is_unbounded(const struct lookup *lookup)
{
    return !lookup->symbol.name && !lookup->function_start;
}

struct preceding {
    struct symbol symbol;
    GElf_Sym entry;
};

static bool reaches(Elf *elf, const GElf_Sym *label, uint64_t address)
{
    GElf_Shdr section;
    return !label->st_size && gelf_getshdr(elf_getscn(elf, label->st_shndx), &section) &&
           address - section.sh_addr < section.sh_size;
}

// Assembly may have no unwind entry either. Its label then holds up to the next symbol, but only in
// a table with local symbols: any other leaves out whole functions.
static void match_labels(Elf *elf, Elf_Data *entries, size_t names, struct lookups lookups)
{
    bool is_needed = false;
    ARRAY_EACH (lookup, lookups)
        is_needed |= is_unbounded(lookup);
    if (!is_needed)
        return;

    // For each lookup, the last symbol between the one before and it.
    AUTO_FREE struct preceding *lasts = must_alloc(lookups.count + 1, sizeof(*lasts));
    bool has_locals = false;
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(entries, i, &entry); i++) {
        struct preceding *last = &lasts[ARRAY_RANK(lookups, entry.st_value)];
        struct symbol symbol = symbol_of(elf, names, &entry);
        has_locals |= is_code(&entry) && symbol.is_local && is_name(symbol.name);
        if (is_code(&entry) && improves_on(&symbol, &last->symbol))
            *last = (struct preceding){symbol, entry};
    }
    for (size_t i = 0, nearest = 0; has_locals && i < lookups.count; i++) {
        struct lookup *lookup = &lookups.items[i];
        nearest = lasts[i].symbol.name ? i : nearest;
        if (is_unbounded(lookup) && reaches(elf, &lasts[nearest].entry, lookup->address))
            lookup->symbol = lasts[nearest].symbol;
    }
}

// The next section of a type after *section, which starts as NULL.
static Elf_Data *next_of_type(Elf *elf, uint32_t type, Elf_Scn **section, GElf_Shdr *header)
{
    while ((*section = elf_nextscn(elf, *section))) {
        if (gelf_getshdr(*section, header) && header->sh_type == type)
            return elf_getdata(*section, NULL);
    }
    return NULL;
}

void symtab_match(const struct image *image, struct lookups lookups)
{
    for (size_t i = 0; i < COUNT_OF(TABLE_TYPES); i++) {
        Elf_Scn *section = NULL;
        GElf_Shdr header;
        Elf_Data *entries = next_of_type(image->elf, TABLE_TYPES[i], &section, &header);
        if (entries)
            match_table(image->elf, entries, header.sh_link, lookups);
        if (entries && TABLE_TYPES[i] == SHT_SYMTAB)
            match_labels(image->elf, entries, header.sh_link, lookups);
    }
}

static bool is_called(const char *symbol, const char *name)
{
    if (!symbol)
        return false;
    if (unversioned_length(symbol) == strlen(name) && strncmp(symbol, name, strlen(name)) == 0)
        return true;
    // Only a symbol that holds the name's last part is worth demangling.
    const char *colon = strrchr(name, ':');
    AUTO_FREE char *plain = symbol[0] == '_' && strstr(symbol, colon ? colon + 1 : name)
                                ? demangle(symbol, false)
                                : NULL;
    return plain && strcmp(plain, name) == 0 && !strchr(symbol, '.');
}

bool symtab_find(const struct image *image, const char *name, GElf_Sym *out)
{
    for (size_t i = 0; i < COUNT_OF(TABLE_TYPES); i++) {
        Elf_Scn *section = NULL;
        GElf_Shdr header;
        Elf_Data *entries = next_of_type(image->elf, TABLE_TYPES[i], &section, &header);
        for (int index = 0; entries && gelf_getsym(entries, index, out); index++) {
            int type = GELF_ST_TYPE(out->st_info);
            if (out->st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_OBJECT) &&
                is_called(elf_strptr(image->elf, header.sh_link, out->st_name), name))
                return true;
        }
    }
    return false;
}

static const char *symbol_name(Elf *elf, size_t table, size_t index)
{
    Elf_Scn *section = elf_getscn(elf, table);
    GElf_Shdr header;
    GElf_Sym entry;
    if (!index || !section || !gelf_getshdr(section, &header) ||
        !gelf_getsym(elf_getdata(section, NULL), (int)index, &entry))
        return NULL;
    return elf_strptr(elf, header.sh_link, entry.st_name);
}

static const char *relocated_name(Elf *elf, uint64_t slot)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    for (Elf_Data *data; (data = next_of_type(elf, SHT_RELA, &section, &header));) {
        GElf_Rela relocation;
        for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
            if (relocation.r_offset == slot)
                return symbol_name(elf, header.sh_link, GELF_R_SYM(relocation.r_info));
        }
    }
    return NULL;
}

const char *symtab_plt_target(const struct image *image, uint64_t address)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got"};
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        GElf_Shdr header;
        if (!image_section(image, sections[i], &header) ||
            address - header.sh_addr >= header.sh_size)
            continue;
        uint64_t slot = code_plt_slot(image, &header, address);
        return slot ? relocated_name(image->elf, slot) : NULL;
    }
    return NULL;
}
