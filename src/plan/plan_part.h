/* The part of a plan that one stream runs: all of it, or one split. */
#ifndef PN_PLAN_PLAN_PART_H
#define PN_PLAN_PLAN_PART_H

#include "exec/scan/scan.h"
#include "plan/splits.h"

#define PN_ALL_SPLITS SIZE_MAX

typedef struct pn_plan_part {
    pn_arena arena;
    const pn_query *query; /* it has a dataset, and outlives the part */
    bool is_whole;         /* the final step is part of it */
    size_t count;          /* of `ranges`, or of a take's `rows` */
    pn_range *ranges;
    const uint64_t *rows;
    uint64_t offset, limit;
    pn_refiner refiner; /* for a scan; its maker may set one before it starts */
} pn_plan_part;

/* `splits` is NULL for a direct read. Otherwise their fragments and rows are checked against the
 * table. The caller releases part->arena, also after a failure. */
PN_STATUS pn_plan_part_init(pn_plan_part *part, const pn_query *query, const pn_splits *splits,
                            size_t split, pennon_error *error);

/* The part outlives the producer. After a failure *out is NULL, or has to be closed. */
PN_STATUS pn_plan_part_start(pn_plan_part *part, pn_run *run, pn_producer **out,
                             pennon_error *error);

/* How many rows the part would return, by reading as little as that takes. */
PN_STATUS pn_plan_part_count(pn_plan_part *part, pn_run *run, uint64_t *out, pennon_error *error);

#endif
