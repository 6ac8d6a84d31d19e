/* What the scalar kernels and their vector twins share. */
#ifndef PN_ENCODING_KERNELS_COMMON_H
#define PN_ENCODING_KERNELS_COMMON_H

#include "encoding/bitpack.h"
#include "encoding/kernels.h"

extern const pn_decode_kernels pn_scalar_decoders;
extern const pn_decode_kernels pn_avx2_decoders;
extern const pn_decode_kernels pn_neon_decoders;

/* How to get one value of all lanes at once, in the order in which they are stored in the output.
 * Masks keep the lanes apart, so that one routine with
 * 64-bit shifts serves every word size:  (low >> right) & low_mask | (high << left) & high_mask */
typedef struct pn_unpack_step {
    const uint8_t *low, *high;
    unsigned right, left;
    uint64_t low_mask, high_mask;
} pn_unpack_step;

PN_INLINE pn_unpack_step pn_unpack_step_at(const uint8_t *packed, unsigned word_bits,
                                           unsigned width, unsigned step) {
    const unsigned groups = word_bits / 8;
    const unsigned r = (unsigned)pn_lane_order(step % groups * (8 / groups)) * 8 + step / groups;
    const uint64_t each_lane = UINT64_MAX / (UINT64_MAX >> (64 - word_bits));
    unsigned word = r * width / word_bits, shift = r * width % word_bits;
    unsigned low_bits = (unsigned)pn_min(width, word_bits - shift);
    uint64_t low_mask = (UINT64_MAX >> (64 - low_bits)) * each_lane;
    const uint8_t *low = packed + (size_t)word * PN_LANE_BYTES;
    return (pn_unpack_step){
        .low = low,
        .high = low_bits < width ? low + PN_LANE_BYTES : low,
        .right = shift,
        .left = low_bits % 64,
        .low_mask = low_mask,
        .high_mask = (UINT64_MAX >> (64 - width)) * each_lane & ~low_mask,
    };
}

/* Appends `count` bits, which are all that `bits` has set, after `filled` bits of `out`. */
PN_INLINE size_t pn_append_word(uint64_t *out, size_t filled, uint64_t bits, size_t count) {
    size_t used = filled % 64;
    out[filled / 64] |= bits << used;
    out[filled / 64 + 1] = bits >> 1 >> (63 - used);
    return filled + count;
}

PN_INLINE size_t pn_rank_body(const uint64_t *starts, const uint64_t *items, size_t words,
                              uint32_t base, uint32_t *out) {
    size_t count = 0;
    for (size_t w = 0; w < words; w++) {
        uint64_t left = starts[w];
        size_t end = count + (size_t)__builtin_popcountll(left);
        /* Four at a time, past the end if need be: a branch per bit would be mispredicted. */
        for (; count < end; count += 4) {
            for (size_t i = 0; i < 4; i++, left &= left - 1)
                out[count + i] =
                    base + (uint32_t)__builtin_popcountll(items[w] & ~left & (left - 1));
        }
        count = end;
        base += (uint32_t)__builtin_popcountll(items[w]);
    }
    out[count] = base;
    return count;
}

PN_INLINE uint32_t pn_largest_body(const uint32_t *values, size_t count) {
    uint32_t largest = 0;
    for (size_t i = 0; i < count; i++) largest = values[i] > largest ? values[i] : largest;
    return largest;
}

/* Whole symbols are stored, each over the end of the last. The 16 places are loaded before the
 * first store, because some processors hold a load back until all earlier stores have addresses. */
PN_INLINE void pn_write_16_symbols(const uint64_t *symbols, const uint8_t *codes,
                                   const uint16_t *starts, uint8_t *out) {
    uint64_t places[4];
    for (size_t i = 0; i < 4; i++) places[i] = pn_load(starts + i * 4, 8);
#pragma GCC unroll 16
    for (size_t i = 0; i < 16; i++)
        memcpy(out + (uint16_t)(places[i / 4] >> i % 4 * 16), &symbols[codes[i]],
               PN_FSST_SYMBOL_SIZE);
}

/* The vector kernels find the places of some codes while they store the symbols of those this far
 * behind, since the two keep different parts of a processor busy. */
enum { PN_FSST_LAG = 64 };

#endif
