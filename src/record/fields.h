// record/fields.h: the fields of every record, as tables. Private to this folder.
#pragma once
#include "record/record.h"

enum field_kind {
    FIELD_END,
    FIELD_DECIMAL, // these three are `size` bytes wide
    FIELD_SIGNED,
    FIELD_HEX,
    FIELD_BYTES, // `size` of them, or the rest of the record
    FIELD_TEXT,
    FIELD_WORDS,  // the rest
    FIELD_LIST,   // a count, then that many items of `size` words
    FIELD_BLOB,   // a length that is `size` bytes wide, then the bytes
    FIELD_COUNTS, // in the event's read format
    FIELD_BRANCHES,
    FIELD_USER_REGISTERS,
    FIELD_INTERRUPT_REGISTERS,
    FIELD_STACK,
    FIELD_BUILD_ID, // 20 bytes, then their number
    FIELD_IDENTITY, // of a mapped file: its device and inode, or its build id
};

struct field {
    const char *name; // NULL for padding
    uint8_t kind;
    uint8_t size;
    uint16_t to;   // its offset in struct record; 0 if it is not kept
    uint64_t when; // the sample_type bits that bring it, if any
};

struct record_type {
    const char *name;
    const struct field *fields;
};

extern const struct record_type RECORD_TYPE_TABLE[RECORD_TYPES];
extern const struct field SAMPLE_ID_FIELDS[];
extern const struct field IDENTITY_FIELDS[2][5]; // without and with a build id
