// A rule is learnt by letting libunwind step a made-up frame. Each register points into a region of
// its own and each word of the stack holds its own address, marked, so the results show where they
// came from.
#include "unwind/rule.h"

#include "base/guard.h"
#include "unwind/cfi.h"
#include "unwind/code.h"

#define WORD sizeof(uint64_t)
#define LOADED UINT64_C(0x4000000000000000)
// The loader's entry point has no table. Its few instructions call every library's constructors.
#define ENTRY_CODE_BYTES 64

// Unaligned, so that a table that rounds an address gives an offset that no rule can hold.
static uint64_t probe_value(int number)
{
    return ((uint64_t)(number + 1) << 48) + 0x10000007;
}

static bool read_probe_stack(UNUSED void *context, uint64_t address, uint64_t *out)
{
    *out = address ^ LOADED;
    return true;
}

static enum cfi_result probe(struct module *module, uint64_t address, struct cfi_step *step)
{
    *step = (struct cfi_step){.module = module, .read_stack = read_probe_stack};
    step->registers.known = UINT64_MAX;
    for (int i = 0; i < CPU_REG_COUNT; i++)
        step->registers.value[i] = probe_value(i);
    step->registers.value[CPU_REG_PC] = address;
    return cfi_step(step);
}

static bool fits(uint64_t bytes, unsigned bits)
{
    return bytes % WORD == 0 && bytes / WORD < 1U << bits;
}

// False if the shape is too large or too odd for a rule.
static bool pack(enum rule_kind kind, struct frame_shape shape, union rule *out)
{
    uint64_t fp_bytes = shape.fp_bytes ? shape.fp_bytes - shape.return_bytes : 0;
    bool is_saved = shape.return_bytes != 0;
    if (!fits(shape.cfa_bytes, RULE_CFA_BITS) || !fits(shape.return_bytes, RULE_RETURN_BITS) ||
        !fits(fp_bytes, RULE_FP_BITS) || (!is_saved && (fp_bytes || kind != RULE_FROM_SP)))
        return false;
    *out = (union rule){
        .kind = is_saved ? kind : RULE_LINK_REGISTER,
        .fp_words = fp_bytes / WORD,
        .return_words = shape.return_bytes / WORD,
        .cfa_words = shape.cfa_bytes / WORD,
    };
    return true;
}

// How far below the CFA the caller's value of a register was found; 0 if it is still in there.
static uint64_t saved_bytes(const uint64_t *caller, int number)
{
    return caller[number] == probe_value(number) ? 0
                                                 : caller[CPU_REG_SP] - (caller[number] ^ LOADED);
}

static union rule from_probe(const struct cfi_step *step)
{
    const uint64_t *caller = step->registers.value;
    struct frame_shape shape = {
        .cfa_bytes = caller[CPU_REG_SP] - probe_value(CPU_REG_SP),
        .return_bytes = saved_bytes(caller, CPU_REG_RETURN),
        .fp_bytes = saved_bytes(caller, CPU_REG_FP),
    };
    union rule rule = {.kind = RULE_LIBUNWIND};
    if (!pack(RULE_FROM_SP, shape, &rule)) {
        shape.cfa_bytes = caller[CPU_REG_SP] - probe_value(CPU_REG_FP);
        pack(RULE_FROM_FP, shape, &rule);
    }
    return rule;
}

static union rule without_table(const struct image *image, uint64_t address)
{
    union rule rule = {.kind = RULE_FRAME_POINTER};
    struct frame_shape shape;
    if (image && image->entry && address - image->entry < ENTRY_CODE_BYTES)
        rule.kind = RULE_OUTERMOST;
    else if (image && code_frame_shape(image, address, &shape))
        pack(RULE_FROM_SP, shape, &rule);
    return rule;
}

struct lesson {
    struct maps *maps;
    uint64_t pc;
    bool is_return;
    struct site site;
    union rule rule;
};

// makecontext() and its kin return into the first instruction of a function that nothing called.
static bool learn_trampoline(struct lesson *lesson)
{
    struct site *site = &lesson->site;
    struct cfi_step step;
    probe(site->module, site->address + 1, &step);
    if (step.function_start != site->address + 1)
        return false;
    site->address = site->function_start = step.function_start;
    lesson->rule.kind = RULE_OUTERMOST;
    return true;
}

static void learn(void *context)
{
    struct lesson *lesson = context;
    struct site *site = &lesson->site;
    site->module = maps_resolve(lesson->maps, lesson->pc - lesson->is_return, &site->address);
    if (site->module->kind == MODULE_UNKNOWN || site->module->kind == MODULE_MARK)
        return;
    lesson->rule.kind = RULE_DEAD_END;

    struct cfi_step step;
    enum cfi_result result = probe(site->module, site->address, &step);
    site->function_start = step.function_start;
    if (result == CFI_STEPPED)
        lesson->rule = from_probe(&step);
    else if (result == CFI_OUTERMOST)
        lesson->rule.kind = RULE_OUTERMOST;

    // Reading the code brings its pages in, so it is left unread well inside an ordinary function.
    const struct image *image = site->module->image;
    uint64_t resumes_at = site->address + lesson->is_return;
    bool is_ordinary = result == CFI_STEPPED && lesson->rule.kind != RULE_LIBUNWIND;
    if (image && !is_ordinary && code_is_sigreturn(image, resumes_at)) {
        site->address = resumes_at;
        lesson->rule.kind = RULE_SIGNAL;
        return;
    }
    bool is_call = !lesson->is_return || !image || resumes_at < step.function_end ||
                   code_follows_call(image, resumes_at);
    if (!is_call && learn_trampoline(lesson))
        return;
    if (result == CFI_NO_ENTRY)
        lesson->rule =
            is_call ? without_table(image, site->address) : (union rule){.kind = RULE_NOT_A_FRAME};
    // A call has overwritten the link register.
    if (lesson->is_return && lesson->rule.kind == RULE_LINK_REGISTER)
        lesson->rule.kind = RULE_DEAD_END;
}

union rule rule_learn(struct maps *maps, uint64_t pc, bool is_return)
{
    struct lesson lesson = {
        .maps = maps,
        .pc = pc,
        .is_return = is_return,
        .site.module = modules_of_kind(maps->modules, MODULE_UNKNOWN),
        .rule.kind = RULE_NOT_A_FRAME,
    };
    guard_run(learn, &lesson);
    lesson.rule.site = modules_site_at(maps->modules, lesson.site.module, lesson.site.address);
    modules_site(maps->modules, lesson.rule.site)->function_start = lesson.site.function_start;
    return lesson.rule;
}
