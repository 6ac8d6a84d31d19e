/* The operators of a plan's final step. Each wraps the producer at *chain and takes its place.
 * After a failure the chain can only be closed. Their other arguments outlive them.
 *
 *   scan, take   outputs -> slice
 *   search       outputs -> merge -> conclude
 *
 * A direct read is one split that is already sliced or merged, so a search runs only `conclude`. */
#ifndef PN_EXEC_FINAL_STEP_H
#define PN_EXEC_FINAL_STEP_H

#include "exec/batch.h"
#include "exec/run.h"
#include "plan/query.h"

/* Starts a chain with the batches of Arrow streams, in order and converted to the schema of a
 * split's output. There is one for each split, or NULL. They are moved from, unless it fails. */
PN_STATUS pn_outputs_start(pn_run *run, const pn_query *query,
                           struct ArrowArrayStream *const *inputs, size_t input_count,
                           pn_producer **chain, pennon_error *error);

PN_STATUS pn_slice_add(uint64_t offset, uint64_t limit, pn_producer **chain, pennon_error *error);

/* Keeps the k best rows of each query, in the result's order. */
PN_STATUS pn_merge_add(pn_run *run, const pn_query *query, pn_producer **chain,
                       pennon_error *error);

/* Applies the postfilter, then the projection. */
PN_STATUS pn_conclude_add(pn_run *run, const pn_query *query, pn_producer **chain,
                          pennon_error *error);

/* The first member of a base. */
typedef struct pn_operator {
    pn_producer producer;
    pn_producer *input;
} pn_operator;

/* A zeroed base of `size` bytes, put at the head of the chain; NULL when memory runs out. */
void *pn_operator_add(size_t size, pn_producer methods, pn_producer **chain);
/* Closes the input and frees the base. */
void pn_operator_close(pn_producer *base);

/* Builds a batch of the base's next `count` rows, at least one; or of fewer, if that many are too
 * large for one. */
typedef pennon_status (*pn_build_fn)(void *base, size_t count, pn_array *batch,
                                     pennon_error *error);
PN_STATUS pn_operator_build(pn_build_fn build, void *base, size_t count, pn_array *batch,
                            pennon_error *error);

/* The most rows in a batch that a base builds. */
static inline size_t pn_operator_rows(const pn_query *query) {
    return query->request.batch_rows ? query->request.batch_rows : PN_MOST_BATCH_ROWS;
}

#endif
