/* The rows of a search: its hits, then a take of their columns. */
#ifndef PN_EXEC_SEARCH_HIT_ROWS_H
#define PN_EXEC_SEARCH_HIT_ROWS_H

#include "exec/search/exact.h"

/* The ids of the columns that come from the hits rather than from the table. */
enum {
    PN_SCORE_FIELD = PN_NO_FIELD_ID - 1,
    PN_QUERY_FIELD = PN_NO_FIELD_ID - 2,
    /* These are filled like the score, for a fusion to write over. */
    PN_SECOND_SCORE_FIELD = PN_NO_FIELD_ID - 3,
    PN_RELEVANCE_FIELD = PN_NO_FIELD_ID - 4
};

/* Yields a row of `columns`, which outlive the producer, for each hit in turn. Takes `hits`, also
 * when it fails. */
PN_STATUS pn_hits_start(pn_run *run, const pn_snapshot *snapshot, const pn_type *columns,
                        pn_hit *hits, size_t hit_count, pn_producer **out, pennon_error *error);

#endif
