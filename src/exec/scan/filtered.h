/* The rows of a task's ranges that pass its filter. Local ranges are taken one at a time, while
 * their files are open. Remote ones are filtered all at once, so that their rows are fetched
 * together. */
#ifndef PN_EXEC_SCAN_FILTERED_H
#define PN_EXEC_SCAN_FILTERED_H

#include "exec/prefetch/prefetch.h"
#include "exec/scan/scanner.h"

enum { PN_MOST_FILTERED_RANGES = 64 };

/* Starts as {0}. */
typedef struct pn_filtered {
    size_t count;
    pn_passed passed[PN_MOST_FILTERED_RANGES];
    pn_buffer picks;
} pn_filtered;

/* Filters the next ranges of *rest, within its first `most` rows, and moves it past them. It stops
 * early once `enough` rows have passed, and leaves out any beyond that. The rows last until the
 * next call on the scanner. */
PN_STATUS pn_filter_ranges(pn_scanner *scanner, bool is_remote, pn_span *rest, uint64_t most,
                           uint64_t enough, pn_filtered *out, pennon_error *error);

static inline void pn_filtered_release(pn_filtered *filtered) {
    pn_buffer_release(&filtered->picks);
}

#endif
