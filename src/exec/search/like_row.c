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

static pennon_status query_from(const pn_vector_column *column, pn_array *row, uint64_t position,
                                double **query, size_t *dimension, pennon_error *error) {
    size_t length = pn_vector_length(row, 0);
    uint32_t packed_row;
    pn_vectors vectors;
    PN_TRY(pn_vectors_pack(column, length, row, &packed_row, &vectors, error));
    bool usable = vectors.count && length;
    for (size_t i = 0; usable && i < length; i++)
        usable = isfinite(pn_element_at(column->element, vectors.data, i));
    if (!usable)
        return pn_invalid(error,
                          "row %" PRIu64 " cannot be the query: its vector in column '%s' is null "
                          "or empty, or has a part that is null or not finite",
                          position, column->name);
    *query = pn_calloc(length, sizeof **query);
    if (!*query) return pn_out_of_memory(error);
    for (size_t i = 0; i < length; i++)
        (*query)[i] = pn_element_at(column->element, vectors.data, i);
    *dimension = length;
    return PENNON_OK;
}

pennon_status pn_search_query_at(const pn_snapshot *snapshot, const pn_field *column,
                                 uint64_t position, double **query, size_t *dimension,
                                 pennon_error *error) {
    *query = NULL;
    pn_vector_column vectors;
    PN_TRY(pn_vector_column_of(column, &vectors, error));
    pn_array row;
    pennon_status status = pn_array_init(&row, &column->type, NULL, error);
    if (status == PENNON_OK) status = read_row(snapshot, column, position, &row, error);
    if (status == PENNON_OK) status = query_from(&vectors, &row, position, query, dimension, error);
    pn_array_release(&row);
    return status;
}
