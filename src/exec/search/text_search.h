/* Full-text search: finds the rows and their BM25 scores, and leaves their columns to a take. */
#ifndef PN_EXEC_SEARCH_TEXT_SEARCH_H
#define PN_EXEC_SEARCH_TEXT_SEARCH_H

#include "exec/search/exact.h"
#include "text/query.h"

/* A text query bound to a table: its columns, their indexes and analyzers, and its tokens. Threads
 * may share it. */
typedef struct pn_text_search pn_text_search;

typedef struct pn_text_scope {
    uint64_t k;
    const pn_filter *prefilter; /* may be NULL */
    size_t range_count;
    const pn_range *ranges;
} pn_text_scope;

/* At most k hits, by falling score and then by row id. A hit's `distance` is its score, which does
 * not depend on the scope or the threads. The caller ends *hits with pn_free(). */
PN_STATUS pn_text_search_run(pn_run *run, pn_text_search *search, const pn_text_scope *scope,
                             pn_hit **hits, size_t *hit_count, pennon_error *error);

/* Accepts NULL. */
void pn_text_search_close(pn_text_search *search);

#endif
