#include "unwind/cfi.h"

#include "base/guard.h"
#include "unwind/frame_table.h"
#include "unwind/signing.h"

#include <libunwind.h>

// libunwind exports this for its ptrace and core-dump front ends, but declares it in no header.
int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table,
                                       unw_proc_info_t *out, int need_unwind_info, void *context);

// A damaged table can hold an expression that loops. Real ones need a few hundred reads.
#define MAX_READS 4000000

struct attempt {
    struct cfi_step *step;
    enum cfi_result result;
    unsigned reads;
    uint64_t last_address, last_word;
    unw_cursor_t cursor;
    // The entry's instructions as libunwind is to see them, and their address.
    uint8_t *instructions;
    uint64_t instructions_at;
    size_t instruction_bytes;
};

// How the `unwind_info` of a search begins, in libunwind 1.6 to 1.8.
struct entry_layout {
    unw_word_t common_start, common_end;
    unw_word_t start, end;
};

static void hide_signing(struct attempt *attempt, const struct entry_layout *entry)
{
    size_t size;
    const uint8_t *bytes = frame_table_bytes(attempt->step->module, entry->start, &size);
    free(attempt->instructions);
    attempt->instructions_at = entry->start;
    attempt->instruction_bytes = MIN(size, entry->end - entry->start);
    attempt->instructions = must_copy(bytes, attempt->instruction_bytes);
    attempt->last_address = 0;
    signing_erase(attempt->instructions, attempt->instruction_bytes);
}

static int search(unw_addr_space_t space, unw_word_t pc, const struct frame_index *index,
                  unw_proc_info_t *out, int need_unwind_info, struct attempt *attempt)
{
    unw_dyn_info_t table = {.start_ip = pc, .end_ip = pc + 1};
    table.format = UNW_INFO_FORMAT_REMOTE_TABLE;
    table.u.rti.segbase = index->base;
    table.u.rti.table_data = index->table;
    table.u.rti.table_len = index->entries * 2 * sizeof(int32_t) / sizeof(unw_word_t);
    return UNW_OBJ(dwarf_search_unwind_table)(space, pc, &table, out, need_unwind_info, attempt);
}

static int find_proc_info(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *out,
                          int need_unwind_info, void *context)
{
    struct attempt *attempt = context;
    struct cfi_step *step = attempt->step;
    for (enum frame_source source = FRAMES_EH; source <= FRAMES_DEBUG; source++) {
        // First without the details, which the next search would overwrite and leak.
        struct frame_index index;
        if (frame_table_find(step->module, source, pc, &index) &&
            search(space, pc, &index, out, false, attempt) == 0) {
            step->function_start = out->start_ip;
            step->function_end = out->end_ip;
            int rc = search(space, pc, &index, out, need_unwind_info, attempt);
            if (CPU_HAS_LINK_REGISTER && rc == 0 && need_unwind_info)
                hide_signing(attempt, out->unwind_info);
            return rc;
        }
    }
    attempt->result = CFI_NO_ENTRY;
    return -UNW_ENOINFO;
}

// False if the address is not the module's.
static bool read_module(struct attempt *attempt, uint64_t address, uint64_t *out)
{
    // libunwind asks for a whole aligned word, which may run over the end of a table.
    size_t size;
    const uint8_t *bytes = frame_table_bytes(attempt->step->module, address, &size);
    if (!bytes)
        return false;
    *out = 0;
    if (size >= sizeof(*out))
        memcpy(out, bytes, sizeof(*out));
    else
        memcpy(out, bytes, size);
    for (size_t i = 0; attempt->instructions && i < sizeof(*out); i++) {
        uint64_t offset = address + i - attempt->instructions_at;
        if (offset < attempt->instruction_bytes)
            ((uint8_t *)out)[i] = attempt->instructions[offset];
    }
    return true;
}

