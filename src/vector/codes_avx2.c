/* The kernels that score quantised codes, for AVX2. */
#include "vector/codes.h"

#if PN_X86_64
#include <immintrin.h>

PN_TARGET_AVX2 PN_INLINE __m256i weigh_16(const int16_t *weights, const uint8_t *bytes) {
    return _mm256_madd_epi16(_mm256_loadu_si256((const void *)weights),
                             _mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)bytes)));
}

PN_TARGET_AVX2 PN_INLINE int64_t total_of(__m256i lanes) {
    __m256i wide = _mm256_add_epi64(_mm256_cvtepi32_epi64(_mm256_castsi256_si128(lanes)),
                                    _mm256_cvtepi32_epi64(_mm256_extracti128_si256(lanes, 1)));
    __m128i two = _mm_add_epi64(_mm256_castsi256_si128(wide), _mm256_extracti128_si256(wide, 1));
    return _mm_cvtsi128_si64(two) + _mm_extract_epi64(two, 1);
}

PN_TARGET_AVX2
static void weigh(const int16_t *weights, pn_codes codes, pn_rows rows, float *out) {
    enum { STRETCH = 2048 /* whose products fit in eight lanes of 32 bits */ };
    for (size_t i = 0, fetched = 0; i < rows.count; i++) {
        pn_prefetch_codes(codes, rows, i, &fetched);
        const uint8_t *row = codes.data + pn_rows_at(rows, i) * codes.width;
        int64_t sum = 0;
        for (size_t j = 0; j < codes.width;) {
            __m256i lanes = _mm256_setzero_si256();
            for (size_t end = pn_min(j + STRETCH, codes.width); j < end; j += PN_WEIGHT_GROUP) {
                __m256i products = _mm256_add_epi32(weigh_16(weights + j, row + j),
                                                    weigh_16(weights + j + 16, row + j + 16));
                lanes = _mm256_add_epi32(lanes, products);
            }
            sum += total_of(lanes);
        }
        out[i] = (float)sum;
    }
}

/* A shuffle can only pick from 16. So in each half of a table of 256, every 16 but the first become
 * their XOR with the 16 before. */
PN_TARGET_AVX2 static void arrange(uint8_t *tables, pn_codes codes) {
    if (codes.are_nibbles) return;
    for (uint8_t *half = tables; half < tables + pn_tables_size(codes); half += 128) {
        for (uint8_t *group = half + 112; group > half; group -= 16) {
            for (ptrdiff_t i = 0; i < 16; i++) group[i] ^= group[i - 16];
        }
    }
}

/* Gives 0 for a code that is negative. */
PN_TARGET_AVX2 PN_INLINE __m256i pick_from_16(const uint8_t *table, __m256i codes) {
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table)),
                               codes);
}

/* In both halves of the table, XORs every 16 up to the code's own. */
PN_TARGET_AVX2 PN_INLINE __m256i pick_from_256(const uint8_t *table, __m256i codes) {
    __m256i rest = _mm256_and_si256(codes, _mm256_set1_epi8(127));
    __m256i low = pick_from_16(table, rest), high = pick_from_16(table + 128, rest);
    for (size_t i = 16; i < 128; i += 16) {
        rest = _mm256_sub_epi8(rest, _mm256_set1_epi8(16));
        low = _mm256_xor_si256(low, pick_from_16(table + i, rest));
        high = _mm256_xor_si256(high, pick_from_16(table + 128 + i, rest));
    }
    return _mm256_blendv_epi8(low, high, codes);
}

/* A lane of 16 bits holds an even and an odd row. Both are added as one number, and the odd one
 * also alone, which later tells them apart. */
typedef struct pairs {
    __m256i both, odd;
} pairs;

PN_TARGET_AVX2 PN_INLINE void add_picked(pairs *sums, __m256i picked) {
    sums->both = _mm256_add_epi16(sums->both, picked);
    sums->odd = _mm256_add_epi16(sums->odd, _mm256_srli_epi16(picked, 8));
}

