/* Hiding the latency of remote storage, by filling the run's range cache before the rows are read.
 * For local files these calls do nothing.
 *
 * A scan's prefetch goes ahead of its tasks and fetches whole stretches of columns, in slices that
 * may span many fragments. Scattered rows are read on many threads at once and thrown away, so that
 * the real read finds every byte in place. That works for any layout. */
#ifndef PN_EXEC_PREFETCH_PREFETCH_H
#define PN_EXEC_PREFETCH_PREFETCH_H

#include "exec/run.h"
#include "exec/scan/span.h"
#include "expr/filter.h"

typedef struct pn_scan_prefetch pn_scan_prefetch;

/* Prefetches the filter's columns over `span`, and `columns` too for as long as rows pass densely.
 * Either may be NULL. *out is NULL if there is nothing to fetch. */
PN_STATUS pn_scan_prefetch_start(pn_run *run, const pn_snapshot *snapshot, pn_span span,
                                 const pn_filter *filter, const pn_type *columns,
                                 bool may_end_early, pn_scan_prefetch **out, pennon_error *error);
void pn_scan_prefetch_close(pn_scan_prefetch *prefetch);

/* Waits until a task's rows are prefetched; `rest` is what the prefetch's span has left at its
 * start. */
void pn_scan_prefetch_await(pn_scan_prefetch *prefetch, uint64_t rest, uint64_t rows);
/* Tells which rows of a range passed, and prefetches them if the prefetch may have left them out.
 */
PN_STATUS pn_scan_prefetch_follow(pn_scan_prefetch *prefetch, pn_range range, pn_rows passed,
                                  pennon_error *error);

typedef struct pn_piece {
    const pn_fragment *fragment;
    pn_rows rows;
} pn_piece;

/* Cuts *piece_count to the pieces that it prefetched: one at least, and as many as `room` bytes of
 * the range cache hold. */
PN_STATUS pn_prefetch_rows(pn_run *run, const pn_snapshot *snapshot, const pn_piece *pieces,
                           size_t *piece_count, const pn_field *fields, size_t field_count,
                           size_t room, pennon_error *error);

#endif
