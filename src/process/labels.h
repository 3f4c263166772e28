// process/labels.h: the labels that a program gives its threads. Each distinct nesting of labels is
// stored once, for good, and known by a number.
//
// A thread keeps its current number in a word just above its stack, where the kernel's copy of the
// stack takes it along. So a change is a store, and each sample has the label of its own moment.
//
// Any thread may call these at any time. They make no system call and take no lock.
#pragma once
#include <stdatomic.h>
#include <stdint.h>

typedef uint32_t label_id; // 0 is no label
typedef volatile uint64_t label_word;

enum {
    LABEL_MAX_COUNT = 1 << 16,
    LABEL_MAX_DEPTH = 16,
    LABEL_MAX_TEXT_BYTES = 255, // of "key=value"; a longer one is cut
    // Stand for one that did not fit, and for one that a sample does not show.
    LABEL_OVERFLOW = 1,
    LABEL_UNKNOWN,
    LABEL_FIRST,
};

struct label {
    label_id parent;
    uint32_t text_at;
    uint32_t length;
};

// Zeroed memory is an empty set. Only the part that is used gets touched.
struct labels {
    atomic_uint count;
    atomic_uint text_bytes;
    _Atomic(label_id) by_hash[2 * LABEL_MAX_COUNT];
    struct label all[LABEL_MAX_COUNT];
    char text[4 << 20];
};

// The label "key=value" within `parent`, or LABEL_OVERFLOW.
label_id labels_intern(struct labels *labels, label_id parent, const char *key, const char *value);

// NULL for a number that is no stored label.
const struct label *labels_get(const struct labels *labels, uint64_t id);
