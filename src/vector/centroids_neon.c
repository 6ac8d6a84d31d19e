/* The nearest centroids of a tile, for NEON. */
#include "vector/centroids.h"

#if PN_ARM64
#include <arm_neon.h>
#include <math.h>

enum { LANES = 4, REGISTERS = PN_TILE_VECTORS / LANES };

void pn_nearest_neon(const pn_centroids *centroids, const float *tile,
                     uint32_t out[PN_TILE_VECTORS]) {
    const float *weights = centroids->weights;
    const float *const end = tile + centroids->dimension * PN_TILE_VECTORS;
    float32x4_t least[REGISTERS];
    uint32x4_t nearest[REGISTERS] = {0};
    for (size_t r = 0; r < REGISTERS; r++) least[r] = vdupq_n_f32(INFINITY);
    for (size_t first = 0; first < centroids->count; first += PN_CENTROID_GROUP) {
        float32x4_t sums[PN_CENTROID_GROUP][REGISTERS];
        for (size_t c = 0; c < PN_CENTROID_GROUP; c++) {
            for (size_t r = 0; r < REGISTERS; r++)
                sums[c][r] = vdupq_n_f32(centroids->biases[first + c]);
        }
        for (const float *parts = tile; parts < end; parts += PN_TILE_VECTORS) {
            const float32x4_t group = vld1q_f32(weights);
            weights += PN_CENTROID_GROUP;
            for (size_t r = 0; r < REGISTERS; r++) {
                const float32x4_t some = vld1q_f32(parts + r * LANES);
                sums[0][r] = vfmaq_laneq_f32(sums[0][r], some, group, 0);
                sums[1][r] = vfmaq_laneq_f32(sums[1][r], some, group, 1);
                sums[2][r] = vfmaq_laneq_f32(sums[2][r], some, group, 2);
                sums[3][r] = vfmaq_laneq_f32(sums[3][r], some, group, 3);
            }
        }
        for (size_t c = 0; c < PN_CENTROID_GROUP; c++) {
            const uint32x4_t number = vdupq_n_u32((uint32_t)(first + c));
            for (size_t r = 0; r < REGISTERS; r++) {
                const uint32x4_t is_nearer = vcltq_f32(sums[c][r], least[r]);
                nearest[r] = vbslq_u32(is_nearer, number, nearest[r]);
                least[r] = vbslq_f32(is_nearer, sums[c][r], least[r]);
            }
        }
    }
    for (size_t r = 0; r < REGISTERS; r++) vst1q_u32(out + r * LANES, nearest[r]);
}

#endif
