/* Seeded random numbers, the same on every machine. */
#ifndef PN_VECTOR_RANDOM_H
#define PN_VECTOR_RANDOM_H

#include "base/common.h"

/* SplitMix64. Any number is a seed. */
static inline uint64_t pn_random_next(uint64_t *state) {
    uint64_t word = *state += 0x9e3779b97f4a7c15;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return word ^ word >> 31;
}

static inline uint64_t pn_random_below(uint64_t *state, uint64_t end) {
    return (uint64_t)((pn_uint128)pn_random_next(state) * end >> 64);
}

/* From 0 up to, but not including, 1. */
static inline double pn_random_fraction(uint64_t *state) {
    return (double)(pn_random_next(state) >> 11) * 0x1p-53;
}

/* The seed of one of several jobs, which may then run in any order. */
static inline uint64_t pn_random_branch(uint64_t seed, uint64_t job) {
    uint64_t state = pn_random_next(&seed) ^ job;
    return pn_random_next(&state);
}

#endif
