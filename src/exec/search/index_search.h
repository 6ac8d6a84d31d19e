/* Nearest search through a vector index. */
#ifndef PN_EXEC_SEARCH_INDEX_SEARCH_H
#define PN_EXEC_SEARCH_INDEX_SEARCH_H

#include "exec/search/exact.h"
#include "index/vector/choice.h"

/* As pn_search_run(). Each segment is searched on its own, for those of the ranges that it covers,
 * and the remaining ranges exactly. So a search that is split between segments finds the same. */
PN_STATUS pn_index_search_run(pn_run *run, const pn_search *search, const pn_vector_choice *index,
                              const pn_tuning *tuning, pn_hit **hits, size_t *hit_count,
                              pennon_error *error);

#endif
