// base/random.h: integer hashing, and random numbers that are good enough to sample by.
#pragma once
#include <stdint.h>

static inline uint64_t hash_mix(uint64_t value)
{
    __uint128_t product = (__uint128_t)value * UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

// Uniform in [0, limit). Any value will do as the first *state.
static inline uint64_t random_below(uint64_t *state, uint64_t limit)
{
    *state += UINT64_C(0xa0761d6478bd642f);
    return (uint64_t)(((__uint128_t)hash_mix(hash_mix(*state)) * limit) >> 64);
}
