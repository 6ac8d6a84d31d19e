/* Fetching the columns that a scan's slices left out, for the rows that have passed its filter.
 *
 * What a task has fetched stays until the scan has passed those rows. So it is not fetched again
 * when the task is repeated with fewer rows, or is thrown away and cut anew. */
#ifndef PN_EXEC_PREFETCH_FOLLOW_UP_H
#define PN_EXEC_PREFETCH_FOLLOW_UP_H

#include <pthread.h>

#include "exec/prefetch/prefetch.h"

/* Rows this near each other are best fetched with all between. */
enum { PN_DENSE_BYTES = 64 << 10 };

/* Its owner sets the members up to `rest`, and initialises the lock. */
typedef struct pn_follow_ups {
    pn_run *run;
    const pn_snapshot *snapshot;
    const pn_type *columns;
    bool may_end_early;
    atomic_uint_fast64_t rest; /* the rows that the scan has not passed */
    pthread_mutex_t lock;
    struct pn_follow_up *first; /* in the order of the scan */
} pn_follow_ups;

/* For at least one range. */
PN_STATUS pn_follow_ups_fetch(pn_follow_ups *all, const pn_passed *passed, size_t count,
                              pennon_error *error);
void pn_follow_ups_pass(pn_follow_ups *all, uint64_t rest);
void pn_follow_ups_release(pn_follow_ups *all);

/* How many of the `more` rows after a range to fetch its pages for: all, if there is room. */
uint64_t pn_rows_beyond(const pn_run *run, uint64_t more, double row_bytes, size_t columns);

#endif
