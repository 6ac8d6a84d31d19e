/* A code x stands for the direction of the offset r from the centroid c. The product of r with any
 * y is estimated as (x.y) |r|^2 / (x.r), and the factors hold all of that which no query changes.
 */
#include <math.h>

#include "base/bitmap.h"
#include "index/vector/rabit.h"
#include "vector/points.h"

/* Of the signs' estimate, as the bound that searches prune by. */
static const float STANDARD_DEVIATIONS = 1.9F;

PN_INLINE int level_of(float part, float scale, float top) {
    const float scaled = fabsf(part) * scale;
    return (int)(scaled < top ? scaled : top);
}

/* In proportion to the cosine between the offset and its code at that scale. */
static float alignment(const float *offset, size_t dimension, float scale, float top) {
    float products[PN_LANES] = {0}, squares[PN_LANES] = {0};
    for (const float *end = offset + dimension; offset < end; offset += PN_LANES) {
        for (size_t lane = 0; lane < PN_LANES; lane++) {
            const float code = (float)level_of(offset[lane], scale, top) + 0.5F;
            products[lane] += code * fabsf(offset[lane]);
            squares[lane] += code * code;
        }
    }
    return pn_lanes_total(products) / sqrtf(pn_lanes_total(squares));
}

/* The best scale puts the largest part near the last level, or a few levels beyond it. */
static float choose_scale(const float *offset, size_t dimension, float top) {
    enum { TRIES = 32 };
    float largest = 0, best = 0, best_alignment = 0;
    for (size_t i = 0; i < dimension; i++)
        largest = fabsf(offset[i]) > largest ? fabsf(offset[i]) : largest;
    const float least = 0.8F * (top + 1), step = (top + 5 - least) / TRIES;
    for (size_t i = 0; largest > 0 && i < TRIES; i++) {
        const float scale = (least + step * (float)i) / largest;
        const float found = alignment(offset, dimension, scale, top);
        if (found > best_alignment) best = scale, best_alignment = found;
    }
    return best;
}

typedef struct products {
    double offset, centroid; /* with the code */
} products;

static products encode_signs(const pn_rabit_encoder *encoder, const float *offset,
                             const float *centroid, uint8_t *signs) {
    products with = {0};
    memset(signs, 0, encoder->dimension / 8);
    for (size_t i = 0; i < encoder->dimension; i++) {
        const float code = copysignf(0.5F, offset[i]);
        signs[i / 8] |= (uint8_t)(!signbit(offset[i]) << i % 8);
        with.offset += code * offset[i];
        with.centroid += code * centroid[i];
    }
    return with;
}

static products encode_extra(const pn_rabit_encoder *encoder, const float *offset,
                             const float *centroid, uint8_t *extra) {
    const int top = (1 << encoder->extra_bits) - 1;
    const float scale = choose_scale(offset, encoder->dimension, (float)top);
    products with = {0};
    for (size_t i = 0; i < encoder->dimension; i++) {
        const int level = level_of(offset[i], scale, (float)top);
        const float code = copysignf((float)level + 0.5F, offset[i]);
        encoder->parts[i] = (uint8_t)(level ^ top * (signbit(offset[i]) != 0));
        with.offset += code * offset[i];
        with.centroid += code * centroid[i];
    }
    pn_rabit_pack_extra(encoder->parts, pn_div_up(encoder->dimension, PN_RABIT_BLOCK),
                        encoder->extra_bits, extra);
    return with;
}

pn_rabit_factors pn_rabit_encode(const pn_rabit_encoder *encoder, const float *offset,
                                 const float *centroid, uint8_t *signs, uint8_t *extra) {
    const size_t dimension = encoder->dimension;
    const double squares = pn_points_dot(offset, offset, dimension);
    const double weight = encoder->is_dot ? 1 : 2;
    const double base = encoder->is_dot ? 1 - pn_points_dot(offset, centroid, dimension) : squares;
    const products coarse = encode_signs(encoder, offset, centroid, signs);
    const products fine =
        encoder->extra_bits ? encode_extra(encoder, offset, centroid, extra) : coarse;
    if (!(coarse.offset > 0))
        return (pn_rabit_factors){.bias = (float)base, .fine_bias = (float)base};
    const double scale = -weight * squares / coarse.offset;
    const double fine_scale = -weight * squares / fine.offset;
    /* The squared tangent of the angle between the offset and its signs. */
    const double slant = squares * (double)dimension / 4 / (coarse.offset * coarse.offset) - 1;
    const double deviation = sqrt(squares * fmax(slant, 0) / (double)(dimension - 1));
    return (pn_rabit_factors){.bias = (float)(base - scale * coarse.centroid),
                              .scale = (float)scale,
                              .error = (float)(weight * STANDARD_DEVIATIONS * deviation),
                              .fine_bias = (float)(base - fine_scale * fine.centroid),
                              .fine_scale = (float)fine_scale};
}
