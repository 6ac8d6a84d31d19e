/* The decoding kernels for AVX2. */
#include "encoding/kernels_common.h"

#if PN_X86_64
#include <immintrin.h>

PN_TARGET_AVX2 PN_INLINE __m256i load(const void *from) { return _mm256_loadu_si256(from); }

PN_TARGET_AVX2 PN_INLINE void unpack_words(const uint8_t *packed, unsigned word_bits,
                                           unsigned width, unsigned first, unsigned end,
                                           uint8_t *out) {
    for (unsigned i = first * word_bits / 8; i < end * word_bits / 8; i++, out += PN_LANE_BYTES) {
        pn_unpack_step step = pn_unpack_step_at(packed, word_bits, width, i);
        const __m256i right = _mm256_set1_epi64x(step.right), left = _mm256_set1_epi64x(step.left);
        const __m256i low_mask = _mm256_set1_epi64x((int64_t)step.low_mask);
        const __m256i high_mask = _mm256_set1_epi64x((int64_t)step.high_mask);
        for (size_t at = 0; at < PN_LANE_BYTES; at += 32) {
            __m256i low = _mm256_and_si256(_mm256_srlv_epi64(load(step.low + at), right), low_mask);
            __m256i high =
                _mm256_and_si256(_mm256_sllv_epi64(load(step.high + at), left), high_mask);
            _mm256_storeu_si256((void *)(out + at), _mm256_or_si256(low, high));
        }
    }
}

PN_TARGET_AVX2 PN_INLINE __m256i shift_right(__m256i words, unsigned word_bits, unsigned by) {
    const __m128i count = _mm_cvtsi32_si128((int)by);
    return word_bits == 16   ? _mm256_srl_epi16(words, count)
           : word_bits == 32 ? _mm256_srl_epi32(words, count)
                             : _mm256_srl_epi64(words, count);
}

PN_TARGET_AVX2 PN_INLINE __m256i shift_left(__m256i words, unsigned word_bits, unsigned by) {
    const __m128i count = _mm_cvtsi32_si128((int)by);
    return word_bits == 16   ? _mm256_sll_epi16(words, count)
           : word_bits == 32 ? _mm256_sll_epi32(words, count)
                             : _mm256_sll_epi64(words, count);
}

/* Words of these sizes have shifts of their own, so one mask serves all the steps. */
PN_TARGET_AVX2 PN_INLINE void unpack_wide_words(const uint8_t *packed, unsigned word_bits,
                                                unsigned width, unsigned first, unsigned end,
                                                uint8_t *out) {
    const unsigned groups = word_bits / 8;
    const uint64_t each_lane = UINT64_MAX / (UINT64_MAX >> (64 - word_bits));
    const __m256i mask = _mm256_set1_epi64x((int64_t)((UINT64_MAX >> (64 - width)) * each_lane));
    for (unsigned strip = first; strip < end; strip++) {
        for (unsigned group = 0; group < groups; group++, out += PN_LANE_BYTES) {
            const unsigned bit =
                ((unsigned)pn_lane_order(group * (8 / groups)) * 8 + strip) * width;
            const unsigned shift = bit % word_bits;
            const uint8_t *low = packed + (size_t)(bit / word_bits) * PN_LANE_BYTES;
            __m256i values[PN_LANE_BYTES / 32];
            for (size_t i = 0; i < PN_COUNT(values); i++)
                values[i] = shift_right(load(low + i * 32), word_bits, shift);
            for (size_t i = 0; shift + width > word_bits && i < PN_COUNT(values); i++)
                values[i] |=
                    shift_left(load(low + PN_LANE_BYTES + i * 32), word_bits, word_bits - shift);
            for (size_t i = 0; i < PN_COUNT(values); i++)
                _mm256_storeu_si256((void *)(out + i * 32), values[i] & mask);
        }
    }
}

PN_TARGET_AVX2 static void unpack(const uint8_t *packed, unsigned word_bits, unsigned width,
                                  unsigned first, unsigned end, uint8_t *out) {
    switch (word_bits) {
    case 8: unpack_words(packed, 8, width, first, end, out); break;
    case 16: unpack_wide_words(packed, 16, width, first, end, out); break;
    case 32: unpack_wide_words(packed, 32, width, first, end, out); break;
    default: unpack_wide_words(packed, 64, width, first, end, out);
    }
}

PN_TARGET_AVX2 PN_INLINE uint64_t at_most_32(const uint16_t *levels, __m256i bounds) {
    __m256i first = _mm256_cmpeq_epi16(_mm256_max_epu16(load(levels), bounds), bounds);
    __m256i second = _mm256_cmpeq_epi16(_mm256_max_epu16(load(levels + 16), bounds), bounds);
    __m256i bytes = _mm256_permute4x64_epi64(_mm256_packs_epi16(first, second), 0xd8);
    return (uint32_t)_mm256_movemask_epi8(bytes);
}

