/* Which fragments a compaction rewrites, and what becomes of the indexes that cover them. */
#ifndef PN_WRITE_MAINTENANCE_COMPACTION_PLAN_H
#define PN_WRITE_MAINTENANCE_COMPACTION_PLAN_H

#include "pennon/maintain.h"
#include "write/operations/rewrite.h"

/* How a segment goes on covering rows that move. */
typedef enum pn_segment_fate {
    PN_SEGMENT_SWAPPED,  /* it stores stable row ids, and only its list of fragments changes */
    PN_SEGMENT_REMAPPED, /* it is written again */
    PN_SEGMENT_HELD,     /* it cannot, so its rows must not move */
} pn_segment_fate;

/* Whether it would hold values that the table lacks once those groups are rewritten, and should
 * therefore be written again. */
bool pn_segment_is_stale(const pn_snapshot *table, const pn_index *index, const pn_segment *segment,
                         const pn_rewrite_group *groups, size_t group_count);

/* Where it should be written again and cannot, `error`, which is not NULL, says why. */
PN_STATUS pn_segment_find_fate(const pn_snapshot *table, const pn_index_list *list,
                               const pn_index *index, const pn_segment *segment, bool is_stale,
                               pn_segment_fate *out, pennon_error *error);

/* Appends a pn_rewrite_group, without its new fragments, for each run of neighbours that is worth
 * rewriting. Both limits on files are set in `options`. `list` may be NULL. */
PN_STATUS pn_compaction_plan(const pn_snapshot *table, const pn_index_list *list,
                             const pennon_compact_options *options, pn_buffer *groups,
                             pennon_error *error);

#endif
