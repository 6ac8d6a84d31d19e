/* Which fragments of a snapshot a segment answers for: those that its bitmap names, and those that
 * compaction made from nothing but such fragments. */
#ifndef PN_INDEX_COVERAGE_H
#define PN_INDEX_COVERAGE_H

#include "index/list.h"

typedef struct pn_coverage {
    const pn_snapshot *snapshot;
    const pn_reuse *reuse;
    size_t count;
    uint32_t *ids;    /* of the present and the rewritten fragments, ascending */
    bool *is_covered; /* for each of those, by the segment being read */
} pn_coverage;

PN_STATUS pn_coverage_init(pn_coverage *coverage, const pn_snapshot *snapshot,
                           const pn_reuse *reuse, pennon_error *error);
/* Accepts {0}. */
void pn_coverage_release(pn_coverage *coverage);

/* Sets segment->covered from a Roaring bitmap of fragment ids, which may be absent. */
PN_STATUS pn_coverage_read(pn_coverage *coverage, pn_bytes bitmap, pn_arena *arena,
                           pn_segment *segment, pennon_error *error);

/* For the segments of one index: counts their rows, and takes from all of them any fragment that
 * several claim, since nothing says which one is current. */
void pn_coverage_settle(const pn_coverage *coverage, pn_segment *segments, size_t count);

#endif
