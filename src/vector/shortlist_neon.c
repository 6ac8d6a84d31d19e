/* The scores of a panel, for NEON: 24 of the 32 registers hold sums. */
#include "base/neon.h"
#include "vector/shortlist.h"

#if PN_ARM64

enum { LANES = 4, REGISTERS = PN_PANEL_QUERIES / LANES };

PN_INLINE uint16_t above(const float32x4_t scores[REGISTERS], const float *thresholds) {
    uint8x16_t masks[REGISTERS];
    for (size_t r = 0; r < REGISTERS; r++)
        masks[r] = vreinterpretq_u8_u32(vcgtq_f32(scores[r], vld1q_f32(thresholds + r * LANES)));
    const uint8x16_t bits = vandq_u8(pn_neon_narrow(masks, sizeof(float)), pn_neon_bit_places());
    return (uint16_t)(vaddv_u8(vget_low_u8(bits)) | vaddv_u8(vget_high_u8(bits)) << 8);
}

void pn_score_neon(const float *weights, const float *thresholds, const pn_scored *vectors,
                   uint16_t *too_far) {
    const size_t dimension = vectors->dimension;
    for (size_t first = 0; first < vectors->count; first += PN_SCORED_TOGETHER) {
        const float *parts = vectors->parts + first * dimension;
        float32x4_t scores[PN_SCORED_TOGETHER][REGISTERS];
        for (size_t v = 0; v < PN_SCORED_TOGETHER; v++) {
            for (size_t r = 0; r < REGISTERS; r++)
                scores[v][r] = vdupq_n_f32(vectors->biases[first + v]);
        }
        for (size_t i = 0; i < dimension; i++) {
            for (size_t v = 0; v < PN_SCORED_TOGETHER; v++) {
                for (size_t r = 0; r < REGISTERS; r++)
                    scores[v][r] = vfmaq_n_f32(
                        scores[v][r], vld1q_f32(weights + i * PN_PANEL_QUERIES + r * LANES),
                        parts[v * dimension + i]);
            }
        }
        for (size_t v = 0; v < PN_SCORED_TOGETHER; v++)
            too_far[first + v] = above(scores[v], thresholds);
    }
}

#endif
