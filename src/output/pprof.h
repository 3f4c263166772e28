// output/pprof.h: pprof's profile.proto, gzipped. The two halves of PPROF_FORMAT.
//
// Joined gzip members are one stream and joined protocol buffers are one message, so the file can
// be added to. An addition only has to know how many strings and ids came before it; each ends with
// an empty gzip member whose header says so.
#pragma once
#include "output/format.h"

// Field numbers, by message.
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD
};
enum {
    VALUE_TYPE = 1,
    VALUE_UNIT
};
enum {
    SAMPLE_LOCATION = 1,
    SAMPLE_VALUE,
    SAMPLE_LABEL
};
enum {
    LABEL_KEY = 1,
    LABEL_TEXT
};
enum {
    ITEM_ID = 1
}; // of a mapping, a location or a function
enum {
    MAPPING_START = 2,
    MAPPING_LIMIT,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_INLINE_FRAMES = 10
};
enum {
    LOCATION_MAPPING = 2,
    LOCATION_ADDRESS,
    LOCATION_LINE
};
enum {
    LINE_FUNCTION = 1,
    LINE_NUMBER
};
enum {
    FUNCTION_NAME = 2,
    FUNCTION_SYSTEM_NAME,
    FUNCTION_FILE
};

enum wire_type {
    WIRE_NUMBER = 0,
    WIRE_8_BYTES = 1,
    WIRE_BYTES = 2,
    WIRE_4_BYTES = 5
};

// The sample label that holds the thread's name.
#define THREAD_LABEL "thread"
// zlib's way to ask for gzip framing.
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)

// Reads any producer's file. Counts are each sample's first value.
int pprof_read(struct input_stream in, struct stacks *out, struct error *err);
