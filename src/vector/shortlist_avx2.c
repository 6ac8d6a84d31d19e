/* The scores of a panel, for AVX2: 12 of the 16 registers hold sums. */
#include "vector/shortlist.h"

#if PN_X86_64
#include <immintrin.h>

enum { LANES = 8 };

PN_TARGET_AVX2 PN_INLINE unsigned above(__m256 scores, const float *thresholds) {
    return (unsigned)_mm256_movemask_ps(
        _mm256_cmp_ps(scores, _mm256_loadu_ps(thresholds), _CMP_GT_OQ));
}

PN_TARGET_AVX2
void pn_score_avx2(const float *weights, const float *thresholds, const pn_scored *vectors,
                   uint16_t *too_far) {
    const size_t dimension = vectors->dimension;
    for (size_t first = 0; first < vectors->count; first += PN_SCORED_TOGETHER) {
        const float *parts = vectors->parts + first * dimension;
        __m256 low[PN_SCORED_TOGETHER], high[PN_SCORED_TOGETHER];
        for (size_t v = 0; v < PN_SCORED_TOGETHER; v++)
            low[v] = high[v] = _mm256_set1_ps(vectors->biases[first + v]);
        for (size_t i = 0; i < dimension; i++) {
            const __m256 low_weights = _mm256_loadu_ps(weights + i * PN_PANEL_QUERIES);
            const __m256 high_weights = _mm256_loadu_ps(weights + i * PN_PANEL_QUERIES + LANES);
            for (size_t v = 0; v < PN_SCORED_TOGETHER; v++) {
                const __m256 part = _mm256_set1_ps(parts[v * dimension + i]);
                low[v] = _mm256_fmadd_ps(part, low_weights, low[v]);
                high[v] = _mm256_fmadd_ps(part, high_weights, high[v]);
            }
        }
        for (size_t v = 0; v < PN_SCORED_TOGETHER; v++)
            too_far[first + v] =
                (uint16_t)(above(low[v], thresholds) | above(high[v], thresholds + LANES) << LANES);
    }
}

#endif
