#include "unwind/unwinder.h"

#include "unwind/cfi.h"
#include "unwind/lost_frame.h"
#include "unwind/rule.h"

#define WORD sizeof(uint64_t)
// Marks a return address in the cache, since the same number can be an interrupted one too.
#define RETURN_KEY (UINT64_C(1) << 63)
// A frame pointer that is further above the stack pointer is taken for some other value.
#define LARGEST_FRAME_BYTES MIB

// Most steps need only these three registers, and only these are kept up to date.
struct frame {
    uint64_t pc, sp, fp;
    bool is_return;
    bool is_entry; // `pc` is only where the function was entered, so no rule holds
};

struct walk {
    struct unwinder *unwinder;
    struct stack *stack;
    const struct record_sample *sample;
    // All registers, as of the frame whose stack pointer they hold. None is known until needed.
    struct registers registers;
};

enum step {
    STEP_TAKEN,
    STEP_OUTERMOST,
    STEP_FAILED,
    STEP_NEEDS_REGISTER,
};

static bool read_word(void *context, uint64_t address, uint64_t *out)
{
    struct walk *walk = context;
    uint64_t offset = address - walk->stack->sp;
    if (offset < walk->sample->stack.count && offset + WORD <= walk->sample->stack.count) {
        memcpy(out, walk->sample->stack.items + offset, WORD);
        return true;
    }
    if (address > walk->stack->sp)
        walk->stack->needed_bytes = offset + WORD;
    return false;
}

static __attribute__((noinline)) union rule learn(struct unwinder *unwinder, uint64_t key,
                                                  uint64_t pc, bool is_return)
{
    union rule rule = rule_learn(unwinder->maps, pc, is_return);
    // Stray values would fill the cache, and a mapping may yet appear under them.
    if (rule.kind != RULE_NOT_A_FRAME)
        table_put(&unwinder->rules, key, rule.packed);
    return rule;
}

static inline union rule rule_for(struct unwinder *unwinder, struct frame frame)
{
    uint64_t key = frame.pc ^ (frame.is_return ? RETURN_KEY : 0);
    union rule rule = {.packed = table_get(&unwinder->rules, key)};
    return rule.packed ? rule : learn(unwinder, key, frame.pc, frame.is_return);
}

// `slot` is the address of the return address.
static inline bool step_to(struct walk *walk, struct frame *frame, uint64_t cfa, uint64_t slot,
                           unsigned fp_words)
{
    if (cfa <= frame->sp || !read_word(walk, slot, &frame->pc))
        return false;
    // In an epilogue, a slot below the stack pointer has been popped into the register already.
    uint64_t fp_slot = slot - fp_words * WORD;
    if (fp_words && fp_slot >= frame->sp && !read_word(walk, fp_slot, &frame->fp))
        return false;
    frame->pc = cpu_plain_return_address(frame->pc);
    frame->sp = cfa;
    frame->is_return = true;
    return true;
}

// Returns whether the sample has the register.
static inline bool sampled(const struct record_sample *sample, int perf_number, uint64_t *out)
{
    uint64_t bit = REGISTER_BIT(perf_number);
    bool has = sample->register_mask & bit;
    *out =
        has ? sample->registers.items[__builtin_popcountll(sample->register_mask & (bit - 1))] : 0;
    return has;
}

