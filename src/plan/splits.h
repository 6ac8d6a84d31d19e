/* Cutting a query into splits, from the manifest and what scalar indexes say of its filter. The
 * arithmetic is in integers, so that every machine cuts alike. */
#ifndef PN_PLAN_SPLITS_H
#define PN_PLAN_SPLITS_H

#include "index/list.h"
#include "pennon/plan.h"
#include "plan/query.h"

typedef struct pn_split {
    size_t first, count;        /* of pn_splits.ranges, or of the kind's list; see `list_length` */
    uint64_t rows;              /* about how many live rows it reads */
    uint64_t bytes;             /* about how many stored bytes */
    char segment[PN_UUID_SIZE]; /* the one of an index that it searches; or empty */
} pn_split;

typedef struct pn_splits {
    pn_arena arena;
    bool whole_fragments;
    uint64_t offset; /* the final step's: the request's, less the rows that no split holds */
    uint64_t stated_scan_id; /* by the JSON that they were read from, or 0 */
    size_t count, range_count;
    pn_split *splits;
    pennon_row_range *ranges;
} pn_splits;

/* As pennon_split_options. */
typedef struct pn_split_rule {
    uint64_t count, bytes;
    bool whole_fragments;
} pn_split_rule;

/* Needs a query with a dataset. May read indexes and deletions. */
PN_STATUS pn_splits_create(const pn_query *query, const pn_split_rule *rule, pn_splits **out,
                           pennon_error *error);
/* For a query that asks for less of the same rows. */
PN_STATUS pn_splits_copy(const pn_splits *splits, pn_splits **out, pennon_error *error);
void pn_splits_close(pn_splits *splits);

PN_STATUS pn_splits_check_index(const pn_splits *splits, uint64_t index, pennon_error *error);

/* The rest is for a kind's `split`. */

/* A segment of an index is one split: any part of it would have to search all of it. */
typedef struct pn_split_segment {
    const pn_segment *segment;
    uint64_t bytes;
} pn_split_segment;

/* The rows that a request may read. */
typedef struct pn_table_cut {
    const pn_type *columns;  /* that are read of each */
    const pn_filter *filter; /* may be NULL */
    pn_address start;        /* without a fragment: the table's start */
    bool has_end;
    uint64_t end; /* a position among the live rows */
    size_t segment_count;
    const pn_split_segment *segments;
} pn_table_cut;

PN_STATUS pn_cut_table(const pn_query *query, const pn_split_rule *rule, const pn_table_cut *rows,
                       pn_splits *out, pennon_error *error);

/* Into runs of the kind's list, each of whose items stands for a row of the query's projection. */
PN_STATUS pn_cut_list(const pn_query *query, const pn_split_rule *rule, pn_splits *out,
                      pennon_error *error);

#endif
