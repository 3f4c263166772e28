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

bool code_is_at_clone(const struct image *image, uint64_t address)
{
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

uint64_t code_plt_slot(const struct image *image, uint64_t address)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    int32_t distance;
    size_t size;
    const uint8_t *code = image_bytes_at(image, address, &size);
    if (size < sizeof(endbr64) + 3 + sizeof(distance))
        return 0;

    size_t at = memcmp(code, endbr64, sizeof(endbr64)) == 0 ? sizeof(endbr64) : 0;
    at += code[at] == BOUND_PREFIX;
    if (code[at] != GROUP_5 || code[at + 1] != JUMP_RIP_RELATIVE)
        return 0;
    memcpy(&distance, code + at + 2, sizeof(distance));
    return address + at + 2 + sizeof(distance) + (uint64_t)(int64_t)distance;
}
