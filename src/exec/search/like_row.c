/* Using a stored vector as the query of a search. */
#include <math.h>

#include "exec/search/exact.h"
#include "table/deletions.h"
#include "table/fragment.h"
#include "vector/column.h"

static pennon_status read_row(const pn_snapshot *snapshot, const pn_field *column,
                              uint64_t position, pn_array *out, pennon_error *error) {
    pn_workspace work;
    pn_workspace_init(&work, snapshot->context->memory);
    pn_fragment_reader *reader = NULL;
    pn_address at;
    pennon_status status = pn_locate_positions(snapshot, &position, 1, &work.traffic, &at, error);
    if (status == PENNON_OK) status = pn_fragment_reader_create(snapshot, &work, &reader, error);
    if (status == PENNON_OK)
        status =
            pn_fragment_read(reader, at.fragment, column, pn_rows_range(at.row, 1), out, error);
    pn_fragment_reader_close(reader);
    pn_workspace_release(&work);
    return status;
}

static bool are_finite(pn_element element, const uint8_t *numbers, size_t count) {
    size_t i = 0;
    while (i < count && isfinite(pn_element_at(element, numbers, i))) i++;
    return i == count;
}

/* Leaves *out empty unless every vector of the row can be part of a query. */
static pennon_status pack_row(const pn_vector_column *column, pn_array *row, pn_vectors *out,
                              size_t *length, pennon_error *error) {
    pn_array *all = column->is_multi ? pn_multivector_items(row) : row;
    if (pn_vector_is_null(row, 0) || all->length == 0) return PENNON_OK;
    *length = pn_vector_length(all, 0);
    uint32_t *kept = pn_calloc(all->length, sizeof *kept);
    if (!kept) return pn_out_of_memory(error);
    const pennon_status status = pn_vectors_pack(column, *length, all, kept, out, error);
    if (out->count < all->length || *length == 0) *out = (pn_vectors){0};
    pn_free(kept);
    return status;
}

static pennon_status query_from(const pn_vector_column *column, pn_array *row, uint64_t position,
                                double **query, size_t *count, size_t *dimension,
                                pennon_error *error) {
    pn_vectors vectors = {0};
    size_t length = 0;
    PN_TRY(pack_row(column, row, &vectors, &length, error));
    const size_t numbers = vectors.count * length;
    if (numbers == 0 || !are_finite(column->element, vectors.data, numbers))
        return pn_invalid(error,
                          "row %" PRIu64 " cannot be the query: its vector in column '%s' is null "
                          "or empty, or has a part that is null or not finite",
                          position, column->name);
    *query = pn_calloc(numbers, sizeof **query);
    if (!*query) return pn_out_of_memory(error);
    for (size_t i = 0; i < numbers; i++)
        (*query)[i] = pn_element_at(column->element, vectors.data, i);
    *count = vectors.count;
    *dimension = length;
    return PENNON_OK;
}

pennon_status pn_search_query_at(const pn_snapshot *snapshot, const pn_field *column,
                                 uint64_t position, double **query, size_t *count,
                                 size_t *dimension, pennon_error *error) {
    *query = NULL;
    pn_vector_column vectors;
    PN_TRY(pn_vector_column_of(column, &vectors, error));
    pn_array row;
    pennon_status status = pn_array_init(&row, &column->type, NULL, error);
    if (status == PENNON_OK) status = read_row(snapshot, column, position, &row, error);
    if (status == PENNON_OK)
        status = query_from(&vectors, &row, position, query, count, dimension, error);
    pn_array_release(&row);
    return status;
}
