/* The rows that a table's scalar indexes leave for a filter. Every row that passes is among them.
 * They depend on the table, the filter and the ranges alone, not on the machine or the cache. */
#ifndef PN_INDEX_SCALAR_INDEX_MATCHES_H
#define PN_INDEX_SCALAR_INDEX_MATCHES_H

#include "expr/filter.h"
#include "file/workspace.h"
#include "index/scalar/row_set.h"

/* It never changes, and threads share it. */
typedef struct pn_index_matches {
    const pn_snapshot *snapshot;
    const pn_filter *filter;
    /* For each fragment, in table order. */
    pn_row_set *sets;        /* deleted rows may be among them */
    uint64_t *settled;       /* a bit for each of the first 64 steps that all those rows pass */
    uint64_t always_settled; /* in every fragment that has rows */
} pn_index_matches;

typedef struct pn_index_matches_request {
    const pn_snapshot *snapshot;
    const pn_filter *filter;
    const pn_range *ranges; /* NULL: the whole table. Other fragments get no rows. */
    size_t range_count;
    pn_workspace *work; /* counts what is read; may be NULL */
    /* May be NULL. Gets a line on each index of a column that the filter has. */
    pn_text *report;
    bool *used; /* May be NULL. Set for each index of the table's list that was used. */
} pn_index_matches_request;

/* *out is NULL if no index was used. One that is missing, damaged or of an unknown layout is passed
 * over, since a scan gives the same answer. */
PN_STATUS pn_index_matches_create(const pn_index_matches_request *request, pn_index_matches **out,
                                  pennon_error *error);
void pn_index_matches_close(pn_index_matches *matches);

/* Whether no row of one of the filter's columns has to be read in order to test it. */
bool pn_index_matches_spares(const pn_index_matches *matches, size_t column);

static inline bool pn_has_step(uint64_t steps, size_t step) {
    return step < 64 && steps >> step & 1;
}

static inline const pn_row_set *pn_index_matches_rows(const pn_index_matches *matches,
                                                      const pn_fragment *fragment) {
    return &matches->sets[fragment - matches->snapshot->fragments];
}

static inline bool pn_index_matches_settles(const pn_index_matches *matches,
                                            const pn_fragment *fragment, size_t step) {
    return pn_has_step(matches->settled[fragment - matches->snapshot->fragments], step);
}

#endif
