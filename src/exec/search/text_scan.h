/* Text that no index holds. A scan analyzes it, and keeps the postings of the query's tokens alone,
 * which are then searched like a partition. */
#ifndef PN_EXEC_SEARCH_TEXT_SCAN_H
#define PN_EXEC_SEARCH_TEXT_SCAN_H

#include "exec/search/text_binding.h"
#include "index/text/documents.h"

/* Starts as {0}. */
typedef struct pn_scanned_text {
    pn_arena arena;
    uint64_t documents, tokens; /* of all the rows that have a token */
    pn_vocabulary vocabulary;
    pn_buffer postings;                 /* for each term's number a pn_postings * */
    pn_buffer lengths, places, row_ids; /* of the rows that have a wanted token */
    pn_documents matching;              /* the same rows */
} pn_scanned_text;

/* Of the live rows of the ranges. The caller releases *out, also after a failure. */
PN_STATUS pn_text_scan(pn_run *run, const pn_snapshot *snapshot, const pn_text_column *column,
                       const pn_range *ranges, size_t range_count, pn_scanned_text *out,
                       pennon_error *error);
PN_STATUS pn_scanned_text_weigh(pn_scanned_text *text, float average_length, pennon_error *error);
void pn_scanned_text_release(pn_scanned_text *text);

static inline pn_postings *pn_scanned_postings(const pn_scanned_text *text, size_t number) {
    return ((pn_postings **)text->postings.data)[number];
}

#endif
