/* Seeded choices. */
#ifndef FUZZ_RANDOM_H
#define FUZZ_RANDOM_H

#include "base/hash.h"

typedef struct dice {
    uint64_t seed, throws;
} dice;

/* From 0 to below `bound`, or 0 if that is. */
static inline uint64_t roll(dice *d, uint64_t bound) {
    d->throws++;
    return bound ? pn_hash(&d->throws, sizeof d->throws, d->seed) % bound : 0;
}

static inline bool one_in(dice *d, uint64_t chances) { return roll(d, chances) == 0; }

/* A number that is likely to be handled wrongly where `number` is handled rightly. */
static inline uint64_t awkward_number(dice *d, uint64_t number) {
    static const unsigned EDGES[] = {7, 8, 15, 16, 31, 32, 32, 61, 63};
    switch (roll(d, 8)) {
    case 0: return roll(d, 10);
    case 1: return number + roll(d, 5) - 2;
    case 2: return one_in(d, 2) ? number * 2 : number / 2;
    case 3: return number ^ (uint64_t)1 << roll(d, 64);
    case 4: return (uint64_t)1 << roll(d, one_in(d, 2) ? 8 : 64);
    case 5: return ((uint64_t)1 << EDGES[roll(d, PN_COUNT(EDGES))]) - roll(d, 3);
    case 6: return UINT64_MAX - roll(d, 3);
    default: return roll(d, 300);
    }
}

#endif
