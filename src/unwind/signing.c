#include "unwind/signing.h"

#include "base/cursor.h"
#include "base/macros.h"

#include <dwarf.h>

// A digit is a number of that many bytes, n a LEB128 number, and b a block with its length.
static const char *const OPERANDS[] = {
    [DW_CFA_set_loc] = "4",
    [DW_CFA_advance_loc1] = "1",
    [DW_CFA_advance_loc2] = "2",
    [DW_CFA_advance_loc4] = "4",
    [DW_CFA_offset_extended] = "nn",
    [DW_CFA_restore_extended] = "n",
    [DW_CFA_undefined] = "n",
    [DW_CFA_same_value] = "n",
    [DW_CFA_register] = "nn",
    [DW_CFA_def_cfa] = "nn",
    [DW_CFA_def_cfa_register] = "n",
    [DW_CFA_def_cfa_offset] = "n",
    [DW_CFA_def_cfa_expression] = "b",
    [DW_CFA_expression] = "nb",
    [DW_CFA_offset_extended_sf] = "nn",
    [DW_CFA_def_cfa_sf] = "nn",
    [DW_CFA_def_cfa_offset_sf] = "n",
    [DW_CFA_val_offset] = "nn",
    [DW_CFA_val_offset_sf] = "nn",
    [DW_CFA_val_expression] = "nb",
    [DW_CFA_GNU_args_size] = "n",
    [DW_CFA_GNU_negative_offset_extended] = "nn",
};

static const char *operands_of(uint8_t opcode)
{
    if ((opcode & 0xc0) == DW_CFA_offset)
        return "n";
    return opcode < COUNT_OF(OPERANDS) && OPERANDS[opcode] ? OPERANDS[opcode] : "";
}

void signing_erase(uint8_t *instructions, size_t size)
{
    for (struct cursor in = cursor_over(instructions, size); in.left;) {
        uint8_t *opcode = (uint8_t *)cursor_take(&in, 1, 1);
        if (*opcode == DW_CFA_AARCH64_negate_ra_state)
            *opcode = DW_CFA_nop;
        for (const char *kind = operands_of(*opcode); *kind; kind++) {
            if (*kind == 'n')
                cursor_varint(&in);
            else
                cursor_take(&in, *kind == 'b' ? cursor_varint(&in) : (uint64_t)(*kind - '0'), 1);
        }
    }
}
