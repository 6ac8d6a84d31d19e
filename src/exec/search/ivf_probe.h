/* Gathering one query's candidates from the partitions of a segment, nearest partition first. */
#ifndef PN_EXEC_SEARCH_IVF_PROBE_H
#define PN_EXEC_SEARCH_IVF_PROBE_H

#include "exec/run.h"
#include "index/vector/candidates.h"

/* One thread's means of searching partitions. */
typedef struct pn_ivf_worker {
    pn_workspace work;
    pn_candidate_work scratch;
    pn_placed_partition last; /* kept for the next query, in case it is too large for the cache */
} pn_ivf_worker;

void pn_ivf_worker_init(pn_ivf_worker *worker, pn_memory *memory);
/* Accepts {0}. */
void pn_ivf_worker_release(pn_ivf_worker *worker);

typedef struct pn_ivf_probe {
    pn_run *run;
    bool may_recruit; /* this is the reading thread, and the others are free */
    const pn_vector_segment *source;
    const pn_ivf_query *query;
    const pn_place_set *allowed; /* NULL: every live row */
    uint64_t thinning;           /* of this many rows, about one is allowed */
    uint64_t nprobes; /* 0: go on until the partitions stop bringing any of the `wanted` nearest */
    uint64_t wanted;  /* go on in any case until there are this many candidates */
    uint64_t ef;
} pn_ivf_probe;

/* Fills `pool`, whose k is at least `wanted`, as pn_candidates_find() does. What it finds does not
 * depend on the threads. A worker serves one segment. */
PN_STATUS pn_ivf_probe_run(const pn_ivf_probe *probe, pn_ivf_worker *worker, pn_top_k *pool,
                           pennon_error *error);

#endif
