/* Bringing an index up to date with its table. */
#ifndef PN_WRITE_INDEX_UPDATE_H
#define PN_WRITE_INDEX_UPDATE_H

#include "write/index/commit.h"

/* Writes the segment that takes in the rows which the index lacks. If there are none, *out, which
 * starts as {0}, gets no name. If the index cannot be updated, it gets none either, and *obstacle
 * says why; otherwise that is NULL. Both point into `arena` and the list. */
PN_STATUS pn_index_update(const pn_snapshot *table, const pn_index_list *list,
                          const pn_index *index, pn_index_progress *progress, pn_arena *arena,
                          pn_index_edit *out, const char **obstacle, pennon_error *error);

#endif
