/* Finding the rows of one partition whose estimates are the smallest. */
#ifndef PN_INDEX_VECTOR_CANDIDATES_H
#define PN_INDEX_VECTOR_CANDIDATES_H

#include "index/vector/estimate.h"
#include "vector/top_k.h"

typedef struct pn_candidate_rule {
    const pn_place_set *allowed; /* NULL: every live row */
    float bound;                 /* no larger estimate is of use */
    size_t ef;                   /* how many allowed rows a walk through a graph keeps in view */
} pn_candidate_rule;

/* One thread's scratch space, and its count of the rows whose codes it has looked at. */
typedef struct pn_candidate_work {
    pn_buffer picks, spare;
    pn_walk walk;
    uint64_t rows_scored;
} pn_candidate_work;

void pn_candidate_work_init(pn_candidate_work *work, pn_memory *memory);
/* Accepts {0}. */
void pn_candidate_work_release(pn_candidate_work *work);

/* Offers rows to `top`, each with its place as its `row_id`. */
PN_STATUS pn_candidates_find(const pn_ivf_query *probe, pn_placed_partition placed,
                             const pn_candidate_rule *rule, pn_candidate_work *work, pn_top_k *top,
                             pennon_error *error);

#endif
