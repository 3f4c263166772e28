// unwind/rule.h: how to step out of the frame at one address, learnt from libunwind once.
#pragma once
#include "process/maps.h"

// The CFA is the caller's stack pointer. The return address is in the word below it.
enum rule_kind {
    RULE_FROM_SP,       // CFA = sp + cfa_words
    RULE_FROM_FP,       // CFA = fp + cfa_words
    RULE_FRAME_POINTER, // no table: the frame pointer is trusted if it looks right
    RULE_LIBUNWIND,     // anything else that a table says: signal frames, realigned stacks
    RULE_OUTERMOST,
    RULE_DEAD_END,    // a real frame whose caller cannot be found
    RULE_NOT_A_FRAME, // no call returns here
};

// Packed to be the value of a hash table, so that a step costs one cache line.
union rule {
    struct {
        site_id site;
        uint16_t cfa_words;
        uint8_t fp_words; // how far below the CFA the caller's fp is; 0 if it is unchanged
        uint8_t kind;
    };
    uint64_t packed;
};

// `pc` is a return address if `is_return`, and else where the thread was interrupted.
union rule rule_learn(struct maps *maps, uint64_t pc, bool is_return);
