/* Operators turn one stream of batches into another. Each wraps the producer at *chain and takes
 * its place. After a failure the chain can only be closed. What their arguments point to outlives
 * them.
 */
#ifndef PN_EXEC_OPERATORS_OPERATOR_H
#define PN_EXEC_OPERATORS_OPERATOR_H

#include "compute/projection.h"
#include "exec/batch.h"
#include "exec/run.h"

/* Starts a chain with the batches of Arrow streams, in order and converted to `schema`. A stream
 * may be NULL. They are moved from, unless it fails. */
PN_STATUS pn_outputs_start(pn_run *run, const pn_field *schema,
                           struct ArrowArrayStream *const *inputs, size_t input_count,
                           pn_producer **chain, pennon_error *error);

/* Moves one stream out of such a chain, which has not been read, to start a chain of its own. */
PN_STATUS pn_outputs_detach(pn_producer *all, size_t split, pn_producer **chain,
                            pennon_error *error);

PN_STATUS pn_slice_add(uint64_t offset, uint64_t limit, pn_producer **chain, pennon_error *error);

/* Rows sort by group, by score, and then by id. The columns are named by their positions. */
typedef struct pn_ranking {
    const pn_type *columns;
    size_t score; /* float32 */
    bool is_descending;
    size_t id;    /* uint64; no two rows of a group share one */
    size_t group; /* int32, below `group_count`; SIZE_MAX if all rows are one group */
    size_t group_count;
    uint64_t k, offset;
} pn_ranking;

/* Keeps k rows of each group in order, after `offset` of them. It holds all of its input. */
PN_STATUS pn_ranking_add(pn_run *run, const pn_ranking *ranking, pn_producer **chain,
                         pennon_error *error);

/* Takes batches of projection->stored. `filter` may be NULL. */
PN_STATUS pn_filter_project_add(pn_run *run, const pn_filter *filter,
                                const pn_projection *projection, pn_producer **chain,
                                pennon_error *error);

/* Takes batches of `columns`, of which the last is _rowaddr. It drops that one, and turns the
 * descriptions of blobs into large_binary. */
PN_STATUS pn_load_blobs_add(pn_run *run, const pn_snapshot *snapshot, const pn_type *columns,
                            pn_producer **chain, pennon_error *error);

/* Every batch gets exactly `rows`, whatever its bytes, but for the last. */
PN_STATUS pn_rebatch_add(pn_run *run, uint64_t rows, bool drops_last, pn_producer **chain,
                         pennon_error *error);

/* Keeps up to a third of the memory budget of batches ready, unless the run has one thread. */
PN_STATUS pn_read_ahead_add(pn_run *run, pn_producer **chain, pennon_error *error);

/* The first member of an operator. */
typedef struct pn_operator {
    pn_producer producer;
    pn_producer *input;
} pn_operator;

/* A zeroed operator of `size` bytes, put at the head of the chain; NULL when memory runs out. */
void *pn_operator_add(size_t size, pn_producer methods, pn_producer **chain);
/* Closes the input and frees the operator. */
void pn_operator_close(pn_producer *producer);

/* As pn_batch_build(). */
static inline PN_STATUS pn_operator_build(const pn_run *run, const pn_type *columns,
                                          pn_fill_fn fill, void *user, size_t rows, pn_array *batch,
                                          pennon_error *error) {
    const pn_batch_recipe recipe = {columns, run->context->memory, PN_MOST_BATCH_BYTES, fill, user};
    return pn_batch_build(&recipe, &rows, batch, error);
}

/* The most rows in a batch that an operator builds. */
static inline size_t pn_operator_rows(const pn_run *run) {
    return run->batch_rows ? run->batch_rows : PN_MOST_BATCH_ROWS;
}

/* A row among batches that an operator holds. */
typedef struct pn_held_row {
    uint32_t batch, row;
} pn_held_row;

/* For an operator that sees all of its input before it yields some rows of it, in any order. */
typedef struct pn_holder {
    pn_operator base;
    pn_run *run;
    const pn_type *columns; /* that it yields: the first ones of the input */
    /* `number` counts the batches. */
    pennon_status (*inspect)(struct pn_holder *self, const pn_array *batch, uint32_t number,
                             pennon_error *error);
    /* Fills `chosen`, once the input has ended. */
    pennon_status (*choose)(struct pn_holder *self, pennon_error *error);
    pn_buffer batches; /* of pn_array */
    pn_buffer chosen;  /* of pn_held_row */
    bool has_chosen;
    size_t delivered;
} pn_holder;

pennon_status pn_holder_next(pn_producer *producer, pn_array *batch, pennon_error *error);
void pn_holder_close(pn_producer *producer);

#endif
