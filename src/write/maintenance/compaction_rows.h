/* Copying the live rows of some fragments into new ones. */
#ifndef PN_WRITE_MAINTENANCE_COMPACTION_ROWS_H
#define PN_WRITE_MAINTENANCE_COMPACTION_ROWS_H

#include "write/fragments.h"
#include "write/operations/rewrite.h"

/* It starts as {0}. */
typedef struct pn_copied_rows {
    pn_fragments files;
    /* For each of those, a DataFragment message without an id, but with the rows' ids and versions.
     */
    pn_bytes *messages;
} pn_copied_rows;

/* Writes the groups of the target's base, and gives each its new fragments. After a failure no file
 * is left. The caller releases out->files either way. */
PN_STATUS pn_compaction_copy_rows(const pn_target *target, const pn_write_spec *spec,
                                  uint32_t minor, pn_rewrite_group *groups, size_t group_count,
                                  pennon_write_counters *counters, pn_copied_rows *out,
                                  pennon_error *error);

#endif
