/* What the threads of one running read share, and how its batches are pulled. */
#ifndef PN_EXEC_RUN_H
#define PN_EXEC_RUN_H

#include "file/workspace.h"
#include "index/scalar/index_matches.h"
#include "pennon/stream.h"
#include "runtime/cancel_scope.h"
#include "runtime/context.h"
#include "table/snapshot.h"

typedef struct pn_run {
    pennon_context *context; /* kept alive by the run's owner */
    size_t threads;
    uint64_t batch_rows; /* the most in a batch of the result; 0: chosen from the width of a row */
    pn_range_cache *range_cache; /* only while a remote table is being read */
    uint64_t fork_generation;
    pn_index_matches
        *index_matches; /* what indexes leave for the filter or prefilter; may be NULL */
    pn_inflated_set inflated;
    atomic_bool cancelled;
    pn_cancel_scope cancel_scope; /* the reading thread's, while it works for the run */
    atomic_uint_fast64_t bytes_read, requests, rows_decoded;
    atomic_uint_fast64_t rows_returned, rows_scanned, rows_to_scan;
    atomic_uint_fast64_t partitions_probed, codes_scored;
    atomic_uint_fast64_t blocks_scored, blocks_skipped;
    pennon_poll_fn poll;
    void *poll_user;
    uint64_t next_poll_ns;
} pn_run;

void pn_run_init(pn_run *run, pennon_context *context, const pennon_execute_options *options);

/* These enclose the work on a snapshot. Ending twice, or without having begun, does no harm. */
PN_STATUS pn_run_begin(pn_run *run, const pn_snapshot *snapshot, pennon_error *error);
void pn_run_end(pn_run *run);

/* The run's index matches, if they are for this filter. */
static inline const pn_index_matches *pn_run_index_matches(const pn_run *run,
                                                           const pn_filter *filter) {
    return run->index_matches && run->index_matches->filter == filter ? run->index_matches : NULL;
}

/* Makes a workspace whose reads belong to the run. */
void pn_run_workspace(pn_run *run, pn_workspace *work);

#define pn_began_before_fork(error) \
    pn_invalid(error, "this read began before the process forked; start it again here")

/* Fails if the run is cancelled. On the reading thread it first polls the host, if that is due, so
 * the caller holds no lock. */
PN_STATUS pn_run_check(pn_run *run, pennon_error *error);

/* Moves a workspace's counts to the run. */
void pn_run_collect(pn_run *run, pn_workspace *work);
pennon_counters pn_run_counters(const pn_run *run);

/* The first member of whatever yields batches. */
typedef struct pn_producer {
    /* Fills `batch`, which is {0}, with at least one row, or leaves it so at the end. */
    pennon_status (*next)(struct pn_producer *producer, pn_array *batch, pennon_error *error);
    /* Stops the work, waits for the threads that are in it, and frees the producer. */
    void (*close)(struct pn_producer *producer);
} pn_producer;

typedef pennon_status (*pn_batch_fn)(void *user, const pn_array *batch, pennon_error *error);

/* Shows each batch to `use`, and closes the producer. Any failure but pn_batch_full ends the run.
 */
PN_STATUS pn_producer_drain(pn_run *run, pn_producer *producer, pn_batch_fn use, void *user,
                            pennon_error *error);

#endif
