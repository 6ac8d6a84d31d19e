/* Counting tokens in all the live rows of a segment, on all cores, to compare with its postings. */
#ifndef PN_EXEC_SEARCH_TEXT_CENSUS_H
#define PN_EXEC_SEARCH_TEXT_CENSUS_H

#include "exec/run.h"
#include "exec/search/text_binding.h"
#include "index/text/contents.h"

typedef struct pn_census {
    pn_run *run;
    const pn_text_column *column;
    const pn_segment_reader *segment; /* it has a partition, and no row twice */
} pn_census;

/* Whether the rows have the token more often than the segment says. `starts_its_words` promises
 * that the token is ASCII, and that a word which the segment can have missed starts with it, in
 * some letter case. Most rows are then not analyzed. */
PN_STATUS pn_census_finds_missed(const pn_census *census, pn_bytes token, bool starts_its_words,
                                 bool *out, pennon_error *error);

/* The tokens that the rows and the segment do not have equally often. */
typedef struct pn_discrepancies {
    pn_cached cached; /* ended by pn_cached_release() */
    pn_array tokens;
    bool has_foreign; /* the segment has one of them more often than the rows do */
} pn_discrepancies;

/* Through the cache. It reads all rows and all postings. *out is NULL after a failure. */
PN_STATUS pn_census_compare(const pn_census *census, pn_discrepancies **out, pennon_error *error);

#endif
