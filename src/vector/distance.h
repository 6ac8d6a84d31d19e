/* Distances from a query to stored vectors. */
#ifndef PN_VECTOR_DISTANCE_H
#define PN_VECTOR_DISTANCE_H

#include "vector/kernels.h"

/* It never changes once prepared, and threads share it. */
typedef struct pn_query_vector {
    pn_operand operand;
    pn_sums_fn *sum;
    double square; /* of its length, for cosine */
} pn_query_vector;

/* Rounds `dimension` numbers, at least one, to the precision of `element`; against integers, to
 * float32. A number that is not finite there, or for hamming is no byte, is an error. The query
 * lives in `arena`. */
PN_STATUS pn_query_prepare(pn_arena *arena, pn_isa isa, pn_metric metric, pn_element element,
                           const double *numbers, size_t dimension, pn_query_vector *out,
                           pennon_error *error);

/* The distance to each of `count` packed vectors, which PN_SLACK readable bytes follow. It is NaN
 * where it is undefined: for a NaN part, and under cosine for a zero or an infinite vector.
 * vector/kernels.h states the tolerance. */
void pn_query_distances(const pn_query_vector *query, const uint8_t *vectors, size_t count,
                        float *distances);

#endif
