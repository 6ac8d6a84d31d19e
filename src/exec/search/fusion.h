/* Reciprocal rank fusion of a ranking by distance and a ranking by a text's score. A row's
 * relevance is the sum of 1 / (PN_FUSION_CONSTANT + its rank) over the rankings that it is in, with
 * ranks from
 * 1. Rows sort by it, then by their rank by distance, and then by their rank by score. */
#ifndef PN_EXEC_SEARCH_FUSION_H
#define PN_EXEC_SEARCH_FUSION_H

#include "exec/search/hit_rows.h"

enum { PN_FUSION_CONSTANT = 60 };

/* Columns are named by their positions. */
typedef struct pn_fusion {
    const pn_type *columns;            /* outlives the producer */
    size_t relevance, distance, score; /* float32 */
    size_t id;                         /* uint64 */
    uint64_t depth;                    /* the length of each ranking */
    uint64_t offset, k;
} pn_fusion;

typedef struct pn_hit_list {
    pn_hit *hits;
    size_t count;
} pn_hit_list;

/* As pn_hits_start(), for the rows that the fusion keeps. A distance or a score is null if that
 * ranking lacks the row. The lists stay the caller's. If *out is set it has to be closed, also
 * after a failure. */
PN_STATUS pn_fusion_start(pn_run *run, const pn_snapshot *snapshot, const pn_fusion *fusion,
                          pn_hit_list near, pn_hit_list matching, pn_producer **out,
                          pennon_error *error);

/* An operator that ranks the rows of such producers again, and fuses those rankings. It holds all
 * of its input. */
PN_STATUS pn_fusion_add(pn_run *run, const pn_fusion *fusion, pn_producer **chain,
                        pennon_error *error);

#endif
