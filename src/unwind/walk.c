#include "unwind/walk.h"

#include "unwind/lost_frame.h"

// A frame pointer that is further above the stack pointer is taken for some other value.
#define LARGEST_FRAME_BYTES MIB

union rule walk_learn(struct unwinder *unwinder, uint64_t key, uint64_t pc, bool is_return)
{
    union rule rule = rule_learn(unwinder->maps, pc, is_return);
    // Stray values would fill the cache, and a mapping may yet appear under them.
    if (rule.kind != RULE_NOT_A_FRAME)
        table_put(&unwinder->rules, key, rule.packed);
    return rule;
}

static struct registers first_registers(const struct record_sample *sample)
{
    struct registers registers = {0};
    for (const struct cpu_register *it = CPU_REGISTERS; it < CPU_REGISTERS + CPU_REG_COUNT; it++) {
        if (sampled(sample, it->perf, &registers.value[it->dwarf]))
            registers.known |= REGISTER_BIT(it->dwarf);
    }
    return registers;
}

static enum step move_to(struct walk *walk, struct frame *frame, const struct registers *registers,
                         bool is_return)
{
    const uint64_t *value = registers->value;
    if (value[CPU_REG_SP] < frame->sp)
        return STEP_FAILED;
    walk->registers = *registers;
    *frame = (struct frame){
        .pc = cpu_plain_return_address(value[CPU_REG_PC]),
        .sp = value[CPU_REG_SP],
        .fp = registers->known & REGISTER_BIT(CPU_REG_FP) ? value[CPU_REG_FP] : 0,
        .is_return = is_return,
    };
    return STEP_TAKEN;
}

static struct registers registers_of(struct walk *walk, const struct frame *frame)
{
    if (!walk->registers.known)
        walk->registers = first_registers(walk->sample);
    struct registers registers = walk->registers;
    if (registers.value[CPU_REG_SP] != frame->sp)
        registers.known =
            REGISTER_BIT(CPU_REG_PC) | REGISTER_BIT(CPU_REG_SP) | REGISTER_BIT(CPU_REG_FP);
    registers.value[CPU_REG_SP] = frame->sp;
    registers.value[CPU_REG_FP] = frame->fp;
    return registers;
}

static enum step step_by_libunwind(struct walk *walk, struct frame *frame, site_id id)
{
    const struct site *site = modules_site(walk->unwinder->maps->modules, id);
    struct cfi_step step = {.module = site->module,
                            .read_stack = read_word,
                            .context = walk,
                            .registers = registers_of(walk, frame)};
    step.registers.value[CPU_REG_PC] = site->address;
    enum cfi_result result = cfi_step(&step);
    if (result != CFI_STEPPED)
        return result == CFI_NEEDS_REGISTER ? STEP_NEEDS_REGISTER : STEP_FAILED;
    return move_to(walk, frame, &step.registers, true);
}

static enum step step_over_signal(struct walk *walk, struct frame *frame)
{
    uint64_t saved = frame->sp + CPU_SIGNAL_CONTEXT + CPU_CONTEXT_REGISTERS;
    struct registers registers = {.known = UINT64_MAX};
    for (const struct cpu_register *it = CPU_REGISTERS; it < CPU_REGISTERS + CPU_REG_COUNT; it++) {
        if (!read_word(walk, saved + it->context * WORD, &registers.value[it->dwarf]))
            return STEP_FAILED;
    }
    return move_to(walk, frame, &registers, false);
}

static enum step step_by_link_register(struct walk *walk, struct frame *frame, union rule rule)
{
    struct registers registers = registers_of(walk, frame);
    frame->sp += rule.cfa_words * WORD;
    if (registers.known & REGISTER_BIT(CPU_REG_RETURN)) {
        frame->pc = cpu_plain_return_address(registers.value[CPU_REG_RETURN]);
        frame->is_return = true;
        return STEP_TAKEN;
    }
    frame->fp = find_lost_caller(walk->unwinder->maps, frame->sp, read_word, walk, &frame->pc);
    frame->is_entry = true;
    return frame->fp ? STEP_TAKEN : STEP_FAILED;
}

static enum step step_by_frame_pointer(struct walk *walk, struct frame *frame)
{
    frame->is_entry = false;
    if (frame->fp % WORD || frame->fp - frame->sp >= LARGEST_FRAME_BYTES ||
        !step_to(walk, frame, frame->fp + 2 * WORD, frame->fp + WORD, 1) || !frame->pc)
        return STEP_FAILED;
    if (!CPU_HAS_LINK_REGISTER)
        return STEP_TAKEN;

    // The frame may go on above the pair, so the caller's own frame pointer has to show its end.
    union rule caller = rule_for(walk->unwinder, *frame);
    if (caller.kind != RULE_FROM_SP)
        return caller.kind == RULE_LIBUNWIND ? STEP_FAILED : STEP_TAKEN;
    uint64_t sp = frame->fp + WORD + caller.return_words * WORD - caller.cfa_words * WORD;
    if (caller.fp_words != 1 || sp - frame->sp >= LARGEST_FRAME_BYTES)
        return STEP_FAILED;
    frame->sp = sp;
    return STEP_TAKEN;
}

enum step walk_step_slowly(struct walk *walk, struct frame *frame, union rule rule, bool use_rules)
{
    switch (rule.kind) {
    case RULE_LINK_REGISTER:
        // Without a frame it has saved no register, so all of them stay known.
        if (use_rules || !rule.cfa_words)
            return step_by_link_register(walk, frame, rule);
        return step_by_libunwind(walk, frame, rule.site);
    case RULE_FROM_SP:
    case RULE_FROM_FP:
    case RULE_LIBUNWIND:
        return step_by_libunwind(walk, frame, rule.site);
    case RULE_FRAME_POINTER:
        return step_by_frame_pointer(walk, frame);
    case RULE_SIGNAL:
        return step_over_signal(walk, frame);
    case RULE_OUTERMOST:
        return STEP_OUTERMOST;
    default:
        return STEP_FAILED;
    }
}
