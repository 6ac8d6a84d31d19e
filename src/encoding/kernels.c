/* The scalar kernels, which define the results of the others. */
#include "encoding/kernels_common.h"

PN_INLINE void unpack_words(const uint8_t *restrict packed, unsigned word_bits, unsigned width,
                            unsigned first, unsigned end, uint8_t *restrict out) {
    for (unsigned i = first * word_bits / 8; i < end * word_bits / 8; i++, out += PN_LANE_BYTES) {
        pn_unpack_step step = pn_unpack_step_at(packed, word_bits, width, i);
        for (size_t at = 0; at < PN_LANE_BYTES; at += 8) {
            uint64_t low = pn_load(step.low + at, 8) >> step.right & step.low_mask;
            uint64_t high = pn_load(step.high + at, 8) << step.left & step.high_mask;
            pn_store_uint(out + at, low | high, 8);
        }
    }
}

static void unpack(const uint8_t *packed, unsigned word_bits, unsigned width, unsigned first,
                   unsigned end, uint8_t *out) {
    switch (word_bits) {
    case 8: unpack_words(packed, 8, width, first, end, out); break;
    case 16: unpack_words(packed, 16, width, first, end, out); break;
    case 32: unpack_words(packed, 32, width, first, end, out); break;
    default: unpack_words(packed, 64, width, first, end, out);
    }
}

static void at_most(const uint16_t *levels, size_t count, uint16_t bound, uint64_t *bits) {
    for (size_t at = 0; at < count; at += 64) {
        uint64_t word = 0;
        for (size_t i = 0; i < pn_min(64, count - at); i++)
            word |= (uint64_t)(levels[at + i] <= bound) << i;
        bits[at / 64] = word;
    }
}

static size_t extract(const uint64_t *bits, const uint64_t *mask, size_t words, uint64_t *out) {
    size_t filled = 0;
    out[0] = 0;
    for (size_t w = 0; w < words; w++) {
        uint64_t packed = 0;
        size_t count = 0;
        for (uint64_t left = mask[w]; left; left &= left - 1)
            packed |= (uint64_t)((bits[w] & left & -left) != 0) << count++;
        filled = pn_append_word(out, filled, packed, count);
    }
    return filled;
}

static size_t rank(const uint64_t *starts, const uint64_t *items, size_t words, uint32_t base,
                   uint32_t *out) {
    return pn_rank_body(starts, items, words, base, out);
}

static uint32_t largest(const uint32_t *values, size_t count) {
    return pn_largest_body(values, count);
}

static bool ascend(const uint8_t *values, size_t count) {
    unsigned descents = 0;
    for (size_t i = 1; i < count; i++)
        descents |= pn_load(values + i * 4, 4) < pn_load(values + i * 4 - 4, 4);
    return !descents;
}

static void look_up(const uint32_t *codes, size_t count, const uint8_t *table, size_t table_size,
                    uint8_t *bits) {
    (void)table_size;
    for (size_t at = 0; at < count; at += 8) {
        unsigned byte = 0;
        for (size_t i = 0; i < pn_min(8, count - at); i++) byte |= table[codes[at + i]] & 1U << i;
        bits[at / 8] = (uint8_t)byte;
    }
}

static void fsst_decode(const pn_fsst *fsst, const uint8_t *codes, size_t count, uint16_t *starts,
                        uint64_t *escapes, uint8_t *out) {
    size_t size = 0;
    escapes[0] = 0;
    if (count > 64) memset(escapes, 0, pn_div_up(count, 64) * sizeof *escapes);
    for (size_t at = 0; at < count; at++) {
        starts[at] = (uint16_t)size;
        memcpy(out + size, &fsst->symbols[codes[at]], PN_FSST_SYMBOL_SIZE);
        size += fsst->lengths[codes[at]];
        if (codes[at] != PN_FSST_ESCAPE) continue;
        escapes[at / 64] |= (uint64_t)1 << at % 64;
        if (++at < count) starts[at] = (uint16_t)size++;
    }
    starts[count] = (uint16_t)size;
}

static void mark_pairs(const uint8_t *bytes, size_t count, const pn_pair_sets *sets,
                       uint64_t *bits) {
    for (size_t at = 0; at < count; at += 64) {
        uint64_t word = 0;
        for (size_t i = 0; i < pn_min(64, count - at); i++) {
            const uint8_t byte = bytes[at + i], next = bytes[at + i + 1];
            const bool is_pair = pn_bit(sets->first, byte) && pn_bit(sets->second, next);
            word |= (uint64_t)(is_pair || pn_bit(sets->alone, byte)) << i;
        }
        bits[at / 64] = word;
    }
}

const pn_decode_kernels pn_scalar_decoders = {unpack, at_most, extract,     rank,      largest,
                                              ascend, look_up, fsst_decode, mark_pairs};

const pn_decode_kernels *pn_decode_kernels_for(pn_isa isa) {
#if PN_X86_64
    if (isa == PN_ISA_AVX2) return &pn_avx2_decoders;
#elif PN_ARM64
    if (isa == PN_ISA_NEON) return &pn_neon_decoders;
#endif
    (void)isa;
    return &pn_scalar_decoders;
}
