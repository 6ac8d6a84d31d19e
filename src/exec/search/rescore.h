/* Turning an index's candidates into hits, by measuring the vectors that the table holds. */
#ifndef PN_EXEC_SEARCH_RESCORE_H
#define PN_EXEC_SEARCH_RESCORE_H

#include "exec/scan/scanner.h"
#include "exec/search/exact.h"
#include "vector/column.h"
#include "vector/distance.h"
#include "vector/top_k.h"

/* For one thread. */
typedef struct pn_rescorer {
    pn_run *run;
    const pn_search *search;
    pn_vector_column column;
    pn_scanner *scanner;
    pn_array vectors, row_ids;
    pn_buffer seen, scratch;
    uint64_t rows_measured;
} pn_rescorer;

/* The caller releases *rescorer, which starts as {0}, also after a failure. */
PN_STATUS pn_rescorer_init(pn_rescorer *rescorer, pn_run *run, const pn_search *search,
                           pennon_error *error);
void pn_rescorer_release(pn_rescorer *rescorer);

typedef enum pn_rescore_rule {
    PN_RESCORE_NONE, /* the estimates are the distances */
    PN_RESCORE_ALL,
    PN_RESCORE_ENOUGH, /* until the rest are unlikely to hold a hit */
} pn_rescore_rule;

/* Starts as {.hits.k = k}. */
typedef struct pn_rescored {
    pn_top_k hits;     /* those within the search's range */
    uint64_t too_near; /* how many were not */
    bool passed_range; /* some were too far */
    bool wants_more;   /* candidates after the last one might well be hits */
} pn_rescored;

/* `candidates` are ordered by their estimates, have places as their `row_id`, and are used up.
 * `query` is all the vectors of one. */
PN_STATUS pn_rescore(pn_rescorer *rescorer, const pn_query_vector *query, pn_rescore_rule rule,
                     pn_neighbour *candidates, size_t count, pn_rescored *out, pennon_error *error);

#endif