PN_TARGET_AVX2 PN_INLINE void add_8(int32_t *to, __m128i sums) {
    __m256i before = _mm256_loadu_si256((const void *)to);
    _mm256_storeu_si256((void *)to, _mm256_add_epi32(before, _mm256_cvtepu16_epi32(sums)));
}

PN_TARGET_AVX2 PN_INLINE void add_pairs(int32_t out[PN_CODE_BLOCK], pairs sums) {
    __m256i even = _mm256_sub_epi16(sums.both, _mm256_slli_epi16(sums.odd, 8));
    __m256i first = _mm256_unpacklo_epi16(even, sums.odd),
            last = _mm256_unpackhi_epi16(even, sums.odd);
    add_8(out, _mm256_castsi256_si128(first));
    add_8(out + 8, _mm256_castsi256_si128(last));
    add_8(out + 16, _mm256_extracti128_si256(first, 1));
    add_8(out + 24, _mm256_extracti128_si256(last, 1));
}

PN_TARGET_AVX2 PN_INLINE void sum_block(bool are_nibbles, const uint8_t *tables,
                                        const uint8_t *block, size_t width,
                                        int32_t out[PN_CODE_BLOCK]) {
    enum { STRETCH = 128 /* whose sums fit in 16 bits */ };
    const __m256i nibble = _mm256_set1_epi8(15);
    for (size_t i = 0; i < PN_CODE_BLOCK; i += 8)
        _mm256_storeu_si256((void *)(out + i), _mm256_setzero_si256());
    for (size_t j = 0; j < width;) {
        pairs sums = {_mm256_setzero_si256(), _mm256_setzero_si256()};
        for (size_t end = pn_min(j + STRETCH, width); j < end; j++) {
            __m256i bytes = _mm256_loadu_si256((const void *)(block + j * PN_CODE_BLOCK));
            if (are_nibbles) {
                __m256i high = _mm256_and_si256(_mm256_srli_epi16(bytes, 4), nibble);
                add_picked(&sums, pick_from_16(tables + j * 32, _mm256_and_si256(bytes, nibble)));
                add_picked(&sums, pick_from_16(tables + j * 32 + 16, high));
            } else {
                add_picked(&sums, pick_from_256(tables + j * 256, bytes));
            }
        }
        add_pairs(out, sums);
    }
}

PN_TARGET_AVX2
static void look_up(const uint8_t *tables, pn_codes codes, size_t first,
                    int32_t out[PN_CODE_BLOCK]) {
    const uint8_t *block = codes.data + first * codes.width;
    if (codes.are_nibbles) {
        sum_block(true, tables, block, codes.width, out);
    } else {
        sum_block(false, tables, block, codes.width, out);
    }
}

PN_TARGET_AVX2
static uint32_t screen(const pn_screen *by, size_t first, const int32_t sums[PN_CODE_BLOCK]) {
    uint32_t passed = 0;
    for (size_t i = 0, row = first; i < PN_CODE_BLOCK; i += 8, row += 8) {
        __m256 sum =
            _mm256_fmadd_ps(_mm256_cvtepi32_ps(_mm256_loadu_si256((const void *)(sums + i))),
                            _mm256_set1_ps(by->rounding.step), _mm256_set1_ps(by->rounding.base));
        __m256 scale = by->scales ? _mm256_loadu_ps(by->scales + row) : _mm256_set1_ps(1);
        __m256 least = _mm256_fmadd_ps(scale, sum, _mm256_loadu_ps(by->biases + row));
        least = _mm256_fnmadd_ps(_mm256_andnot_ps(_mm256_set1_ps(-0.0F), scale),
                                 _mm256_set1_ps(by->rounding.error), least);
        if (by->errors)
            least = _mm256_fnmadd_ps(_mm256_loadu_ps(by->errors + row), _mm256_set1_ps(by->reach),
                                     least);
        passed |= (uint32_t)_mm256_movemask_ps(
                      _mm256_cmp_ps(least, _mm256_set1_ps(by->bound), _CMP_NGT_UQ))
                  << i;
    }
    return passed;
}

const pn_code_kernels pn_code_kernels_avx2 = {weigh, arrange, look_up, screen};

#endif
