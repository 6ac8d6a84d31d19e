/* The nearest centroids of a tile, for AVX2. */
#include "vector/centroids.h"

#if PN_X86_64
#include <immintrin.h>
#include <math.h>

enum { LANES = 8, REGISTERS = PN_TILE_VECTORS / LANES };

PN_TARGET_AVX2
void pn_nearest_avx2(const pn_centroids *centroids, const float *tile,
                     uint32_t out[PN_TILE_VECTORS]) {
    const float *weights = centroids->weights;
    const float *const end = tile + centroids->dimension * PN_TILE_VECTORS;
    __m256 least[REGISTERS], nearest[REGISTERS] = {0};
    for (size_t r = 0; r < REGISTERS; r++) least[r] = _mm256_set1_ps(INFINITY);
    for (size_t first = 0; first < centroids->count; first += PN_CENTROID_GROUP) {
        __m256 sums[PN_CENTROID_GROUP][REGISTERS];
        for (size_t c = 0; c < PN_CENTROID_GROUP; c++) {
            for (size_t r = 0; r < REGISTERS; r++)
                sums[c][r] = _mm256_set1_ps(centroids->biases[first + c]);
        }
        for (const float *parts = tile; parts < end; parts += PN_TILE_VECTORS) {
            for (size_t c = 0; c < PN_CENTROID_GROUP; c++) {
                const __m256 weight = _mm256_set1_ps(*weights++);
                for (size_t r = 0; r < REGISTERS; r++)
                    sums[c][r] =
                        _mm256_fmadd_ps(weight, _mm256_loadu_ps(parts + r * LANES), sums[c][r]);
            }
        }
        for (size_t c = 0; c < PN_CENTROID_GROUP; c++) {
            const __m256 number = _mm256_castsi256_ps(_mm256_set1_epi32((int)(first + c)));
            for (size_t r = 0; r < REGISTERS; r++) {
                const __m256 is_nearer = _mm256_cmp_ps(sums[c][r], least[r], _CMP_LT_OQ);
                nearest[r] = _mm256_blendv_ps(nearest[r], number, is_nearer);
                least[r] = _mm256_min_ps(sums[c][r], least[r]); /* NaN gives the second */
            }
        }
    }
    for (size_t r = 0; r < REGISTERS; r++)
        _mm256_storeu_si256((void *)(out + r * LANES), _mm256_castps_si256(nearest[r]));
}

#endif
