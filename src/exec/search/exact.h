/* Exact nearest search: finds the rows, and leaves their columns to a take. */
#ifndef PN_EXEC_SEARCH_EXACT_H
#define PN_EXEC_SEARCH_EXACT_H

#include "exec/run.h"
#include "expr/filter.h"
#include "table/snapshot.h"
#include "vector/distance.h"
#include "vector/metric.h"
#include "vector/top_k.h"
#include "vector/tuning.h"

typedef struct pn_search {
    const pn_snapshot *snapshot;
    /* A top-level field: the vectors, or structs pruned to the one path that leads to them. */
    const pn_field *column;
    pn_metric metric;
    size_t query_count;
    size_t vectors_per_query; /* 1, unless the column holds multivectors */
    size_t dimension;
    const double *queries;
    uint64_t k;
    pn_distance_range range;
    const pn_filter *prefilter; /* may be NULL */
    size_t range_count;
    const pn_range *ranges;
} pn_search;

typedef struct pn_hit {
    pn_address address;
    uint64_t row_id;
    float distance;
    uint32_t query;
} pn_hit;

/* At most k hits for each query, ordered by query, distance and row id. A row's distance does not
 * depend on the ranges or the threads. The caller ends *hits with pn_free(). */
PN_STATUS pn_search_run(pn_run *run, const pn_search *search, pn_hit **hits, size_t *hit_count,
                        pennon_error *error);

/* Prepares the vectors of one query, for a column of `element`. */
PN_STATUS pn_search_prepare(const pn_search *search, size_t query, pn_element element,
                            pn_arena *arena, pn_query_vector *out, pennon_error *error);

/* As pn_search_run(), from the nearest rows of each query, which it sorts. */
PN_STATUS pn_hits_list(const pn_snapshot *snapshot, pn_top_k *tops, size_t query_count,
                       pn_hit **hits, size_t *hit_count, pennon_error *error);

/* The vectors at a position among the live rows, as a query; none is an error. `column` is as
 * in pn_search. The caller ends *query with pn_free(). */
PN_STATUS pn_search_query_at(const pn_snapshot *snapshot, const pn_field *column, uint64_t position,
                             double **query, size_t *count, size_t *dimension, pennon_error *error);

#endif
