/* The best documents of one partition for a match or a phrase. */
#ifndef PN_EXEC_SEARCH_TEXT_MATCH_H
#define PN_EXEC_SEARCH_TEXT_MATCH_H

#include "exec/run.h"
#include "index/text/segment.h"
#include "index/vector/places.h"
#include "vector/top_k.h"

/* A token of the query is one term, or if it is fuzzy any number of them. */
typedef struct pn_match_term {
    const pn_postings *postings; /* weighed, and not empty */
    float idf;
    size_t token;      /* its place among the query's; these ascend */
    uint32_t position; /* of that token in the query's text */
} pn_match_term;

typedef struct pn_text_match {
    pn_run *run;
    const pn_snapshot *snapshot;
    const pn_documents *documents;
    const pn_place_set *allowed; /* NULL: every live row */
    size_t term_count;
    const pn_match_term *terms;
    size_t needed_tokens; /* all of the query's, each of which has a term; or 0 for any one */
    bool is_phrase;
    uint32_t slop;
    float boost;
} pn_text_match;

/* Offers the rows to `top` with their scores negated, as distances. It skips only rows that could
 * not have entered. */
PN_STATUS pn_text_match_run(const pn_text_match *match, pn_top_k *top, pennon_error *error);

#endif