PN_TARGET_AVX2 static void at_most(const uint16_t *levels, size_t count, uint16_t bound,
                                   uint64_t *bits) {
    const __m256i bounds = _mm256_set1_epi16((int16_t)bound);
    size_t at = 0;
#pragma GCC unroll 4
    for (; count - at >= 32; at += 32)
        pn_store_uint((uint8_t *)bits + at / 8, at_most_32(levels + at, bounds), 4);
    uint64_t rest = 0;
    pn_scalar_decoders.at_most(levels + at, count - at, bound, &rest);
    if (count % 64) bits[at / 64] = at % 64 ? rest << 32 | (uint32_t)bits[at / 64] : rest;
}

PN_TARGET_AVX2 static size_t extract(const uint64_t *bits, const uint64_t *mask, size_t words,
                                     uint64_t *out) {
    size_t filled = 0;
    out[0] = 0;
    for (size_t w = 0; w < words; w++)
        filled = pn_append_word(out, filled, _pext_u64(bits[w], mask[w]),
                                (size_t)__builtin_popcountll(mask[w]));
    return filled;
}

#define FOR_4(f, n) f(n), f((n) + 1), f((n) + 2), f((n) + 3)
#define FOR_16(f, n) FOR_4(f, n), FOR_4(f, (n) + 4), FOR_4(f, (n) + 8), FOR_4(f, (n) + 12)
#define FOR_64(f, n) FOR_16(f, n), FOR_16(f, (n) + 16), FOR_16(f, (n) + 32), FOR_16(f, (n) + 48)
#define FOR_128(f, n) FOR_64(f, n), FOR_64(f, (n) + 64)
#define FOR_BITS(f, b) (f(b, 1) | f(b, 2) | f(b, 3) | f(b, 4) | f(b, 5) | f(b, 6) | f(b, 7))
#define ONES_BELOW(b, i) __builtin_popcount((b) % (1 << (i)))
#define COUNT_AT(b, i) ((uint64_t)ONES_BELOW(b, i) << 8 * (i))
#define PLACE_OF(b, i) ((uint64_t)((b) >> (i)&1) * (i) << 8 * ONES_BELOW(b, i))
#define COUNTS(b) FOR_BITS(COUNT_AT, b)
#define PLACES(b) FOR_BITS(PLACE_OF, b)

/* For each byte, in 8 bytes: how many bits are set below each bit, which the top one cannot change;
 * and where the set bits are. */
static const uint64_t COUNTS_IN[128] = {FOR_128(COUNTS, 0)};
static const uint64_t PLACES_IN[256] = {FOR_128(PLACES, 0), FOR_128(PLACES, 128)};

/* A byte of starts at a time, unless they are so few that finding each is faster. */
PN_TARGET_AVX2 static size_t rank(const uint64_t *starts, const uint64_t *items, size_t words,
                                  uint32_t base, uint32_t *out) {
    size_t count = 0;
    for (size_t w = 0; w < words; w++) count += (size_t)__builtin_popcountll(starts[w]);
    if (count < words * 6) return pn_rank_body(starts, items, words, base, out);
    for (size_t w = 0; w < words; w++) {
        uint64_t some_starts = starts[w], some_items = items[w];
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++, some_starts >>= 8, some_items >>= 8) {
            const __m128i ranks =
                _mm_shuffle_epi8(_mm_loadl_epi64((const void *)&COUNTS_IN[some_items & 0x7f]),
                                 _mm_loadl_epi64((const void *)&PLACES_IN[some_starts & 0xff]));
            _mm256_storeu_si256((void *)out, _mm256_add_epi32(_mm256_cvtepu8_epi32(ranks),
                                                              _mm256_set1_epi32((int)base)));
            out += __builtin_popcountll(some_starts & 0xff);
            base += (uint32_t)__builtin_popcountll(some_items & 0xff);
        }
    }
    *out = base;
    return count;
}

PN_TARGET_AVX2 static uint32_t largest(const uint32_t *values, size_t count) {
    __m256i most = _mm256_setzero_si256();
    size_t at = 0;
    for (; count - at >= 32; at += 32) {
        const __m256i low = _mm256_max_epu32(load(values + at), load(values + at + 8));
        const __m256i high = _mm256_max_epu32(load(values + at + 16), load(values + at + 24));
        most = _mm256_max_epu32(most, _mm256_max_epu32(low, high));
    }
    uint32_t lanes[8];
    _mm256_storeu_si256((void *)lanes, most);
    return (uint32_t)pn_max(pn_largest_body(lanes, 8), pn_largest_body(values + at, count - at));
}

