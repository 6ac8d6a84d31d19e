/* Asking a B-tree how far a column's first or last rows reach. The answer is a guess: it counts
 * deleted rows and old keys, and lacks the rows that are not indexed. */
#ifndef PN_INDEX_SCALAR_QUANTILE_H
#define PN_INDEX_SCALAR_QUANTILE_H

#include "file/workspace.h"
#include "index/list.h"
#include "pennon/expr.h"

typedef struct pn_quantile {
    int32_t field_id;
    const pn_type *type;
    bool is_from_top;
    uint64_t rank; /* how many keys, nulls apart, lie below it or above it */
} pn_quantile;

bool pn_has_scalar_index(const pn_index_list *list, int32_t field_id);

/* *out is a literal near that key, or NULL if no B-tree can tell. */
PN_STATUS pn_quantile_find(const pn_snapshot *snapshot, const pn_index_list *list,
                           const pn_quantile *wanted, pn_workspace *work, pennon_expr **out,
                           pennon_error *error);

#endif
