/* A join is a scan and a take. The scan, its search, reads keys and times, pruned by both, and
 * picks the winning rows; the take reads the columns of those. */
#ifndef PN_EXEC_JOIN_JOIN_H
#define PN_EXEC_JOIN_JOIN_H

#include "exec/join/timeline.h"
#include "exec/run.h"
#include "pennon/join.h"
#include "plan/query.h"

/* The columns that a search returns. The created time, if there is one, follows the keys. */
enum { PN_SEARCH_ADDRESS, PN_SEARCH_TIME, PN_SEARCH_KEYS };

/* Once made it never changes, and threads share it. */
struct pennon_join {
    pn_refs refs;
    pn_query *output; /* a take of no rows, for its projection */
    pn_field schema;  /* of the result */

    pn_query *search;
    const pn_field *columns; /* the search's */
    size_t key_count;
    bool has_created;
    pn_nanos start, end; /* no row outside these times can win */

    bool has_entities; /* otherwise each key's latest row wins, and the rest does not apply */
    pn_timeline entities;
    pn_nanos ttl;
    bool created_by_entity_time;
};

/* The join outlives the producer. Searches at once. After a failure *out is NULL, or has to be
 * closed. */
PN_STATUS pn_join_start(pn_run *run, const pennon_join *join, pn_producer **out,
                        pennon_error *error);

/* The two kinds of search. Each fills `rows` with a pn_address for every row of the result, whose
 * fragment is NULL for a row of nulls. */
PN_STATUS pn_search_point_in_time(pn_run *run, const pennon_join *join, pn_buffer *rows,
                                  pennon_error *error);
PN_STATUS pn_search_latest(pn_run *run, const pennon_join *join, pn_buffer *rows,
                           pennon_error *error);

PN_STATUS pn_join_explain(const pennon_join *join, pn_text *out, pennon_error *error);

#endif
