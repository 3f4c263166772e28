#include "unwind/unwinder.h"

#include "unwind/lost_frame.h"
#include "unwind/walk.h"

static struct frame first_frame(const struct record_sample *sample)
{
    struct frame frame = {0};
    sampled(sample, CPU_PERF_PC, &frame.pc);
    sampled(sample, CPU_PERF_SP, &frame.sp);
    sampled(sample, CPU_PERF_FP, &frame.fp);
    return frame;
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
            step = walk_step_slowly(walk, &moved, rule, use_rules);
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
