/* The best documents of one partition for a match or a phrase. */
#ifndef PN_EXEC_SEARCH_TEXT_MATCH_H
#define PN_EXEC_SEARCH_TEXT_MATCH_H

#include "exec/run.h"
#include "index/text/partition.h"
#include "vector/top_k.h"

/* A token of the query is one term, or if it is fuzzy any number of them. */
typedef struct pn_match_term {
    pn_postings *postings; /* weighed, and not empty */
    float idf;
    size_t token;      /* its place among the query's; these ascend */
    uint32_t position; /* of that token in the query's text */
} pn_match_term;

/* What the matchers of one search share. All but the first three start as 0. */
typedef struct pn_match_context {
    pn_run *run;
    const pn_snapshot *snapshot;
    const pn_place_set *allowed; /* NULL: every live row */
    pn_buffer reached;           /* scratch for a phrase's positions; the owner releases it */
    uint32_t picks[PN_TEXT_BLOCK];
    uint64_t marks[PN_TEXT_WINDOW / 64];
    float sums[PN_TEXT_WINDOW];
} pn_match_context;

typedef struct pn_text_match {
    pn_match_context *context;
    size_t document_count;
    const pn_documents *documents;  /* may be NULL if every row is allowed; */
    pn_partition_reader *partition; /* then this finds the rows */
    size_t term_count;
    const pn_match_term *terms;
    size_t needed_tokens; /* all of the query's, each of which has a term; or 0 for any one */
    bool is_phrase;
    uint32_t slop;
    float boost;
} pn_text_match;

typedef struct pn_matcher pn_matcher;

/* It copies the terms, and holds their postings. */
PN_STATUS pn_matcher_create(const pn_text_match *match, pn_matcher **out, pennon_error *error);
/* Adds its blocks to the run's counters. Accepts NULL. */
void pn_matcher_close(pn_matcher *self);

/* Offers the rows to `top` with their scores negated, as distances. It skips only rows that could
 * not have entered. */
PN_STATUS pn_matcher_search(pn_matcher *self, pn_top_k *top, pennon_error *error);

/* The rest is for a clause of a larger query, and needs the documents. */

const pn_documents *pn_matcher_documents(const pn_matcher *self);

/* No document of the run scores more. It is -INFINITY if none of them can match. */
double pn_matcher_bound(const pn_matcher *self, pn_document_run run);

/* A quick test for some rows. It may let others pass too. */
typedef struct pn_row_mask {
    uint8_t bits[PN_TEXT_WINDOW / 8];
} pn_row_mask;

/* By the row's place or address. */
static inline size_t pn_row_mask_bit(uint64_t row) { return row % PN_TEXT_WINDOW; }

/* Offers `out`, which takes any number, the rows of the run that score at least `floor` and pass
 * the mask, which may be NULL. */
PN_STATUS pn_matcher_search_run(pn_matcher *self, pn_document_run run, double floor,
                                const pn_row_mask *mask, pn_top_k *out, pennon_error *error);

#endif