static int access_mem(UNUSED unw_addr_space_t space, unw_word_t address, unw_word_t *value,
                      int write, void *context)
{
    struct attempt *attempt = context;
    struct cfi_step *step = attempt->step;
    if (write || ++attempt->reads > MAX_READS)
        return -UNW_EINVAL;
    // It asks again for each byte of that word.
    if (address != attempt->last_address || !address) {
        if (!read_module(attempt, address, &attempt->last_word))
            return step->read_stack(step->context, address, value) ? 0 : -UNW_EINVAL;
        attempt->last_address = address;
    }
    *value = attempt->last_word;
    return 0;
}

static int access_reg(UNUSED unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                      int write, void *context)
{
    struct attempt *attempt = context;
    const struct registers *registers = &attempt->step->registers;
    if (write || number < 0 || number >= CPU_REG_COUNT)
        return -UNW_EBADREG;
    if (!(registers->known & REGISTER_BIT(number))) {
        attempt->result = CFI_NEEDS_REGISTER;
        return -UNW_EBADREG;
    }
    *value = registers->value[number];
    return 0;
}

static void put_unwind_info(UNUSED unw_addr_space_t space, UNUSED unw_proc_info_t *info,
                            UNUSED void *context)
{
}

static int no_dynamic_info(UNUSED unw_addr_space_t space, unw_word_t *address, UNUSED void *context)
{
    *address = 0;
    return -UNW_ENOINFO;
}

// libunwind's own cache stays off: ours is in front of it, and knows when a mapping changes.
static unw_addr_space_t address_space(void)
{
    static unw_addr_space_t space;
    static unw_accessors_t accessors = {
        .find_proc_info = find_proc_info,
        .put_unwind_info = put_unwind_info,
        .get_dyn_info_list_addr = no_dynamic_info,
        .access_mem = access_mem,
        .access_reg = access_reg,
    };
    if (!space && !(space = unw_create_addr_space(&accessors, 0)))
        guard_abandon();
    return space;
}

static struct registers caller_registers(unw_cursor_t *cursor, const struct registers *callee)
{
    struct registers caller = *callee;
    for (int i = 0; i < CPU_REG_COUNT; i++) {
        unw_save_loc_t saved;
        if (unw_get_reg(cursor, i == CPU_REG_PC ? UNW_REG_IP : i, &caller.value[i]) == 0) {
            caller.known |= REGISTER_BIT(i);
        } else if (unw_get_save_loc(cursor, i, &saved) == 0 && saved.type == UNW_SLT_MEMORY &&
                   saved.u.addr < callee->value[CPU_REG_SP]) {
            // In an epilogue the table still points at slots that were popped already.
            caller.value[i] = callee->value[i];
        } else {
            caller.known &= ~REGISTER_BIT(i);
        }
    }
    return caller;
}

static int apply_row(void *context, void *row, UNUSED size_t size, unw_word_t start, unw_word_t end)
{
    struct attempt *attempt = context;
    struct registers *registers = &attempt->step->registers;
    if (registers->value[CPU_REG_PC] - start >= end - start)
        return 0;
    int rc = unw_apply_reg_state(&attempt->cursor, row);
    if (rc > 0)
        *registers = caller_registers(&attempt->cursor, registers);
    if (rc >= 0)
        attempt->result = rc > 0 ? CFI_STEPPED : CFI_OUTERMOST;
    return -UNW_ESTOPUNWIND;
}

// Not by unw_step(), which guesses where the table fails, and does not say that it did.
static void run_step(void *context)
{
    struct attempt *attempt = context;
    if (unw_init_remote(&attempt->cursor, address_space(), attempt) == 0)
        unw_reg_states_iterate(&attempt->cursor, apply_row, attempt);
}

enum cfi_result cfi_step(struct cfi_step *step)
{
    struct attempt attempt = {.step = step, .result = CFI_FAILED};
    step->function_start = step->function_end = 0;
    if (!step->module->image)
        return CFI_NO_ENTRY;
    bool has_finished = guard_run(run_step, &attempt);
    free(attempt.instructions);
    return has_finished ? attempt.result : CFI_FAILED;
}
