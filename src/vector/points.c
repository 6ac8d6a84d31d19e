#include "vector/points.h"

#include <math.h>

#include "expr/value.h"

PN_INLINE float term(pn_metric metric, float a, float b) {
    return metric == PN_DOT ? a * b : (a - b) * (a - b);
}

PN_INLINE float sum_terms(pn_metric metric, const float *a, const float *b, size_t parts) {
    float lanes[PN_LANES] = {0}, rest = 0;
    for (; parts >= PN_LANES; parts -= PN_LANES, a += PN_LANES, b += PN_LANES) {
        for (size_t lane = 0; lane < PN_LANES; lane++)
            lanes[lane] += term(metric, a[lane], b[lane]);
    }
    for (size_t i = 0; i < parts; i++) rest += term(metric, a[i], b[i]);
    return pn_lanes_total(lanes) + rest;
}

float pn_points_dot(const float *a, const float *b, size_t parts) {
    return sum_terms(PN_DOT, a, b, parts);
}

float pn_points_l2(const float *a, const float *b, size_t parts) {
    return sum_terms(PN_L2, a, b, parts);
}

void pn_points_subtract(float *from, const float *other, size_t parts) {
    for (size_t i = 0; i < parts; i++) from[i] -= other[i];
}

/* For the rare vector whose squares leave float32's range. */
static bool careful_direction(pn_vector_space space, const uint8_t *vector, float *out) {
    double largest = 0, squares = 0;
    for (size_t i = 0; i < space.dimension; i++) {
        const double part = pn_element_at(space.element, vector, i);
        if (!isfinite(part)) return false;
        largest = fmax(largest, fabs(part));
    }
    if (largest == 0) return false;
    for (size_t i = 0; i < space.dimension; i++) {
        out[i] = (float)(pn_element_at(space.element, vector, i) / largest);
        squares += out[i] * out[i];
    }
    for (size_t i = 0; i < space.dimension; i++) out[i] /= (float)sqrt(squares);
    return true;
}

bool pn_point_of(pn_vector_space space, const uint8_t *vector, float *out) {
    if (space.metric == PN_HAMMING) {
        for (size_t i = 0; i < space.dimension * 8; i++) out[i] = pn_bit(vector, i);
        return true;
    }
    if (space.element == PN_ELEMENT_FLOAT32) {
        memcpy(out, vector, space.dimension * sizeof *out);
    } else {
        for (size_t i = 0; i < space.dimension; i++)
            out[i] = (float)pn_element_at(space.element, vector, i);
    }
    const float squares = pn_points_dot(out, out, space.dimension);
    if (space.metric != PN_COSINE) return squares < 1e36F;
    if (!(squares > 1e-30F && squares < 1e30F)) return careful_direction(space, vector, out);
    const float scale = 1 / sqrtf(squares);
    for (size_t i = 0; i < space.dimension; i++) out[i] *= scale;
    return true;
}

void pn_point_to_bits(const float *point, size_t bytes, uint8_t *out) {
    memset(out, 0, bytes);
    for (size_t i = 0; i < bytes * 8; i++) pn_bit_put(out, i, point[i] > 0.5F);
}

void pn_floats_store(const float *floats, size_t count, pn_element element, uint8_t *out) {
    enum { LARGEST_HALF = 65504 };
    for (size_t i = 0; i < count; i++) {
        const double wide = floats[i];
        switch (element) {
        case PN_ELEMENT_FLOAT16:
            pn_store_uint(out + i * 2, pn_half_of(fmax(-LARGEST_HALF, fmin(wide, LARGEST_HALF))),
                          2);
            break;
        case PN_ELEMENT_FLOAT64: memcpy(out + i * sizeof wide, &wide, sizeof wide); break;
        default: memcpy(out + i * sizeof *floats, floats + i, sizeof *floats);
        }
    }
}

void pn_floats_round(float *floats, size_t count, pn_element element) {
    for (size_t i = 0; i < count; i++) {
        uint8_t stored[sizeof(double)];
        pn_floats_store(floats + i, 1, element, stored);
        floats[i] = (float)pn_element_at(element, stored, 0);
    }
}
