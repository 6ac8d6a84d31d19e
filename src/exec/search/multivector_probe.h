/* Gathering a multivector query's candidates from a segment, which has an entry for each vector of
 * each row. */
#ifndef PN_EXEC_SEARCH_MULTIVECTOR_PROBE_H
#define PN_EXEC_SEARCH_MULTIVECTOR_PROBE_H

#include "exec/search/exact.h"
#include "exec/search/ivf_probe.h"

/* As pn_ivf_probe_run(), for the one query of `search`; probe->query is not used. `pool` gets each
 * row once. *found is the most entries that one of the query's vectors found. */
PN_STATUS pn_multivector_probe_run(const pn_ivf_probe *probe, const pn_search *search,
                                   pn_ivf_worker *worker, pn_top_k *pool, uint64_t *found,
                                   pennon_error *error);

#endif
