/* Cutting a query into splits, from the manifest and what scalar indexes say of its filter. The
 * arithmetic is in integers, so that every machine cuts alike. */
#ifndef PN_PLAN_SPLITS_H
#define PN_PLAN_SPLITS_H

#include "pennon/plan.h"
#include "plan/query.h"

/* A pn_range that names its fragment by id, as a plan outside its table must. */
typedef struct pn_split_range {
    uint64_t fragment;
    uint64_t first;
    uint64_t count;
} pn_split_range;

typedef struct pn_split {
    size_t first, count;        /* of pn_splits.pieces, or of a take's rows */
    uint64_t rows;              /* about how many live rows it reads */
    uint64_t bytes;             /* about how many stored bytes */
    char segment[PN_UUID_SIZE]; /* the one of a vector index that it searches; or empty */
} pn_split;

typedef struct pn_splits {
    pn_arena arena;
    bool whole_fragments;
    uint64_t offset; /* the final step's: the request's, less the rows that no split holds */
    uint64_t stated_scan_id; /* by the JSON that they were read from, or 0 */
    size_t count, piece_count;
    pn_split *splits;
    pn_split_range *pieces;
} pn_splits;

typedef struct pn_split_rule {
    uint64_t count, bytes; /* as in pennon_split_options */
    bool whole_fragments;
    pn_address start; /* the row at an unfiltered scan's offset, if there is one */
} pn_split_rule;

/* Both need a query with a dataset. The first may read the deletions of the fragment in which the
 * offset ends, and the second indexes. */
PN_STATUS pn_split_rule_init(pn_split_rule *rule, const pn_query *query,
                             const pennon_split_options *options, pennon_error *error);
PN_STATUS pn_splits_create(const pn_query *query, const pn_split_rule *rule, pn_splits **out,
                           pennon_error *error);
void pn_splits_close(pn_splits *splits);

PN_STATUS pn_splits_check_index(const pn_splits *splits, uint64_t index, pennon_error *error);

#endif
