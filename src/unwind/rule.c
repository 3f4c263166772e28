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

static bool fits(uint64_t bytes, uint64_t max_words)
{
    return bytes && bytes % WORD == 0 && bytes / WORD <= max_words;
}

static union rule from_probe(const struct cfi_step *step)
{
    const uint64_t *caller = step->registers.value;
    uint64_t cfa = caller[CPU_REG_SP];
    bool from_sp = fits(cfa - probe_value(CPU_REG_SP), UINT16_MAX);
    uint64_t cfa_bytes = cfa - probe_value(from_sp ? CPU_REG_SP : CPU_REG_FP);
    bool fp_unchanged = caller[CPU_REG_FP] == probe_value(CPU_REG_FP);
    uint64_t fp_bytes = fp_unchanged ? 0 : cfa - (caller[CPU_REG_FP] ^ LOADED);

    if (step->was_signal_frame || !fits(cfa_bytes, UINT16_MAX) ||
        caller[CPU_REG_PC] != ((cfa - WORD) ^ LOADED) ||
        !(fp_unchanged || fits(fp_bytes, UINT8_MAX)))
        return (union rule){.kind = RULE_LIBUNWIND};
    return (union rule){
        .kind = from_sp ? RULE_FROM_SP : RULE_FROM_FP,
        .cfa_words = (uint16_t)(cfa_bytes / WORD),
        .fp_words = (uint8_t)(fp_bytes / WORD),
    };
}

static union rule without_table(const struct image *image, uint64_t address)
{
    if (image && image->entry && address - image->entry < ENTRY_CODE_BYTES)
        return (union rule){.kind = RULE_OUTERMOST};
    if (image && code_is_at_clone(image, address))
        return (union rule){.kind = RULE_FROM_SP, .cfa_words = 1};
    return (union rule){.kind = RULE_FRAME_POINTER};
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
    const struct image *image = site->module->image;
    // Reading the code brings its pages in, so it is left unread well inside a function.
    bool is_call = !lesson->is_return || !image || site->address + 1 < step.function_end ||
                   code_follows_call(image, site->address + 1);
    if (!is_call && !step.was_signal_frame && learn_trampoline(lesson))
        return;

    if (result == CFI_STEPPED)
        lesson->rule = from_probe(&step);
    else if (result == CFI_OUTERMOST)
        lesson->rule.kind = RULE_OUTERMOST;
    else if (result == CFI_NO_ENTRY)
        lesson->rule =
            is_call ? without_table(image, site->address) : (union rule){.kind = RULE_NOT_A_FRAME};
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
