/* The sums of distances, for AVX2. A vector's last parts are loaded with whatever follows them,
 * which a mask then clears. */
#include "vector/group.h"

#if PN_X86_64
#include <immintrin.h>

/* All ones in the first `count` lanes of 32 bits. */
PN_TARGET_AVX2 PN_INLINE __m256i first_lanes(size_t count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

PN_TARGET_AVX2 PN_INLINE __m256 load_floats(pn_element element, const uint8_t *vector, size_t i) {
    const void *from = vector + i * pn_element_width(element);
    switch (element) {
    case PN_ELEMENT_FLOAT16: return _mm256_cvtph_ps(_mm_loadu_si128(from));
    case PN_ELEMENT_BFLOAT16:
        return _mm256_castsi256_ps(
            _mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(from)), 16));
    case PN_ELEMENT_INT8: return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadu_si64(from)));
    case PN_ELEMENT_UINT8: return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
    default: return _mm256_loadu_ps(from);
    }
}

PN_TARGET_AVX2 PN_INLINE void add_floats(pn_metric metric, __m256 query, __m256 parts, __m256 *sum,
                                         __m256 *squares) {
    if (metric == PN_L2) query = parts = _mm256_sub_ps(parts, query);
    *sum = _mm256_fmadd_ps(parts, query, *sum);
    if (metric == PN_COSINE) *squares = _mm256_fmadd_ps(parts, parts, *squares);
}

PN_TARGET_AVX2 PN_INLINE void store_float_totals(const __m256 lanes[PN_GROUP], double *out) {
    __m256 halves =
        _mm256_hadd_ps(_mm256_hadd_ps(lanes[0], lanes[1]), _mm256_hadd_ps(lanes[2], lanes[3]));
    __m128 totals = _mm_add_ps(_mm256_castps256_ps128(halves), _mm256_extractf128_ps(halves, 1));
    _mm256_storeu_pd(out, _mm256_cvtps_pd(totals));
}

PN_TARGET_AVX2 PN_INLINE void sum_floats(pn_metric metric, pn_element element,
                                         const pn_operand *query, const uint8_t *vectors,
                                         size_t count, pn_sums *out) {
    const float *parts = query->parts;
    size_t dimension = query->dimension, whole = dimension / 8 * 8;
    __m256 tail_mask = _mm256_castsi256_ps(first_lanes(dimension - whole));
    for (size_t row = 0; row < count; row += PN_GROUP) {
        pn_group members = pn_group_at(vectors, dimension * pn_element_width(element), row, count);
        __m256 sums[PN_GROUP] = {0}, squares[PN_GROUP] = {0};
        for (size_t i = 0; i < whole; i += 8)
            for (size_t v = 0; v < PN_GROUP; v++)
                add_floats(metric, _mm256_loadu_ps(parts + i),
                           load_floats(element, members.vectors[v], i), &sums[v], &squares[v]);
        if (whole < dimension)
            for (size_t v = 0; v < PN_GROUP; v++)
                add_floats(
                    metric, _mm256_loadu_ps(parts + whole),
                    _mm256_and_ps(load_floats(element, members.vectors[v], whole), tail_mask),
                    &sums[v], &squares[v]);
        store_float_totals(sums, out->sums + row);
        if (metric == PN_COSINE) store_float_totals(squares, out->squares + row);
    }
}

PN_TARGET_AVX2 PN_INLINE __m256d load_doubles(const uint8_t *vector, size_t i) {
    return _mm256_loadu_pd((const void *)(vector + i * sizeof(double)));
}

PN_TARGET_AVX2 PN_INLINE void add_doubles(pn_metric metric, __m256d query, __m256d parts,
                                          __m256d *sum, __m256d *squares) {
    if (metric == PN_L2) query = parts = _mm256_sub_pd(parts, query);
    *sum = _mm256_fmadd_pd(parts, query, *sum);
    if (metric == PN_COSINE) *squares = _mm256_fmadd_pd(parts, parts, *squares);
}

PN_TARGET_AVX2 PN_INLINE void store_double_totals(const __m256d lanes[PN_GROUP], double *out) {
    __m256d first = _mm256_hadd_pd(lanes[0], lanes[1]), last = _mm256_hadd_pd(lanes[2], lanes[3]);
    _mm256_storeu_pd(out, _mm256_add_pd(_mm256_permute2f128_pd(first, last, 0x20),
                                        _mm256_permute2f128_pd(first, last, 0x31)));
}

PN_TARGET_AVX2 PN_INLINE void sum_doubles(pn_metric metric, const pn_operand *query,
                                          const uint8_t *vectors, size_t count, pn_sums *out) {
    const double *parts = query->parts;
    size_t dimension = query->dimension, whole = dimension / 4 * 4;
    __m256d tail_mask = _mm256_castsi256_pd(first_lanes((dimension - whole) * 2));
    for (size_t row = 0; row < count; row += PN_GROUP) {
        pn_group members = pn_group_at(vectors, dimension * sizeof(double), row, count);
        __m256d sums[PN_GROUP] = {0}, squares[PN_GROUP] = {0};
        for (size_t i = 0; i < whole; i += 4)
            for (size_t v = 0; v < PN_GROUP; v++)
                add_doubles(metric, _mm256_loadu_pd(parts + i), load_doubles(members.vectors[v], i),
                            &sums[v], &squares[v]);
        if (whole < dimension)
            for (size_t v = 0; v < PN_GROUP; v++)
                add_doubles(metric, _mm256_loadu_pd(parts + whole),
                            _mm256_and_pd(load_doubles(members.vectors[v], whole), tail_mask),
                            &sums[v], &squares[v]);
        store_double_totals(sums, out->sums + row);
        if (metric == PN_COSINE) store_double_totals(squares, out->squares + row);
    }
}

PN_TARGET_AVX2
void pn_sums_avx2(const pn_operand *query, const uint8_t *vectors, size_t count, pn_sums *out) {
    switch (query->metric) {
    case PN_L2: PN_SUM_NUMBERS(PN_L2, query, vectors, count, out); break;
    case PN_COSINE: PN_SUM_NUMBERS(PN_COSINE, query, vectors, count, out); break;
    case PN_DOT: PN_SUM_NUMBERS(PN_DOT, query, vectors, count, out); break;
    case PN_HAMMING: pn_sum_differing_bits(query, vectors, count, out); break;
    }
}

#endif
