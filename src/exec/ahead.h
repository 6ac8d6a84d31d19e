/* Hiding the latency of remote storage, by filling the run's stage (storage/stage.h) before the
 * rows are read. For local files these calls do nothing.
 *
 * A scout goes ahead of a scan's tasks and stages whole stretches of columns, in legs that may span
 * many fragments. A rehearsal reads scattered rows on many threads at once and throws the values
 * away, so that the real read finds every byte in place. It works for any layout. */
#ifndef PN_EXEC_AHEAD_H
#define PN_EXEC_AHEAD_H

#include "exec/run.h"
#include "exec/span.h"
#include "expr/filter.h"

typedef struct pn_scout pn_scout;

/* Stages the filter's columns over `span`, and `columns` too for as long as rows pass densely.
 * Either may be NULL. *out is NULL if there is nothing to stage. */
PN_STATUS pn_scout_start(pn_run *run, const pn_snapshot *snapshot, pn_span span,
                         const pn_filter *filter, const pn_type *columns, bool may_end_early,
                         pn_scout **out, pennon_error *error);
void pn_scout_close(pn_scout *scout);

/* Waits until a task's rows are staged; `rest` is what the scout's span has left at its start. */
void pn_scout_await(pn_scout *scout, uint64_t rest, uint64_t rows);
/* Tells which rows of a range passed, and rehearses them if the scout may have left them out. */
PN_STATUS pn_scout_follow(pn_scout *scout, pn_range range, pn_rows passed, pennon_error *error);

typedef struct pn_piece {
    const pn_fragment *fragment;
    pn_rows rows;
} pn_piece;

/* Cuts *piece_count to the pieces that it rehearsed: one at least, and as many as `room` bytes of
 * the stage hold. */
PN_STATUS pn_rehearse(pn_run *run, const pn_snapshot *snapshot, const pn_piece *pieces,
                      size_t *piece_count, const pn_field *fields, size_t field_count, size_t room,
                      pennon_error *error);

#endif
