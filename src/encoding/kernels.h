/* The inner loops of decoding. Bitmaps here are whole 64-bit words, and every input and output has
 * PN_SLACK after it. */
#ifndef PN_ENCODING_KERNELS_H
#define PN_ENCODING_KERNELS_H

#include "base/cpu.h"
#include "encoding/fsst.h"

/* Sets of bytes, as bitmaps. */
typedef struct pn_pair_sets {
    uint8_t alone[32], first[32], second[32];
} pn_pair_sets;

typedef struct pn_decode_kernels {
    /* Of a block of 1024 values of `word_bits` each, packed to `width` bits, from 1 to word_bits:
     * the strips from `first` up to `end`. See encoding/bitpack.h. */
    void (*unpack)(const uint8_t *packed, unsigned word_bits, unsigned width, unsigned first,
                   unsigned end, uint8_t *out);
    /* Bit i is set where levels[i] <= bound. The bits that pad the last word are clear. */
    void (*at_most)(const uint16_t *levels, size_t count, uint16_t bound, uint64_t *bits);
    /* Packs together those of `bits` that `mask` selects, and returns how many they are. */
    size_t (*extract)(const uint64_t *bits, const uint64_t *mask, size_t words, uint64_t *out);
    /* For each set bit of `starts`, and then for the end, writes `base` plus the number of `items`
     * before it. Returns the number of starts. */
    size_t (*rank)(const uint64_t *starts, const uint64_t *items, size_t words, uint32_t base,
                   uint32_t *out);
    uint32_t (*largest)(const uint32_t *values, size_t count);
    /* Whether no u32, at any alignment, is below the one before it. */
    bool (*ascend)(const uint8_t *values, size_t count);
    /* Bit i is set where the byte table[codes[i]] is 0xff rather than 0. */
    void (*look_up)(const uint32_t *codes, size_t count, const uint8_t *table, size_t table_size,
                    uint8_t *bits);
    /* Writes the symbols of fewer than 8192 FSST codes to `out`, which has pn_fsst_room(). Gives
     * where the output of each code starts and then where it ends, and a bit for each escape, whose
     * literal is left for the caller to write. What follows those means nothing. */
    void (*fsst_decode)(const pn_fsst *fsst, const uint8_t *codes, size_t count, uint16_t *starts,
                        uint64_t *escapes, uint8_t *out);
    /* Bit i is set where bytes[i] is in sets->alone, or in sets->first with bytes[i + 1] in
     * sets->second. The padding bits mean nothing. */
    void (*mark_pairs)(const uint8_t *bytes, size_t count, const pn_pair_sets *sets,
                       uint64_t *bits);
} pn_decode_kernels;

/* The bytes that decoding so many FSST codes may write. */
#define pn_fsst_room(count) (((count) + 32) * PN_FSST_SYMBOL_SIZE)

const pn_decode_kernels *pn_decode_kernels_for(pn_isa isa);

static inline const pn_decode_kernels *pn_decoders(void) {
    return pn_decode_kernels_for(pn_cpu_isa());
}

#endif
