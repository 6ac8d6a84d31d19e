/* The rows that a search through an index may return. */
#ifndef PN_EXEC_SEARCH_ALLOWED_H
#define PN_EXEC_SEARCH_ALLOWED_H

#include "exec/run.h"
#include "expr/filter.h"
#include "index/vector/places.h"

typedef struct pn_allowed {
    pn_place_set set;
    uint64_t count;
    pn_buffer starts, bits;
} pn_allowed;

/* The live rows of the ranges that pass `filter`, which may be NULL. The caller releases *out, also
 * after a failure. */
PN_STATUS pn_allowed_find(pn_run *run, const pn_snapshot *snapshot, const pn_filter *filter,
                          const pn_range *ranges, size_t range_count, pn_allowed *out,
                          pennon_error *error);
/* Accepts {0}. */
void pn_allowed_release(pn_allowed *allowed);

/* Writes all of its places, ascending. */
void pn_allowed_list(const pn_allowed *allowed, const pn_snapshot *snapshot, uint64_t *out);

#endif
