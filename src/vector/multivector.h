/* Distances between multivectors: for each of the query's vectors the distance to the nearest of a
 * row's, and the sum of those. */
#ifndef PN_VECTOR_MULTIVECTOR_H
#define PN_VECTOR_MULTIVECTOR_H

#include "vector/column.h"
#include "vector/distance.h"

typedef struct pn_multivector_query {
    const pn_vector_column *column;
    size_t dimension;
    size_t count;
    const pn_query_vector *vectors;
} pn_multivector_query;

/* Writes a distance for each row of `array`, which is then fit only to be cleared. Vectors whose
 * distance is undefined are passed over, and a row that has no other gets NaN. */
PN_STATUS pn_multivector_distances(const pn_multivector_query *query, pn_array *array,
                                   pn_buffer *scratch, float *distances, pennon_error *error);

#endif
