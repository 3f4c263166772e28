// unwind/rule.h: how to step out of the frame at one address, learnt from libunwind once.
#pragma once
#include "base/cpu.h"
#include "process/maps.h"

// The CFA is the caller's stack pointer.
enum rule_kind {
    RULE_FROM_SP,       // CFA = sp + cfa_words
    RULE_FROM_FP,       // CFA = fp + cfa_words
    RULE_LINK_REGISTER, // CFA = sp + cfa_words, and the return address is still in its register
    RULE_LIBUNWIND,     // anything else that a table says, such as a realigned stack
    RULE_FRAME_POINTER, // no table: the frame pointer is trusted if it looks right
    RULE_SIGNAL,        // the interrupted registers are on the stack
    RULE_OUTERMOST,
    RULE_DEAD_END,    // a real frame whose caller cannot be found
    RULE_NOT_A_FRAME, // no call returns here
};

enum {
    RULE_FP_BITS = 4,
    RULE_RETURN_BITS = CPU_HAS_LINK_REGISTER ? 12 : 1,
    RULE_CFA_BITS = 24 - RULE_RETURN_BITS,
};

// Packed to be the value of a hash table, so that a step costs one cache line.
union rule {
    struct {
        site_id site;
        unsigned kind : 4;
        unsigned fp_words : RULE_FP_BITS;         // below the return address; 0 if fp is unchanged
        unsigned return_words : RULE_RETURN_BITS; // below the CFA
        unsigned cfa_words : RULE_CFA_BITS;
    };
    uint64_t packed;
};

// `pc` is a return address if `is_return`, and else where the thread was interrupted.
union rule rule_learn(struct maps *maps, uint64_t pc, bool is_return);
