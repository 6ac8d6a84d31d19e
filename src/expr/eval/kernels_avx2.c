/* The AVX2 kernels. They take 32 rows at a time, and leave the rest to their scalar twins.
 *
 * AVX2 compares only signed integers. Flipping the top bit of both sides makes that an unsigned
 * comparison, and on the left the flip is folded into the subtraction of `low`. */
#include "expr/eval/kernels.h"

#if PN_X86_64
#include <immintrin.h>

enum { GROUP = 32 };

#define AVX2_INLINE PN_TARGET_AVX2 PN_INLINE

static const pn_filter_kernels *scalar(void) { return pn_filter_kernels_for(PN_ISA_SCALAR); }

AVX2_INLINE __m256i load(const void *values, size_t vector) {
    return _mm256_loadu_si256((const __m256i *)values + vector);
}

AVX2_INLINE __m256i broadcast_flipped(pn_uint128 value, size_t width) {
    switch (width) {
    case 1: return _mm256_set1_epi8((char)(value ^ 0x80));
    case 2: return _mm256_set1_epi16((short)(value ^ 0x8000));
    case 4: return _mm256_set1_epi32((int)(value ^ 0x80000000));
    default: return _mm256_set1_epi64x((long long)(value ^ 1ULL << 63));
    }
}

/* All ones in each lane of a vector whose value is out of the range. */
AVX2_INLINE __m256i outside(__m256i values, size_t width, __m256i low, __m256i span) {
    switch (width) {
    case 1: return _mm256_cmpgt_epi8(_mm256_sub_epi8(values, low), span);
    case 2: return _mm256_cmpgt_epi16(_mm256_sub_epi16(values, low), span);
    case 4: return _mm256_cmpgt_epi32(_mm256_sub_epi32(values, low), span);
    default: return _mm256_cmpgt_epi64(_mm256_sub_epi64(values, low), span);
    }
}

/* The same as a bit for each row of a group, which fills `width` vectors. */
AVX2_INLINE uint32_t group_outside(const uint8_t *group, size_t width, __m256i low, __m256i span) {
    if (width == 1) return (uint32_t)_mm256_movemask_epi8(outside(load(group, 0), 1, low, span));
    if (width == 2) {
        __m256i bytes = _mm256_packs_epi16(outside(load(group, 0), 2, low, span),
                                           outside(load(group, 1), 2, low, span));
        return (uint32_t)_mm256_movemask_epi8(_mm256_permute4x64_epi64(bytes, 0xd8));
    }
    uint32_t mask = 0;
    for (size_t i = 0; i < width; i++) {
        __m256i lanes = outside(load(group, i), width, low, span);
        int part = width == 4 ? _mm256_movemask_ps(_mm256_castsi256_ps(lanes))
                              : _mm256_movemask_pd(_mm256_castsi256_pd(lanes));
        mask |= (uint32_t)part << (i * GROUP / width);
    }
    return mask;
}

AVX2_INLINE void integer_range(const uint8_t *values, size_t width, size_t count, pn_uint128 low,
                               pn_uint128 span, uint8_t *bits) {
    __m256i lows = broadcast_flipped(low, width), spans = broadcast_flipped(span, width);
    size_t i = 0;
    for (; count - i >= GROUP; i += GROUP)
        pn_store_uint(bits + i / 8, ~group_outside(values + i * width, width, lows, spans), 4);
    scalar()->integer_range[__builtin_ctzll(width)](values + i * width, count - i, low, span,
                                                    bits + i / 8);
}

#define INTEGER_RANGE(name, width)                                                    \
    PN_TARGET_AVX2 static void name(const void *values, size_t count, pn_uint128 low, \
                                    pn_uint128 span, uint8_t *bits) {                 \
        integer_range(values, width, count, low, span, bits);                         \
    }

INTEGER_RANGE(range_8, 1)
INTEGER_RANGE(range_16, 2)
INTEGER_RANGE(range_32, 4)
INTEGER_RANGE(range_64, 8)

/* Four values at a time, with their low and their high halves in a vector each. */
PN_TARGET_AVX2 static void range_128(const void *values, size_t count, pn_uint128 low,
                                     pn_uint128 span, uint8_t *bits) {
    const __m256i top = broadcast_flipped(0, 8);
    const __m256i low_0 = broadcast_flipped(low, 8), low_1 = broadcast_flipped(low >> 64, 8);
    const __m256i span_0 = broadcast_flipped(span, 8), span_1 = broadcast_flipped(span >> 64, 8);
    size_t i = 0;
    for (; count - i >= GROUP; i += GROUP) {
        uint32_t mask = 0;
        for (size_t j = 0; j < GROUP; j += 4) {
            __m256i a = load(values, (i + j) / 2), b = load(values, (i + j) / 2 + 1);
            __m256i half_0 = _mm256_unpacklo_epi64(a, b), half_1 = _mm256_unpackhi_epi64(a, b);
            __m256i borrow = _mm256_cmpgt_epi64(low_0, _mm256_xor_si256(half_0, top));
            __m256i rest_1 = _mm256_add_epi64(_mm256_sub_epi64(half_1, low_1), borrow);
            __m256i out = _mm256_or_si256(_mm256_cmpgt_epi64(rest_1, span_1),
                                          _mm256_and_si256(_mm256_cmpeq_epi64(rest_1, span_1),
                                                           outside(half_0, 8, low_0, span_0)));
            out = _mm256_permute4x64_epi64(out, 0xd8); /* unpacking gave rows 0, 2, 1, 3 */
            mask |= (uint32_t)_mm256_movemask_pd(_mm256_castsi256_pd(out)) << j;
        }
        pn_store_uint(bits + i / 8, ~mask, 4);
    }
    scalar()->integer_range[4]((const pn_uint128 *)values + i, count - i, low, span, bits + i / 8);
}

