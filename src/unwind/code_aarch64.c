// The encodings are those of the Arm Architecture Reference Manual, chapter C4.
#include "unwind/code.h"

#include "base/random.h"

#define STEP sizeof(uint32_t)
#define LONGEST_PROLOGUE (48 * STEP)

enum {
    FP = 29,
    LR = 30,
    SP = 31,
};

// 0, which is no instruction, outside the file.
static uint32_t instruction_at(const struct image *image, uint64_t address)
{
    size_t size;
    const uint8_t *bytes = image_bytes_at(image, address, &size);
    uint32_t code = 0;
    if (size >= STEP && address % STEP == 0)
        memcpy(&code, bytes, STEP);
    return code;
}

static uint32_t field(uint32_t code, unsigned low, unsigned width)
{
    return code >> low & ((1U << width) - 1);
}

static int64_t signed_field(uint32_t code, unsigned low, unsigned width)
{
    return (int32_t)(code << (32 - low - width)) >> (32 - width);
}

static uint32_t target_register(uint32_t code)
{
    return field(code, 0, 5);
}

static uint32_t base_register(uint32_t code)
{
    return field(code, 5, 5);
}

static bool is_direct_call(uint32_t code)
{
    return (code & 0xfc000000) == 0x94000000;
}

// BL, BLR, and the forms of BLR that authenticate.
static bool is_call(uint32_t code)
{
    return is_direct_call(code) || (code & 0xfefff000) == 0xd63f0000;
}

static bool is_jump(uint32_t code)
{
    return (code & 0xfc000000) == 0x14000000;
}

// BR and RET, through any register.
static bool is_indirect_jump(uint32_t code)
{
    return (code & 0xfebff000) == 0xd61f0000;
}

// RET, RETAA, RETAB, and the BR through x16 or x17 that ends a PLT stub or a veneer.
static bool leaves_function(uint32_t code)
{
    return code == 0xd65f03c0 || (code & ~0x400U) == 0xd65f0bff || (code & ~0x20U) == 0xd61f0200;
}

// UDF and BRK.
static bool is_trap(uint32_t code)
{
    return code < 0x10000 || (code & 0xffe00000) == 0xd4200000;
}

static uint64_t jump_bytes(uint32_t code)
{
    return (uint64_t)signed_field(code, 0, 26) * STEP;
}

// How far a B.cond, CBZ or TBZ may go; 0 for anything else.
static uint64_t branch_bytes(uint32_t code)
{
    if ((code & 0xff000000) == 0x54000000 || (code & 0x7e000000) == 0x34000000)
        return (uint64_t)signed_field(code, 5, 19) * STEP;
    return (code & 0x7e000000) == 0x36000000 ? (uint64_t)signed_field(code, 5, 14) * STEP : 0;
}

// ADD or SUB of a constant, in 64 bits. "mov x29, sp" adds 0.
static bool adds_constant(uint32_t code, uint32_t to, uint32_t from, int64_t *amount)
{
    *amount = (int64_t)field(code, 10, 12) << 12 * field(code, 22, 1);
    *amount = field(code, 30, 1) ? -*amount : *amount;
    return (code & 0xbf800000) == 0x91000000 && target_register(code) == to &&
           base_register(code) == from;
}

// ADD or SUB of a register, a copy of another register, or AND with a mask.
static bool computes_sp(uint32_t code)
{
    return target_register(code) == SP &&
           ((code & 0xbfe00000) == 0x8b200000 || (code & 0xff800000) == 0x92000000 ||
            ((code & 0xbf800000) == 0x91000000 && base_register(code) != SP));
}

// A load or a store through the stack pointer.
struct transfer {
    uint32_t registers[2]; // SP where there is none, or it is no 64-bit integer register
    bool is_load;
    int64_t offset;   // of the first, from the stack pointer before
    int64_t sp_moves; // by writing back
};

static bool read_transfer(uint32_t code, struct transfer *out)
{
    bool is_vector = field(code, 26, 1);
    bool is_pair = (code & 0x3a000000) == 0x28000000;
    bool is_scaled = (code & 0x3b000000) == 0x39000000;
    if (base_register(code) != SP || !(is_pair || is_scaled || (code & 0x3b200000) == 0x38000000))
        return false;

    uint32_t size = field(code, 30, 2);
    bool is_word = !is_vector && size == (is_pair ? 2 : 3) && (is_pair || !field(code, 23, 1));
    // 1 moves the stack pointer after the transfer, and 3 before it.
    uint32_t indexing = is_pair ? field(code, 23, 2) : is_scaled ? 0 : field(code, 10, 2);
    int64_t offset = is_pair     ? signed_field(code, 15, 7) * (4 << (is_vector ? size : size / 2))
                     : is_scaled ? (int64_t)field(code, 10, 12) << size
                                 : signed_field(code, 12, 9);
    *out = (struct transfer){
        .registers = {is_word ? target_register(code) : SP,
                      is_word && is_pair ? field(code, 10, 5) : SP},
        .is_load = field(code, 22, 1),
        .offset = indexing == 1 ? 0 : offset,
        .sp_moves = indexing & 1 ? offset : 0,
    };
    return true;
}

// Where the way out of a function takes the caller's x29 or x30 from.
struct origin {
    bool is_slot;    // or else the register itself
    bool is_settled; // by a prologue on the way, which saves what is in the register
    int64_t slot;    // above the first stack pointer
};

struct way_out {
    int64_t sp; // above the first stack pointer
    struct origin fp, lr;
    bool has_called; // since x30 was last loaded
};

