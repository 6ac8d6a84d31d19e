/* Stored vectors as the points that an index clusters and quantises. A point is floats, of which l2
 * or dot ranks as the column's metric does:
 *
 *   l2, dot    the vector's numbers
 *   cosine     those of the vector of length 1 in its direction
 *   hamming    0 or 1 for each bit */
#ifndef PN_VECTOR_POINTS_H
#define PN_VECTOR_POINTS_H

#include "vector/element.h"
#include "vector/metric.h"

typedef struct pn_vector_space {
    pn_metric metric;
    pn_element element;
    size_t dimension; /* of the stored vectors */
} pn_vector_space;

static inline size_t pn_point_parts(pn_vector_space space) {
    return space.dimension * (space.metric == PN_HAMMING ? 8 : 1);
}

static inline size_t pn_vector_size(pn_vector_space space) {
    return space.dimension * pn_element_width(space.element);
}

/* False if the vector has no point: a part is not finite; under cosine all are zero; or under l2
 * and dot its length is 1e18 or more, so that sums of squares could overflow. */
bool pn_point_of(pn_vector_space space, const uint8_t *vector, float *out);

/* The nearest bits to a point of a hamming space. */
void pn_point_to_bits(const float *point, size_t bytes, uint8_t *out);

/* Stores floats as the nearest finite numbers of float16, float32 or float64. */
void pn_floats_store(const float *floats, size_t count, pn_element element, uint8_t *out);
/* Replaces them by what that would store. */
void pn_floats_round(float *floats, size_t count, pn_element element);

/* A sum in this many parts may be kept in registers, which a compiler may not do with one. */
enum { PN_LANES = 8 };

static inline float pn_lanes_total(const float lanes[PN_LANES]) {
    float total = 0;
    for (size_t lane = 0; lane < PN_LANES; lane++) total += lanes[lane];
    return total;
}

float pn_points_dot(const float *a, const float *b, size_t parts);
float pn_points_l2(const float *a, const float *b, size_t parts);
void pn_points_subtract(float *from, const float *other, size_t parts);

#endif
