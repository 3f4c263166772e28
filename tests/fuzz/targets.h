// fuzz/targets.h: feeds bytes to each parser. libFuzzer and the seeded property tests share these.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Each returns whether the input was accepted.
// Six words of layout, then one record.
bool fuzz_record(const uint8_t *bytes, size_t size);
// A perf.data file, which is read and folded.
bool fuzz_file(const uint8_t *bytes, size_t size);
bool fuzz_event(const uint8_t *bytes, size_t size);
// A folded file, a page or a pprof file, which is read and written again.
bool fuzz_stacks(const uint8_t *bytes, size_t size);
