/* Making a join's search: a scan of its keys and times, with a filter that passes over rows that
 * cannot win. That filter saves work and decides nothing, so it may let too much through. */
#ifndef PN_EXEC_JOIN_PRUNING_H
#define PN_EXEC_JOIN_PRUNING_H

#include "exec/join/join.h"

/* Binds join->search, whose columns have been chosen. `filter` is the caller's, or NULL. */
PN_STATUS pn_join_bind_search(pennon_join *join, const pennon_expr *filter, pennon_error *error);

#endif