/* A NaN is neither below nor above anything, so it passes the "not outside" form and no other. */
PN_TARGET_AVX2 static void range_float(const void *values, size_t count, double low, double high,
                                       bool with_nan, uint8_t *bits) {
    const __m256 lows = _mm256_set1_ps((float)low), highs = _mm256_set1_ps((float)high);
    size_t i = 0;
    for (; count - i >= 8; i += 8) {
        __m256 x = _mm256_loadu_ps((const float *)values + i);
        __m256 from_low =
            with_nan ? _mm256_cmp_ps(x, lows, _CMP_NLT_UQ) : _mm256_cmp_ps(x, lows, _CMP_GE_OQ);
        __m256 to_high = _mm256_cmp_ps(x, highs, _CMP_NGT_UQ);
        bits[i / 8] = (uint8_t)_mm256_movemask_ps(_mm256_and_ps(from_low, to_high));
    }
    scalar()->float_range((const float *)values + i, count - i, low, high, with_nan, bits + i / 8);
}

AVX2_INLINE int four_within(const double *values, __m256d low, __m256d high, bool with_nan) {
    __m256d x = _mm256_loadu_pd(values);
    __m256d from_low =
        with_nan ? _mm256_cmp_pd(x, low, _CMP_NLT_UQ) : _mm256_cmp_pd(x, low, _CMP_GE_OQ);
    return _mm256_movemask_pd(_mm256_and_pd(from_low, _mm256_cmp_pd(x, high, _CMP_NGT_UQ)));
}

PN_TARGET_AVX2 static void range_double(const void *values, size_t count, double low, double high,
                                        bool with_nan, uint8_t *bits) {
    const __m256d lows = _mm256_set1_pd(low), highs = _mm256_set1_pd(high);
    const double *doubles = values;
    size_t i = 0;
    for (; count - i >= 8; i += 8)
        bits[i / 8] = (uint8_t)(four_within(doubles + i, lows, highs, with_nan) |
                                four_within(doubles + i + 4, lows, highs, with_nan) << 4);
    scalar()->double_range(doubles + i, count - i, low, high, with_nan, bits + i / 8);
}

/* A bit for each of 8 rows. */
AVX2_INLINE int eight_above(const uint8_t *a, const uint8_t *b, size_t width) {
    if (width == 4)
        return _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpgt_epi32(load(a, 0), load(b, 0))));
    return _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpgt_epi64(load(a, 0), load(b, 0)))) |
           _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpgt_epi64(load(a, 1), load(b, 1)))) << 4;
}

PN_TARGET_AVX2 static void exceeds(const void *a, const void *b, size_t width, size_t count,
                                   bool or_unequal, uint8_t *bits) {
    const uint8_t *left = a, *right = b;
    size_t i = 0;
    for (; count - i >= 8; i += 8, left += 8 * width, right += 8 * width)
        bits[i / 8] = (uint8_t)(eight_above(left, right, width) |
                                (or_unequal ? eight_above(right, left, width) : 0));
    scalar()->exceeds(left, right, width, count - i, or_unequal, bits + i / 8);
}

/* Only places where the first, the middle and the last byte agree are compared in full. */
PN_TARGET_AVX2 static size_t find(pn_bytes text, pn_bytes needle) {
    const size_t last = needle.size - 1, middle = needle.size / 2;
    const __m256i firsts = _mm256_set1_epi8((char)needle.data[0]);
    const __m256i middles = _mm256_set1_epi8((char)needle.data[middle]);
    const __m256i lasts = _mm256_set1_epi8((char)needle.data[last]);
    size_t at = 0;
    for (; needle.size <= PN_LONGEST_NEEDLE && text.size - at >= last + GROUP; at += GROUP) {
        __m256i ends = _mm256_and_si256(_mm256_cmpeq_epi8(load(text.data + at, 0), firsts),
                                        _mm256_cmpeq_epi8(load(text.data + at + last, 0), lasts));
        __m256i all =
            _mm256_and_si256(ends, _mm256_cmpeq_epi8(load(text.data + at + middle, 0), middles));
        for (uint32_t mask = (uint32_t)_mm256_movemask_epi8(all); mask; mask &= mask - 1) {
            size_t place = at + (size_t)__builtin_ctz(mask);
            if (pn_has_middle_of(text.data + place, needle)) return place;
        }
    }
    return at + scalar()->find((pn_bytes){text.data + at, text.size - at}, needle);
}

const pn_filter_kernels pn_filter_kernels_avx2 = {
    {range_8, range_16, range_32, range_64, range_128}, range_float, range_double, exceeds, find};

#endif
