/* Keeping a table's indexes on the rows that a compaction moves, and free of those that are gone.
 */
#ifndef PN_WRITE_MAINTENANCE_COMPACTION_INDEXES_H
#define PN_WRITE_MAINTENANCE_COMPACTION_INDEXES_H

#include "write/operations/rewrite.h"

/* Completes a rewrite that has its fragments, and writes the files that this takes. Whether or not
 * it fails, the next call follows. */
PN_STATUS pn_compaction_follow_rows(pn_rewrite *rewrite, pn_arena *arena, pennon_error *error);

/* With `discards`, it tries to delete those files. */
void pn_compaction_release_indexes(pn_rewrite *rewrite, bool discards);

/* For a compaction that moves no row: commits the successors of the stale segments, if there are
 * any, and opens the latest version as *out. */
PN_STATUS pn_compaction_purge_indexes(const pn_target *target, pn_change change, pn_arena *arena,
                                      pennon_dataset **out, pennon_error *error);

#endif
