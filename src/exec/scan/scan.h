/* Scans: ranges of rows, in order, filtered and projected. */
#ifndef PN_EXEC_SCAN_SCAN_H
#define PN_EXEC_SCAN_SCAN_H

#include "compute/projection.h"
#include "exec/run.h"
#include "expr/filter.h"
#include "table/snapshot.h"

/* Work on each batch, by the thread that read it and while it is in cache. It may put any array in
 * the batch's place, and may fail with pn_batch_full. */
typedef pennon_status (*pn_refine_fn)(const void *user, pn_array *batch, pennon_error *error);
typedef struct pn_refiner {
    pn_refine_fn run; /* may be NULL */
    const void *user;
} pn_refiner;

/* What its pointers lead to outlives the producer. */
typedef struct pn_scan {
    const pn_snapshot *snapshot;
    const pn_projection *projection;
    const pn_filter *filter; /* may be NULL */
    size_t range_count;
    const pn_range *ranges;
    uint64_t offset;
    uint64_t limit;      /* UINT64_MAX: none */
    uint64_t batch_rows; /* 0: chosen from the width of a row */
    pn_refiner refiner;
    /* The refiner may leave next to nothing of a batch, so tasks are sized by what is read too. */
    bool is_summarised;
    /* Columns whose forms in these are made from codes may come coded; see arrow/layouts.h. */
    uint64_t layouts;
} pn_scan;

PN_STATUS pn_scan_start(pn_run *run, const pn_scan *scan, pn_producer **out, pennon_error *error);

/* How many rows the scan would return. Its projection is not used. */
PN_STATUS pn_scan_count(pn_run *run, const pn_scan *scan, uint64_t *out, pennon_error *error);

#endif
