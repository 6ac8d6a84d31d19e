#include "vector/multivector.h"

#include <math.h>

static float least_of(const float *distances, size_t first, size_t end) {
    float least = NAN;
    for (size_t i = first; i < end; i++) {
        if (isnan(least) || distances[i] < least) least = distances[i];
    }
    return least;
}

pennon_status pn_multivector_distances(const pn_multivector_query *query, pn_array *array,
                                       pn_buffer *scratch, float *distances, pennon_error *error) {
    const size_t rows = array->length;
    pn_array *all = pn_multivector_items(array);
    PN_TRY(pn_buffer_reset(scratch, (2 * all->length + rows + 1) * sizeof(uint32_t), error));
    float *each = (float *)scratch->data;
    uint32_t *kept = (uint32_t *)(each + all->length), *starts = kept + all->length;
    pn_vectors vectors;
    PN_TRY(pn_vectors_pack(query->column, query->dimension, all, kept, &vectors, error));

    starts[0] = 0;
    for (size_t row = 0, item = 0, packed = 0; row < rows; row++) {
        item += pn_vector_length(array, row);
        if (!vectors.rows) packed = item;
        while (vectors.rows && packed < vectors.count && vectors.rows[packed] < item) packed++;
        starts[row + 1] = (uint32_t)packed;
        distances[row] = pn_vector_is_null(array, row) ? NAN : 0;
    }
    for (size_t q = 0; q < query->count; q++) {
        pn_query_distances(&query->vectors[q], vectors.data, vectors.count, each);
        for (size_t row = 0; row < rows; row++)
            distances[row] += least_of(each, starts[row], starts[row + 1]);
    }
    return PENNON_OK;
}
