/* A random order of the numbers below some count, which takes no memory: a Feistel network over the
 * next power of four, applied again to any result that is too large. */
#ifndef PN_EXEC_SCAN_PERMUTATION_H
#define PN_EXEC_SCAN_PERMUTATION_H

#include "vector/random.h"

static inline uint64_t pn_permute(uint64_t seed, uint64_t count, uint64_t number) {
    enum { ROUNDS = 8, FEWEST_BITS = 3 }; /* a narrower network favours some orders */
    const unsigned bits =
        (unsigned)pn_max((65 - __builtin_clzll((count - 1) | 1)) / 2, FEWEST_BITS);
    const uint64_t mask = ((uint64_t)1 << bits) - 1;
    do {
        uint64_t left = number >> bits, right = number & mask;
        for (uint64_t round = 0; round < ROUNDS; round++) {
            uint64_t state = seed ^ (round << 32 | right);
            const uint64_t mixed = left ^ (pn_random_next(&state) & mask);
            left = right;
            right = mixed;
        }
        number = left << bits | right;
    } while (number >= count);
    return number;
}

#endif
