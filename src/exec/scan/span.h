/* A stretch of physical rows within a list of ranges. It may cross many fragments. */
#ifndef PN_EXEC_SCAN_SPAN_H
#define PN_EXEC_SCAN_SPAN_H

#include "table/snapshot.h"

typedef struct pn_span {
    const pn_range *range; /* the one that it starts in */
    uint64_t skip;         /* that range's rows before it */
    uint64_t rows;
} pn_span;

pn_span pn_span_over(const pn_range *ranges, size_t count);

/* Removes and returns the first rows of a span that has some: at most `most`, from one range. */
pn_range pn_span_next(pn_span *span, uint64_t most);

/* Removes and returns the first `rows`. */
pn_span pn_span_cut(pn_span *span, uint64_t rows);

/* Removes and returns the shortest start that has `live` live rows, or all there is; *found is how
 * many it has. Whole fragments are counted from the manifest, without reading their deletions. */
PN_STATUS pn_span_cut_live(const pn_snapshot *snapshot, pn_span *span, uint64_t live,
                           pn_traffic *traffic, pn_span *out, uint64_t *found, pennon_error *error);

#endif
