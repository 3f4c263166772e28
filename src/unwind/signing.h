// unwind/signing.h: hides pointer authentication from libunwind, which before 1.7 gives up on any
// function that signs its return address. The unwinder strips the signature itself.
#pragma once
#include <stddef.h>
#include <stdint.h>

// Turns each DW_CFA_AARCH64_negate_ra_state among an entry's instructions into a DW_CFA_nop.
void signing_erase(uint8_t *instructions, size_t size);
