/* Hiding the latency of remote storage, by filling the run's range cache before the rows are read.
 * For local files these calls do nothing.
 *
 * A scan's prefetch goes ahead of its tasks and fetches whole stretches of columns, in slices that
 * may span many fragments. Scattered rows are read on trial, to learn which bytes they take. */
#ifndef PN_EXEC_PREFETCH_PREFETCH_H
#define PN_EXEC_PREFETCH_PREFETCH_H

#include "exec/run.h"
#include "exec/scan/span.h"
#include "expr/filter.h"
#include "storage/range_cache.h"
#include "table/fragment.h"

typedef struct pn_scan_prefetch pn_scan_prefetch;

/* Prefetches the filter's columns over `span`, and `columns` too for as long as rows pass densely.
 * Either may be NULL. *out is NULL if there is nothing to fetch. */
PN_STATUS pn_scan_prefetch_start(pn_run *run, const pn_snapshot *snapshot, pn_span span,
                                 const pn_filter *filter, const pn_type *columns,
                                 bool may_end_early, pn_scan_prefetch **out, pennon_error *error);
void pn_scan_prefetch_close(pn_scan_prefetch *prefetch);

/* A place in the span is given by how many of its rows are left there. */

/* Waits until a task's rows are prefetched. Nothing is, before the first call. */
void pn_scan_prefetch_await(pn_scan_prefetch *prefetch, uint64_t rest, uint64_t rows);
/* Says that no task will read the rows before this place again. */
void pn_scan_prefetch_pass(pn_scan_prefetch *prefetch, uint64_t rest);

/* The rows of a range that passed the filter. `rest` starts with that range. */
typedef struct pn_passed {
    pn_span rest;
    pn_range range;
    pn_rows rows;
} pn_passed;

/* Tells which rows of some ranges passed and, with `may_fetch`, prefetches them if the slices may
 * have left them out. */
PN_STATUS pn_scan_prefetch_follow(pn_scan_prefetch *prefetch, const pn_passed *passed, size_t count,
                                  bool may_fetch, pennon_error *error);

typedef struct pn_piece {
    const pn_fragment *fragment;
    pn_rows rows;
} pn_piece;

/* Adds to the lease all that reading these rows of some fields will take. */
PN_STATUS pn_prefetch_rows(pn_run *run, const pn_snapshot *snapshot, const pn_piece *pieces,
                           size_t piece_count, const pn_field *fields, size_t field_count,
                           pn_range_lease *lease, pennon_error *error);

/* Calls `use` with a reader whose fetches belong to the run and join the lease. */
typedef pennon_status (*pn_reader_fn)(void *user, pn_fragment_reader *reader, pn_workspace *work,
                                      pennon_error *error);
PN_STATUS pn_with_leasing_reader(pn_run *run, const pn_snapshot *snapshot, pn_range_lease *lease,
                                 pn_reader_fn use, void *user, pennon_error *error);

#endif