PN_TARGET_AVX2 static bool ascend(const uint8_t *values, size_t count) {
    __m256i descents = _mm256_setzero_si256();
    size_t at = 0;
#pragma GCC unroll 4
    for (; count - at > 8; at += 8) {
        __m256i next = load(values + at * 4 + 4);
        descents = _mm256_or_si256(
            descents, _mm256_xor_si256(_mm256_max_epu32(load(values + at * 4), next), next));
    }
    return _mm256_testz_si256(descents, descents) &&
           pn_scalar_decoders.ascend(values + at * 4, count - at);
}

/* 32 codes below 256, as bytes in order. */
PN_TARGET_AVX2 PN_INLINE __m256i narrow(const uint32_t *codes) {
    __m256i first = _mm256_packus_epi32(load(codes), load(codes + 8));
    __m256i second = _mm256_packus_epi32(load(codes + 16), load(codes + 24));
    return _mm256_permutevar8x32_epi32(_mm256_packus_epi16(first, second),
                                       _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

/* A table of up to 128 entries fits one register as bits: a shuffle finds a code's byte, and
 * another its bit. */
PN_TARGET_AVX2 static size_t look_up_small(const uint32_t *codes, size_t count,
                                           const uint8_t *table, size_t table_size, uint8_t *bits) {
    uint8_t packed[16] = {0};
    for (size_t i = 0; i < table_size; i++) packed[i / 8] |= (uint8_t)(table[i] & 1U << (i % 8));
    const __m256i bytes = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)packed));
    const __m256i bit_of = _mm256_set1_epi64x((int64_t)0x8040201008040201);
    size_t at = 0;
    for (; count - at >= 32; at += 32) {
        __m256i code = narrow(codes + at);
        __m256i index = _mm256_and_si256(_mm256_srli_epi16(code, 3), _mm256_set1_epi8(15));
        __m256i bit = _mm256_shuffle_epi8(bit_of, code);
        __m256i found = _mm256_and_si256(_mm256_shuffle_epi8(bytes, index), bit);
        pn_store_uint(bits + at / 8, (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(found, bit)),
                      4);
    }
    return at;
}

PN_TARGET_AVX2 static void look_up(const uint32_t *codes, size_t count, const uint8_t *table,
                                   size_t table_size, uint8_t *bits) {
    size_t at = table_size <= 128 ? look_up_small(codes, count, table, table_size, bits) : 0;
    for (; count - at >= 8; at += 8) {
        __m256i found = _mm256_i32gather_epi32((const void *)table, load(codes + at), 1);
        bits[at / 8] =
            (uint8_t)_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_slli_epi32(found, 24)));
    }
    pn_scalar_decoders.look_up(codes + at, count - at, table, table_size, bits + at / 8);
}

PN_TARGET_AVX2 PN_INLINE __m256i load_twice(const void *from) {
    return _mm256_broadcastsi128_si256(_mm_loadu_si128(from));
}

/* The 256 lengths as 8 tables for a shuffle, with those from 128 on in the high nibbles. A shuffle
 * gives 0 for a negative index, so a code meets its own table and all before it. Each is therefore
 * stored as its difference from the last. */
typedef struct length_tables {
    __m256i steps[8];
} length_tables;

PN_TARGET_AVX2 PN_INLINE length_tables tables_of(const uint8_t *lengths) {
    length_tables tables;
    __m256i last = _mm256_setzero_si256();
    for (size_t i = 0; i < 8; i++) {
        const __m256i both =
            load_twice(lengths + i * 16) | _mm256_slli_epi16(load_twice(lengths + 128 + i * 16), 4);
        tables.steps[i] = both ^ last;
        last = both;
    }
    return tables;
}

PN_TARGET_AVX2 PN_INLINE __m256i lengths_of(const length_tables *tables, __m256i codes) {
    __m256i index = codes & _mm256_set1_epi8(127), both = _mm256_setzero_si256();
    for (size_t i = 0; i < 8; i++, index = _mm256_sub_epi8(index, _mm256_set1_epi8(16)))
        both ^= _mm256_shuffle_epi8(tables->steps[i], index);
    return _mm256_blendv_epi8(both, _mm256_srli_epi16(both, 4), codes) & _mm256_set1_epi8(15);
}

