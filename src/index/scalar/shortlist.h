/* The rows that a table's scalar indexes leave for a filter. Every row that passes is among them.
 * They depend on the table, the filter and the ranges alone, not on the machine or the cache. */
#ifndef PN_INDEX_SCALAR_SHORTLIST_H
#define PN_INDEX_SCALAR_SHORTLIST_H

#include "expr/filter.h"
#include "file/workspace.h"
#include "index/scalar/marks.h"

/* It never changes, and threads share it. */
typedef struct pn_shortlist {
    const pn_snapshot *snapshot;
    const pn_filter *filter;
    /* For each fragment, in table order. */
    pn_marks *marks;         /* deleted rows may be among them */
    uint64_t *settled;       /* a bit for each of the first 64 steps that all those rows pass */
    uint64_t always_settled; /* in every fragment that has rows */
} pn_shortlist;

typedef struct pn_shortlist_request {
    const pn_snapshot *snapshot;
    const pn_filter *filter;
    const pn_range *ranges; /* NULL: the whole table. Other fragments get no rows. */
    size_t range_count;
    pn_workspace *work; /* counts what is read; may be NULL */
    /* May be NULL. Gets a line on each index of a column that the filter has. */
    pn_text *report;
} pn_shortlist_request;

/* *out is NULL if no index was used. One that is missing, damaged or of an unknown layout is passed
 * over, since a scan gives the same answer. */
PN_STATUS pn_shortlist_create(const pn_shortlist_request *request, pn_shortlist **out,
                              pennon_error *error);
void pn_shortlist_close(pn_shortlist *shortlist);

/* Whether no row of one of the filter's columns has to be read in order to test it. */
bool pn_shortlist_spares(const pn_shortlist *shortlist, size_t column);

static inline bool pn_has_step(uint64_t steps, size_t step) {
    return step < 64 && steps >> step & 1;
}

static inline const pn_marks *pn_shortlist_marks(const pn_shortlist *shortlist,
                                                 const pn_fragment *fragment) {
    return &shortlist->marks[fragment - shortlist->snapshot->fragments];
}

static inline bool pn_shortlist_settles(const pn_shortlist *shortlist, const pn_fragment *fragment,
                                        size_t step) {
    return pn_has_step(shortlist->settled[fragment - shortlist->snapshot->fragments], step);
}

#endif
