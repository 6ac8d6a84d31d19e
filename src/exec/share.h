/* The share of a plan that one stream runs: all of it, or one split. */
#ifndef PN_EXEC_SHARE_H
#define PN_EXEC_SHARE_H

#include "exec/scan.h"
#include "plan/splits.h"

#define PN_ALL_SPLITS SIZE_MAX

typedef struct pn_share {
    pn_arena arena;
    const pn_query *query; /* it has a dataset, and outlives the share */
    bool is_whole;         /* the final step is part of it */
    size_t count;          /* of `ranges`, or of a take's `rows` */
    pn_range *ranges;
    const uint64_t *rows;
    uint64_t offset, limit;
    pn_refiner refiner; /* for a scan; its maker may set one before it starts */
} pn_share;

/* `splits` is NULL for a direct read. Otherwise their fragments and rows are checked against the
 * table. The caller releases share->arena, also after a failure. */
PN_STATUS pn_share_init(pn_share *share, const pn_query *query, const pn_splits *splits,
                        size_t split, pennon_error *error);

/* The share outlives the producer. After a failure *out is NULL, or has to be closed. */
PN_STATUS pn_share_start(pn_share *share, pn_run *run, pn_producer **out, pennon_error *error);

/* How many rows the share would return, by reading as little as that takes. */
PN_STATUS pn_share_count(pn_share *share, pn_run *run, uint64_t *out, pennon_error *error);

#endif
