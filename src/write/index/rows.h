/* The rows that a builder reads: each live row of its fragments, with its name. A value is null
 * wherever a struct around it is, and JSON comes as the large binaries that are stored. */
#ifndef PN_WRITE_INDEX_ROWS_H
#define PN_WRITE_INDEX_ROWS_H

#include "write/index/builder.h"

/* The live rows of a range. It lasts for the visit, which may change the values and the names. */
typedef struct pn_index_batch {
    pn_range range;
    uint64_t position; /* of its first row among the build's */
    size_t worker;     /* below pn_index_workers(); no two visits at once have the same */
    pn_array values;   /* of the type of build->column; may be empty */
    uint64_t *names;
} pn_index_batch;

/* The field with that id as build->column has it. */
pn_field pn_index_column(const pn_snapshot *table, int32_t field_id);

size_t pn_index_workers(const pn_index_build *build);

/* Visits the build's rows on all cores, in no order, and advances the progress by one step for each
 * row, in the stage that the caller has started. Each fragment is cut at the multiples of
 * `batch_rows`, and further where its values are too large for one batch. A failure ends it. It may
 * be called more than once. */
typedef pennon_status (*pn_index_batch_fn)(void *user, pn_index_batch *batch, pennon_error *error);
PN_STATUS pn_index_rows_visit(const pn_index_build *build, size_t batch_rows,
                              pn_index_batch_fn visit, void *user, pennon_error *error);

/* Appends to `values` the rows at some ascending, distinct positions among the build's. It is for
 * samples, and advances the progress likewise. */
PN_STATUS pn_index_rows_take(const pn_index_build *build, const uint64_t *positions, size_t count,
                             pn_array *values, pennon_error *error);

#endif
