/* The part of a plan that one stream runs: all of it, or one split. */
#ifndef PN_PLAN_PLAN_PART_H
#define PN_PLAN_PLAN_PART_H

#include "exec/scan/scan.h"
#include "plan/splits.h"

#define PN_ALL_SPLITS SIZE_MAX

typedef struct pn_plan_part {
    pn_arena arena;
    const pn_query *query;   /* it has a dataset, and outlives the part */
    const pn_splits *splits; /* likewise; NULL for a direct read */
    bool is_whole;           /* the final step is part of it */
    size_t range_count;
    pn_range *ranges; /* NULL: the whole table */
    pn_rows run;      /* of the kind's list, if its splits are runs of that */
    uint64_t layouts; /* that the stream gives its batches; see arrow/layouts.h */
} pn_plan_part;

/* Checks the splits' fragments and rows against the table. The caller releases part->arena, also
 * after a failure. The part outlives the producers that are started on it. */
PN_STATUS pn_plan_part_init(pn_plan_part *part, const pn_query *query, const pn_splits *splits,
                            size_t split, pennon_error *error);

/* A scan of all the part's rows that pass `filter`, which may be NULL. Where scalar indexes serve
 * the filter, the run is given their matches and the part's ranges are narrowed to those. */
PN_STATUS pn_plan_part_scan(pn_plan_part *part, pn_run *run, const pn_projection *projection,
                            const pn_filter *filter, pn_scan *out, pennon_error *error);

/* How many rows the part would return, by reading as little as that takes. */
PN_STATUS pn_plan_part_count(pn_plan_part *part, pn_run *run, uint64_t *out, pennon_error *error);

#endif
