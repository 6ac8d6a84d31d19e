#include "vector/codes.h"

#if PN_X86_64
#include <immintrin.h>

PN_TARGET_AVX2 PN_INLINE void prefetch_row(pn_codes codes, uint64_t row) {
    for (size_t j = 0; j < codes.width; j += 64)
        __builtin_prefetch(codes.data + row * codes.width + j);
}

/* Bytes past the end of a row pick from the tables of zeros. */
PN_TARGET_AVX2
static void look_up_bytes(const float *tables, pn_codes codes, pn_rows rows, float *out) {
    const __m256i starts = _mm256_setr_epi32(0, 256, 512, 768, 1024, 1280, 1536, 1792);
    for (size_t i = 0; i < rows.count; i++) {
        const uint8_t *row = codes.data + pn_rows_at(rows, i) * codes.width;
        __m256 sums = _mm256_setzero_ps();
        for (size_t j = 0; j < codes.width; j += PN_TABLE_GROUP) {
            __m256i picks = _mm256_add_epi32(_mm256_cvtepu8_epi32(_mm_loadu_si64(row + j)), starts);
            sums = _mm256_add_ps(sums, _mm256_i32gather_ps(tables + j * 256, picks, 4));
        }
        __m128 four = _mm_add_ps(_mm256_castps256_ps128(sums), _mm256_extractf128_ps(sums, 1));
        __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
        out[i] = _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
    }
}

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
static void weigh_bytes(const int16_t *weights, pn_codes codes, pn_rows rows, float *out) {
    enum { STRETCH = 2048 /* whose products fit in eight lanes of 32 bits */, AHEAD = 6 };
    for (size_t i = 0, fetched = 0; i < rows.count; i++) {
        for (; rows.picks && fetched < pn_min(i + AHEAD, rows.count); fetched++)
            prefetch_row(codes, pn_rows_at(rows, fetched));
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

PN_TARGET_AVX2 PN_INLINE __m256i pick(const uint8_t *table, __m256i nibbles) {
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table)),
                               _mm256_and_si256(nibbles, _mm256_set1_epi8(15)));
}

PN_TARGET_AVX2 PN_INLINE void add_8(int32_t *to, __m128i sums) {
    __m256i before = _mm256_loadu_si256((const void *)to);
    _mm256_storeu_si256((void *)to, _mm256_add_epi32(before, _mm256_cvtepu16_epi32(sums)));
}

/* A lane of 16 bits holds an even and an odd row. Both are added as one number, and the odd one
 * also alone, which then tells them apart. */
PN_TARGET_AVX2
static void look_up_nibbles(const uint8_t *tables, pn_codes block, int32_t out[PN_NIBBLE_BLOCK]) {
    enum { STRETCH = 128 /* whose sums fit in 16 bits */ };
    memset(out, 0, PN_NIBBLE_BLOCK * sizeof *out);
    for (size_t j = 0; j < block.width;) {
        __m256i both = _mm256_setzero_si256(), odd = both;
        for (size_t end = pn_min(j + STRETCH, block.width); j < end; j++) {
            __m256i bytes = _mm256_loadu_si256((const void *)(block.data + j * PN_NIBBLE_BLOCK));
            __m256i low = pick(tables + j * 32, bytes);
            __m256i high = pick(tables + j * 32 + 16, _mm256_srli_epi16(bytes, 4));
            both = _mm256_add_epi16(both, _mm256_add_epi16(low, high));
            odd = _mm256_add_epi16(
                odd, _mm256_add_epi16(_mm256_srli_epi16(low, 8), _mm256_srli_epi16(high, 8)));
        }
        __m256i even = _mm256_sub_epi16(both, _mm256_slli_epi16(odd, 8));
        __m256i first = _mm256_unpacklo_epi16(even, odd), last = _mm256_unpackhi_epi16(even, odd);
        add_8(out, _mm256_castsi256_si128(first));
        add_8(out + 8, _mm256_castsi256_si128(last));
        add_8(out + 16, _mm256_extracti128_si256(first, 1));
        add_8(out + 24, _mm256_extracti128_si256(last, 1));
    }
}

const pn_code_kernels pn_code_kernels_avx2 = {look_up_bytes, weigh_bytes, look_up_nibbles};

#endif
