/* The stable id of each row of a fragment, and the versions that created and last updated it. */
#ifndef PN_TABLE_LINEAGE_H
#define PN_TABLE_LINEAGE_H

#include "base/rows.h"
#include "table/snapshot.h"

/* Rows from `first_row` up to the next run's. */
typedef struct pn_lineage_run {
    uint64_t first_row;
    uint64_t first_value;
} pn_lineage_run;

/* A number for each physical row. */
typedef struct pn_lineage {
    pn_cached cached; /* ended by pn_cached_release() */
    uint64_t step;    /* from one row of a run to the next: 1 for ids, 0 for versions */
    size_t run_count;
    const pn_lineage_run *runs; /* and one more, which marks the end */
} pn_lineage;

/* Through the cache. The table has stable row ids. */
PN_STATUS pn_lineage_load(const pn_snapshot *snapshot, const pn_fragment *fragment,
                          pn_lineage_kind kind, pn_traffic *traffic, pn_lineage **out,
                          pennon_error *error);

/* The numbers of ascending `rows`. */
void pn_lineage_gather(const pn_lineage *lineage, pn_rows rows, uint64_t *out);

/* The field id of the hidden column that may hold them. */
static inline int32_t pn_lineage_field_id(pn_lineage_kind kind) { return -3 - (int32_t)kind; }

#endif
