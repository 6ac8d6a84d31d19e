/* The stable id of each row of a fragment, and the versions that created and last updated it. */
#ifndef PN_TABLE_LINEAGE_H
#define PN_TABLE_LINEAGE_H

#include "table/sequence.h"
#include "table/snapshot.h"

/* A number for each physical row. */
typedef struct pn_lineage {
    pn_cached cached; /* ended by pn_cached_release() */
    pn_arena arena;
    pn_buffer stretches;
} pn_lineage;

/* It may point into the snapshot. The table has stable row ids. */
PN_STATUS pn_lineage_load(const pn_snapshot *snapshot, const pn_fragment *fragment,
                          pn_lineage_kind kind, pn_traffic *traffic, pn_lineage **out,
                          pennon_error *error);

/* The numbers of ascending `rows`. */
void pn_lineage_gather(const pn_lineage *lineage, pn_rows rows, uint64_t *out);

/* False if the fragment is known to have none of these ascending ids, without loading its own. */
bool pn_lineage_may_hold(const pn_fragment *fragment, const pn_keyed *ids, size_t count);
/* Calls `found` with the row of each that it has, deleted or not. */
PN_STATUS pn_lineage_find(const pn_lineage *lineage, const pn_keyed *ids, size_t count,
                          pn_found_fn found, void *user, pennon_error *error);

/* The field id of the hidden column that may hold them. */
static inline int32_t pn_lineage_field_id(pn_lineage_kind kind) { return -3 - (int32_t)kind; }

#endif