// False if it saves a link register that a call has overwritten: that call never returns, and we
// have run on into the next function.
static bool follow_transfer(struct way_out *way, const struct transfer *transfer)
{
    // Elsewhere in a function, x30 may be stored as any other variable is.
    bool is_prologue = transfer->sp_moves || transfer->registers[0] == FP;
    for (int i = 0; i < 2; i++) {
        uint32_t number = transfer->registers[i];
        struct origin *origin = number == FP ? &way->fp : number == LR ? &way->lr : NULL;
        if (origin && !transfer->is_load)
            origin->is_settled |= is_prologue;
        else if (origin && !origin->is_settled)
            *origin = (struct origin){true, false, way->sp + transfer->offset + 8L * i};
        if (number == LR && way->has_called && !transfer->is_load)
            return false;
        way->has_called &= number != LR;
    }
    way->sp += transfer->sp_moves;
    return true;
}

// Runs the code as far as the stack is concerned, and takes branches at random.
static bool find_way_out(const struct image *image, uint64_t address, uint64_t *seed,
                         struct way_out *way)
{
    const int longest_way = 1000;
    *way = (struct way_out){0};
    for (int steps = 0; steps < longest_way; steps++) {
        uint32_t code = instruction_at(image, address);
        struct transfer transfer;
        int64_t amount;
        if (leaves_function(code))
            return way->sp >= 0 && !way->has_called;
        if (is_trap(code) || is_indirect_jump(code) || computes_sp(code) ||
            (read_transfer(code, &transfer) && !follow_transfer(way, &transfer)))
            return false;
        if (adds_constant(code, SP, SP, &amount))
            way->sp += amount;
        way->has_called |= is_call(code);

        if (is_jump(code))
            address += jump_bytes(code);
        else
            address += branch_bytes(code) && random_below(seed, 2) ? branch_bytes(code) : STEP;
    }
    return false;
}

static uint64_t bytes_below_cfa(const struct way_out *way, struct origin origin)
{
    // A slot below the stack pointer has yet to be filled from the register.
    return origin.is_slot && origin.slot >= 0 ? (uint64_t)(way->sp - origin.slot) : 0;
}

// PLT stubs, veneers and the vDSO have no tables here.
bool code_frame_shape(const struct image *image, uint64_t address, struct frame_shape *out)
{
    const int tries = 8;
    uint64_t seed = 1;
    struct way_out way;
    for (int i = 0; i < tries; i++) {
        if (!find_way_out(image, address & ~(STEP - 1), &seed, &way))
            continue;
        *out = (struct frame_shape){(uint64_t)way.sp, bytes_below_cfa(&way, way.lr),
                                    bytes_below_cfa(&way, way.fp)};
        return true;
    }
    return false;
}

bool code_is_sigreturn(const struct image *image, uint64_t address)
{
    // mov x8, #SYS_rt_sigreturn; svc #0. In the kernel, the program counter is past both.
    for (uint64_t at = address - 2 * STEP; at <= address; at += STEP) {
        if (instruction_at(image, at) == 0xd2801168 &&
            instruction_at(image, at + STEP) == 0xd4000001)
            return true;
    }
    return false;
}

bool code_follows_call(const struct image *image, uint64_t address)
{
    return is_call(instruction_at(image, address - STEP));
}

uint64_t code_call_target(const struct image *image, uint64_t address)
{
    uint32_t code = instruction_at(image, address - STEP);
    return is_direct_call(code) ? address - STEP + jump_bytes(code) : 0;
}

uint64_t code_local_bytes(const struct image *image, uint64_t function_start, uint64_t address)
{
    int64_t bytes = 0;
    bool has_fp = false;
    for (uint64_t at = function_start; at < MIN(address, function_start + LONGEST_PROLOGUE);
         at += STEP) {
        uint32_t code = instruction_at(image, at);
        int64_t amount;
        if (is_indirect_jump(code) || is_jump(code) || (has_fp && is_call(code)))
            break;
        if (!has_fp && adds_constant(code, FP, SP, &amount)) {
            has_fp = true;
            bytes = amount;
        } else if (has_fp && adds_constant(code, SP, SP, &amount) && amount < 0) {
            bytes -= amount;
        } else if (has_fp && leaves_function(code)) {
            break;
        }
    }
    return (uint64_t)bytes;
}

bool code_grows_frame(const struct image *image, uint64_t function_start, uint64_t address)
{
    for (uint64_t at = function_start; at < address; at += STEP) {
        if (computes_sp(instruction_at(image, at)))
            return true;
    }
    return false;
}

uint64_t code_plt_slot(const struct image *image, const GElf_Shdr *plt, uint64_t address)
{
    // [bti c]; adrp x16, page; ldr x17, [x16, #offset]; add; [autia1716]; br x17; [nop]
    const uint32_t bti_c = 0xd503245f;
    uint64_t at = address & ~(STEP - 1);
    at += instruction_at(image, at) == bti_c ? STEP : 0;
    while (at > plt->sh_addr && (instruction_at(image, at) & 0x9f00001f) != 0x90000010)
        at -= STEP;

    uint32_t adrp = instruction_at(image, at);
    uint32_t load = instruction_at(image, at + STEP);
    if ((load & 0xffc003ff) != 0xf9400211)
        return 0;
    uint64_t pages = (uint64_t)signed_field(adrp, 5, 19) * 4 + field(adrp, 29, 2);
    return ((at >> 12) + pages) * 4096 + field(load, 10, 12) * sizeof(uint64_t);
}
