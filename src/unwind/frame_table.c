#include "unwind/frame_table.h"

#include "base/cursor.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

// Where a rewritten entry appears: past any real module, yet within a table's 32-bit offsets.
#define REWRITTEN_AT UINT64_C(0x7f000000)

struct entry {
    uint64_t start;
    uint64_t length;
    Dwarf_Off offset;
};

// Debian builds libunwind without .debug_frame, which differs from .eh_frame only in its framing.
// So we index that section, and rewrite one entry at a time as a tiny .eh_frame.
struct frame_table {
    Elf_Data *section; // NULL if the module has none
    const uint8_t *ident;
    ARRAY(struct entry) sorted;
    ARRAY(uint8_t) rewritten;
};

static bool find_eh_index(const struct image *image, struct frame_index *out)
{
    // The only form that linkers write: version, three encodings, .eh_frame's address, the count.
    static const uint8_t start[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    const GElf_Phdr *segment = image_segment(image, PT_GNU_EH_FRAME);
    size_t size = 0;
    const uint8_t *bytes = segment ? image_bytes_at(image, segment->p_vaddr, &size) : NULL;
    if (size < sizeof(start) || memcmp(bytes, start, sizeof(start)) != 0)
        return false;

    struct cursor in = cursor_over(bytes + sizeof(start), size - sizeof(start));
    cursor_u32(&in);
    out->entries = cursor_u32(&in);
    out->base = segment->p_vaddr;
    out->table = segment->p_vaddr + (uint64_t)(in.at - bytes);
    return cursor_take(&in, out->entries, 2 * sizeof(int32_t)) != NULL;
}

static int read_entry(const struct frame_table *table, Dwarf_Off offset, Dwarf_Off *next,
                      Dwarf_CFI_Entry *out)
{
    return dwarf_next_cfi(table->ident, table->section, false, offset, next, out);
}

static struct frame_table *index_debug_frame(const struct image *image)
{
    struct frame_table *table = NEW(struct frame_table);
    table->section = image_section_data(image, ".debug_frame");
    table->ident = image->bytes;
    Dwarf_CFI_Entry read;
    for (Dwarf_Off at = 0, next; table->section && read_entry(table, at, &next, &read) == 0;
         at = next) {
        if (dwarf_cfi_cie_p(&read))
            continue;
        struct cursor in = cursor_over(read.fde.start, (size_t)(read.fde.end - read.fde.start));
        struct entry entry = {.start = cursor_u64(&in), .offset = at};
        entry.length = cursor_u64(&in);
        // The linker leaves the entries of discarded functions at address 0.
        if (entry.start && !in.overrun)
            ARRAY_PUSH(table->sorted, entry);
    }
    ARRAY_SORT(table->sorted, sorted_compare);
    return table;
}

static void put(struct frame_table *table, const void *bytes, size_t size)
{
    ARRAY_RESERVE(table->rewritten, table->rewritten.count + size);
    memcpy(table->rewritten.items + table->rewritten.count, bytes, size);
    table->rewritten.count += size;
}

static void put_u32(struct frame_table *table, uint64_t value)
{
    put(table, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
}

static void rewrite(struct frame_table *table, const struct entry *entry, const Dwarf_CIE *cie,
                    const Dwarf_FDE *fde)
{
    // Version 1, no augmentation, and three LEB128 numbers that fit one byte on any CPU.
    const uint8_t fields[] = {1, 0, cie->code_alignment_factor & 0x7f,
                              cie->data_alignment_factor & 0x7f,
                              cie->return_address_register & 0x7f};
    const size_t word = sizeof(uint32_t);
    size_t instructions = (size_t)(cie->initial_instructions_end - cie->initial_instructions);
    size_t cie_at = 2 * word;
    size_t cie_length = word + sizeof(fields) + instructions;
    size_t fde_at = cie_at + word + cie_length;

    table->rewritten.count = 0;
    put_u32(table, entry->start - REWRITTEN_AT);
    put_u32(table, fde_at);
    put_u32(table, cie_length);
    put_u32(table, 0);
    put(table, fields, sizeof(fields));
    put(table, cie->initial_instructions, instructions);
    put_u32(table, word + (size_t)(fde->end - fde->start));
    put_u32(table, fde_at + word - cie_at);
    put(table, fde->start, (size_t)(fde->end - fde->start));
}

static bool find_debug_entry(struct frame_table *table, uint64_t address, struct frame_index *out)
{
    size_t rank = ARRAY_RANK(table->sorted, address + 1);
    const struct entry *entry = rank ? &table->sorted.items[rank - 1] : NULL;
    Dwarf_CFI_Entry fde;
    Dwarf_CFI_Entry cie;
    Dwarf_Off next;
    if (!entry || address - entry->start >= entry->length ||
        read_entry(table, entry->offset, &next, &fde) != 0 ||
        read_entry(table, fde.fde.CIE_pointer, &next, &cie) != 0 || !dwarf_cfi_cie_p(&cie) ||
        cie.cie.augmentation[0])
        return false;
    rewrite(table, entry, &cie.cie, &fde.fde);
    *out = (struct frame_index){.base = REWRITTEN_AT, .table = REWRITTEN_AT, .entries = 1};
    return true;
}

bool frame_table_find(struct module *module, enum frame_source source, uint64_t address,
                      struct frame_index *out)
{
    if (!module->image)
        return false;
    if (source == FRAMES_EH)
        return find_eh_index(module->image, out);
    if (!module->frames)
        module->frames = index_debug_frame(module->image);
    return find_debug_entry(module->frames, address, out);
}

const uint8_t *frame_table_bytes(const struct module *module, uint64_t address, size_t *size)
{
    const struct frame_table *table = module->frames;
    if (table && address - REWRITTEN_AT < table->rewritten.count) {
        *size = table->rewritten.count - (address - REWRITTEN_AT);
        return table->rewritten.items + (address - REWRITTEN_AT);
    }
    return image_bytes_at(module->image, address, size);
}

void frame_table_release(struct module *module)
{
    if (!module->frames)
        return;
    ARRAY_FREE(module->frames->sorted);
    ARRAY_FREE(module->frames->rewritten);
    free(module->frames);
    module->frames = NULL;
}
