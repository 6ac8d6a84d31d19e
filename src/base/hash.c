#include "base/hash.h"

#include "base/cursor.h"

static const uint64_t PRIME_1 = 0x9e3779b185ebca87, PRIME_2 = 0xc2b2ae3d27d4eb4f,
                      PRIME_3 = 0x165667b19e3779f9, PRIME_4 = 0x85ebca77c2b2ae63,
                      PRIME_5 = 0x27d4eb2f165667c5;

static uint64_t rotate(uint64_t word, unsigned by) { return word << by | word >> (64 - by); }

static uint64_t absorb(uint64_t lane, uint64_t word) {
    return rotate(lane + word * PRIME_2, 31) * PRIME_1;
}

/* Consumes 32 bytes at a time, in four lanes. */
static uint64_t hash_stripes(pn_cursor *in, uint64_t seed) {
    uint64_t lanes[4] = {seed + PRIME_1 + PRIME_2, seed + PRIME_2, seed, seed - PRIME_1};
    while (in->left >= 32) {
        const uint8_t *stripe = pn_cursor_bytes(in, 32).data;
        for (size_t i = 0; i < 4; i++) lanes[i] = absorb(lanes[i], pn_load(stripe + i * 8, 8));
    }
    uint64_t hash =
        rotate(lanes[0], 1) + rotate(lanes[1], 7) + rotate(lanes[2], 12) + rotate(lanes[3], 18);
    for (size_t i = 0; i < 4; i++) hash = (hash ^ absorb(0, lanes[i])) * PRIME_1 + PRIME_4;
    return hash;
}

uint64_t pn_hash(const void *bytes, size_t size, uint64_t seed) {
    pn_cursor in = pn_cursor_over((pn_bytes){bytes, size});
    uint64_t hash = (size >= 32 ? hash_stripes(&in, seed) : seed + PRIME_5) + size;
    while (in.left >= 8)
        hash = rotate(hash ^ absorb(0, pn_cursor_u64le(&in)), 27) * PRIME_1 + PRIME_4;
    if (in.left >= 4) hash = rotate(hash ^ pn_cursor_u32le(&in) * PRIME_1, 23) * PRIME_2 + PRIME_3;
    while (in.left) hash = rotate(hash ^ pn_cursor_u8(&in) * PRIME_5, 11) * PRIME_1;
    hash = (hash ^ hash >> 33) * PRIME_2;
    hash = (hash ^ hash >> 29) * PRIME_3;
    return hash ^ hash >> 32;
}
