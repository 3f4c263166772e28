#include "unwind/code.h"

#include <sys/syscall.h>

enum {
    CALL_RELATIVE = 0xe8,
    GROUP_5 = 0xff, // indirect calls and jumps; the next byte tells which
    JUMP_RIP_RELATIVE = 0x25,
    BOUND_PREFIX = 0xf2,
    LONGEST_CALL = 7,
};

bool code_follows_call(const struct image *image, uint64_t address)
{
    for (size_t length = 2; length <= LONGEST_CALL; length++) {
        size_t size;
        const uint8_t *code = image_bytes_at(image, address - length, &size);
        if (size < length)
            return false;
        if ((length == 5 && code[0] == CALL_RELATIVE) ||
            (code[0] == GROUP_5 && (code[1] >> 3 & 7) == 2))
            return true;
    }
    return false;
}

static uint64_t signed_32(const uint8_t *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof(value));
    return (uint64_t)(int64_t)value;
}

uint64_t code_call_target(const struct image *image, uint64_t address)
{
    size_t size;
    const uint8_t *code = image_bytes_at(image, address - 5, &size);
    return size >= 5 && code[0] == CALL_RELATIVE ? address + signed_32(code + 1) : 0;
}

uint64_t code_local_bytes(const struct image *image, uint64_t function_start, uint64_t address)
{
    const size_t longest_prologue = 64;
    size_t size;
    const uint8_t *code = image_bytes_at(image, function_start, &size);
    for (size_t at = 0; at + 7 <= size && at < MIN(address - function_start, longest_prologue);
         at++) {
        if (memcmp(code + at, "\x48\x83\xec", 3) == 0) // sub $byte, %rsp
            return code[at + 3];
        if (memcmp(code + at, "\x48\x81\xec", 3) == 0) // sub $long, %rsp
            return signed_32(code + at + 3);
        if (memcmp(code + at, "\x48\x83\xc4\x80", 4) == 0) // add $-128, %rsp
            return 128;
    }
    return 0;
}

bool code_grows_frame(const struct image *image, uint64_t function_start, uint64_t address)
{
    size_t size;
    const uint8_t *code = image_bytes_at(image, function_start, &size);
    for (size_t at = 0; at + 3 <= MIN(size, address - function_start); at++) {
        // "sub %reg, %rsp" or "mov %reg, %rsp", and "and $mask, %rsp".
        bool is_wide = (code[at] & 0xfb) == 0x48;
        bool from_register =
            (code[at + 1] == 0x29 || code[at + 1] == 0x89) && (code[at + 2] & 0xc7) == 0xc4;
        if (is_wide && (from_register || ((code[at + 1] & 0xfd) == 0x81 && code[at + 2] == 0xe4)))
            return true;
    }
    return false;
}

// glibc ends the unwind entry before a clone system call, since the child must not follow it. The
// parent still has its return address on top of the stack.
bool code_frame_shape(const struct image *image, uint64_t address, struct frame_shape *out)
{
    *out = (struct frame_shape){.cfa_bytes = sizeof(uint64_t), .return_bytes = sizeof(uint64_t)};
    // mov $number, %eax; syscall. Then a test, two jumps and the parent's ret.
    static const uint8_t calls[][7] = {
        {0xb8, SYS_clone & 0xff, SYS_clone >> 8, 0, 0, 0x0f, 0x05},
        {0xb8, SYS_clone3 & 0xff, SYS_clone3 >> 8, 0, 0, 0x0f, 0x05},
    };
    const size_t before = sizeof(*calls) + 7;
    const size_t window = before + 2;
    size_t size;
    const uint8_t *code = image_bytes_at(image, address - before, &size);
    return size >= window && (memmem(code, window, calls[0], sizeof(*calls)) ||
                              memmem(code, window, calls[1], sizeof(*calls)));
}

bool code_is_sigreturn(const struct image *image, uint64_t address)
{
    // mov $SYS_rt_sigreturn, %rax; syscall. In the kernel, the program counter is past both.
    static const uint8_t call[] = {0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0, 0, 0x0f, 0x05};
    size_t size;
    const uint8_t *code = image_bytes_at(image, address - sizeof(call), &size);
    return code && memmem(code, MIN(size, 2 * sizeof(call)), call, sizeof(call));
}

uint64_t code_plt_slot(const struct image *image, const GElf_Shdr *plt, uint64_t address)
{
    address -= (address - plt->sh_addr) % (plt->sh_entsize ? plt->sh_entsize : 16);
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    size_t size;
    const uint8_t *code = image_bytes_at(image, address, &size);
    if (size < sizeof(endbr64) + 3 + sizeof(int32_t))
        return 0;

    size_t at = memcmp(code, endbr64, sizeof(endbr64)) == 0 ? sizeof(endbr64) : 0;
    at += code[at] == BOUND_PREFIX;
    if (code[at] != GROUP_5 || code[at + 1] != JUMP_RIP_RELATIVE)
        return 0;
    return address + at + 2 + sizeof(int32_t) + signed_32(code + at + 2);
}
