/* Blobs that a request wants as bytes. Its projection then starts from those, so a kind reads
 * descriptions and addresses in its place, and has the blobs loaded and projected afterwards. */
#ifndef PN_PLAN_BLOB_COLUMNS_H
#define PN_PLAN_BLOB_COLUMNS_H

#include "exec/run.h"
#include "plan/query.h"

/* Sets query->described, once the projection is bound. */
PN_STATUS pn_blobs_bind(pn_query *query, pennon_error *error);

/* The projection to read the table with. */
static inline const pn_projection *pn_query_reads(const pn_query *query) {
    return query->described ? query->described : &query->projection;
}

/* Turns a chain that yields the output of that into one that yields the query's. */
PN_STATUS pn_query_load_blobs(const pn_query *query, pn_run *run, pn_producer **chain,
                              pennon_error *error);

#endif
