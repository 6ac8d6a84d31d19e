/* A search with its columns: the hits, then a take of them. */
#ifndef PN_EXEC_SEARCH_NEAREST_H
#define PN_EXEC_SEARCH_NEAREST_H

#include "exec/run.h"
#include "plan/query.h"

/* Searches the ranges at once. The producer yields what a split outputs, in the result's order. The
 * query outlives it. */
PN_STATUS pn_nearest_start(pn_run *run, const pn_query *query, const pn_range *ranges,
                           size_t range_count, pn_producer **out, pennon_error *error);

#endif