static struct frame first_frame(const struct record_sample *sample)
{
    struct frame frame = {0};
    sampled(sample, CPU_PERF_PC, &frame.pc);
    sampled(sample, CPU_PERF_SP, &frame.sp);
    sampled(sample, CPU_PERF_FP, &frame.fp);
    return frame;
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

static __attribute__((noinline)) enum step step_slowly(struct walk *walk, struct frame *frame,
                                                       union rule rule, bool use_rules)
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

// With `use_rules` off, every step is libunwind's and all registers stay known.
static enum step walk_frames(struct walk *walk, bool use_rules)
{
    struct stack *stack = walk->stack;
    struct frame frame = first_frame(walk->sample);
    stack->sp = frame.sp;
    size_t depth = stack->depth;
    enum step step = STEP_TAKEN;
    while (step == STEP_TAKEN && depth < STACK_MAX_FRAMES) {
        // Coroutine libraries end a stack with a null return address.
        if (frame.is_return && !frame.pc) {
            step = STEP_OUTERMOST;
            break;
        }
        union rule rule = rule_for(walk->unwinder, frame);
        if (rule.kind == RULE_NOT_A_FRAME && frame.is_return)
            break;
        if (stack->pcs)
            stack->pcs[depth] = frame.pc - frame.is_return;
        stack->sites[depth++] = rule.site;
        if (CPU_HAS_LINK_REGISTER && frame.is_entry)
            rule.kind = RULE_FRAME_POINTER;
        if (rule.kind == RULE_FROM_FP && !frame.fp &&
            !(walk->sample->register_mask & REGISTER_BIT(CPU_PERF_FP)))
            frame.fp =
                find_lost_frame_pointer(walk->unwinder->maps, rule.site, frame.sp, read_word, walk);

        if (use_rules && rule.kind <= RULE_FROM_FP) {
            uint64_t cfa =
                (rule.kind == RULE_FROM_SP ? frame.sp : frame.fp) + rule.cfa_words * WORD;
            step = step_to(walk, &frame, cfa, cfa - rule.return_words * WORD, rule.fp_words)
                       ? STEP_TAKEN
                       : STEP_FAILED;
        } else {
            struct frame moved = frame; // so that `frame` can stay in registers
            step = step_slowly(walk, &moved, rule, use_rules);
            frame = moved;
        }
    }
    stack->depth = depth;
    stack->needed_bytes = MAX(stack->needed_bytes, frame.sp - stack->sp);
    return step;
}

void unwinder_walk(struct unwinder *unwinder, const struct record_sample *sample,
                   struct stack *stack)
{
    stack->is_whole = false;
    stack->needed_bytes = 0;
    if (!sample->registers.count)
        return;
    if (unwinder->generation != unwinder->maps->generation)
        unwinder_clear(unwinder);

    size_t depth = stack->depth;
    enum step last = STEP_NEEDS_REGISTER;
    for (int round = 0; round < 2 && last == STEP_NEEDS_REGISTER; round++) {
        // Not by an initializer, which would clear all the registers.
        struct walk walk;
        walk.unwinder = unwinder;
        walk.stack = stack;
        walk.sample = sample;
        walk.registers.known = 0;
        stack->depth = depth;
        last = walk_frames(&walk, round == 0);
    }
    stack->is_whole = last == STEP_OUTERMOST;
}

void unwinder_follow(struct unwinder *unwinder, struct words chain, struct stack *stack)
{
    if (unwinder->generation != unwinder->maps->generation)
        unwinder_clear(unwinder);
    stack->is_whole = false;
    // A chain that has run off its frame pointers ends in nulls.
    for (size_t i = 0; i < chain.count && chain.items[i] && chain.items[i] < PERF_CONTEXT_MAX &&
                       stack->depth < STACK_MAX_FRAMES;
         i++) {
        union rule rule = rule_for(unwinder, (struct frame){.pc = chain.items[i] - (i > 0)});
        stack->sites[stack->depth++] = rule.site;
        // A file of ours has said so itself if frames are missing.
        stack->is_whole =
            rule.kind == RULE_OUTERMOST ||
            modules_site(unwinder->maps->modules, rule.site)->module->kind == MODULE_MARK;
    }
}

struct stack stack_copy(const struct stack *stack)
{
    struct stack copy = *stack;
    copy.sites = must_copy(stack->sites, stack->depth * sizeof(*stack->sites));
    copy.pcs = stack->pcs ? must_copy(stack->pcs, stack->depth * sizeof(*stack->pcs)) : NULL;
    return copy;
}

void stack_free(struct stack *stack)
{
    free(stack->sites);
    free(stack->pcs);
    *stack = (struct stack){0};
}

void unwinder_clear(struct unwinder *unwinder)
{
    table_clear(&unwinder->rules);
    unwinder->generation = unwinder->maps->generation;
}
