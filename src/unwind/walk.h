// unwind/walk.h: the state of one walk up a stack, and its steps. Those that nearly every frame
// takes are inline.
#pragma once
#include "unwind/cfi.h"
#include "unwind/rule.h"
#include "unwind/unwinder.h"

#define WORD sizeof(uint64_t)
// Marks a return address in the cache, since the same number can be an interrupted one too.
#define RETURN_KEY (UINT64_C(1) << 63)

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

static inline bool read_word(void *context, uint64_t address, uint64_t *out)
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

union rule walk_learn(struct unwinder *unwinder, uint64_t key, uint64_t pc, bool is_return);

static inline union rule rule_for(struct unwinder *unwinder, struct frame frame)
{
    uint64_t key = frame.pc ^ (frame.is_return ? RETURN_KEY : 0);
    union rule rule = {.packed = table_get(&unwinder->rules, key)};
    return rule.packed ? rule : walk_learn(unwinder, key, frame.pc, frame.is_return);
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

// Any kind of rule. With `use_rules` off, libunwind takes the steps that it can.
enum step walk_step_slowly(struct walk *walk, struct frame *frame, union rule rule, bool use_rules);