/* Stores `base` plus the running sums of 32 lengths, and returns the last in every lane. */
PN_TARGET_AVX2 PN_INLINE __m256i store_sums(__m256i sums, __m256i base, uint16_t *out) {
    sums = _mm256_add_epi8(sums, _mm256_slli_si256(sums, 1));
    sums = _mm256_add_epi8(sums, _mm256_slli_si256(sums, 2));
    sums = _mm256_add_epi8(sums, _mm256_slli_si256(sums, 4));
    sums = _mm256_add_epi8(sums, _mm256_slli_si256(sums, 8));
    const __m256i totals = _mm256_shuffle_epi8(sums, _mm256_set1_epi16(15 - 256));
    const __m256i low = _mm256_cvtepu8_epi16(_mm256_castsi256_si128(sums));
    const __m256i high = _mm256_cvtepu8_epi16(_mm256_extracti128_si256(sums, 1));
    _mm256_storeu_si256((void *)out, _mm256_add_epi16(base, low));
    base = _mm256_add_epi16(base, _mm256_permute2x128_si256(totals, totals, 0x00));
    _mm256_storeu_si256((void *)(out + 16), _mm256_add_epi16(base, high));
    return _mm256_add_epi16(base, _mm256_permute2x128_si256(totals, totals, 0x11));
}

/* Takes every 255 for an escape. Text has no literal 255; the scalar twin sees to bytes that do. */
PN_TARGET_AVX2 static void fsst_decode(const pn_fsst *fsst, const uint8_t *codes, size_t count,
                                       uint16_t *starts, uint64_t *escapes, uint8_t *out) {
    const length_tables tables = tables_of(fsst->lengths);
    __m256i base = _mm256_setzero_si256(), last = base, doubled = base;
    starts[0] = 0;
    escapes[count / 64] = 0;
    for (size_t at = 0; at < count + PN_FSST_LAG; at += 32) {
        if (at < count) {
            const __m256i some = load(codes + at);
            const __m256i is_escape = _mm256_cmpeq_epi8(some, _mm256_set1_epi8(-1));
            const __m256i is_literal =
                _mm256_alignr_epi8(is_escape, _mm256_permute2x128_si256(last, is_escape, 0x21), 15);
            last = is_escape;
            doubled |= is_escape & is_literal;
            pn_store_uint((uint8_t *)escapes + at / 8, (uint32_t)_mm256_movemask_epi8(is_escape),
                          4);
            base = store_sums(_mm256_sub_epi8(lengths_of(&tables, some | is_literal), is_literal),
                              base, starts + at + 1);
        }
        if (at < PN_FSST_LAG) continue;
        const size_t behind = at - PN_FSST_LAG;
        pn_write_16_symbols(fsst->symbols, codes + behind, starts + behind, out);
        pn_write_16_symbols(fsst->symbols, codes + behind + 16, starts + behind + 16, out);
    }
    if (!_mm256_testz_si256(doubled, doubled))
        pn_scalar_decoders.fsst_decode(fsst, codes, count, starts, escapes, out);
}

/* Not 0 for the bytes that are in the set. */
PN_TARGET_AVX2 PN_INLINE __m256i bits_in(const uint8_t *set, __m256i bytes) {
    const __m256i bit_of = _mm256_set1_epi64x((int64_t)0x8040201008040201);
    const __m256i index = _mm256_srli_epi16(bytes, 3) & _mm256_set1_epi8(15);
    return _mm256_shuffle_epi8(bit_of, bytes & _mm256_set1_epi8(7)) &
           _mm256_blendv_epi8(_mm256_shuffle_epi8(load_twice(set), index),
                              _mm256_shuffle_epi8(load_twice(set + 16), index), bytes);
}

PN_TARGET_AVX2 PN_INLINE uint64_t unmarked_32(const uint8_t *bytes, const pn_pair_sets *sets) {
    const __m256i some = load(bytes), next = load(bytes + 1);
    const __m256i found = bits_in(sets->alone, some) |
                          _mm256_min_epu8(bits_in(sets->first, some), bits_in(sets->second, next));
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(found, _mm256_setzero_si256()));
}

PN_TARGET_AVX2 static void mark_pairs(const uint8_t *bytes, size_t count, const pn_pair_sets *sets,
                                      uint64_t *restrict bits) {
    size_t at = 0;
    for (; at + 32 < count; at += 64)
        bits[at / 64] = ~(unmarked_32(bytes + at, sets) | unmarked_32(bytes + at + 32, sets) << 32);
    if (at < count) bits[at / 64] = ~unmarked_32(bytes + at, sets);
}

const pn_decode_kernels pn_avx2_decoders = {unpack, at_most, extract,     rank,      largest,
                                            ascend, look_up, fsst_decode, mark_pairs};

#endif
