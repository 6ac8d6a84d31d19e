/* INVERTED and NGRAM indexes after a compaction. The rows that stay get their new names, and the
 * others leave no trace. No text is read, so this serves every analyzer. */
#ifndef PN_WRITE_INDEX_TEXT_REMAP_H
#define PN_WRITE_INDEX_TEXT_REMAP_H

#include "write/index/segment.h"

bool pn_is_text_index(const pn_index *index);

/* Whether it is known to name rows by their stable ids. */
bool pn_text_segment_stores_ids(const pn_snapshot *table, const pn_index *index,
                                const pn_segment *segment);

/* As pn_segment_check_mergeable() and pn_segment_remap(), for a segment of such an index.
 * After a failure the caller discards *out. */
PN_STATUS pn_text_segment_check(const pn_snapshot *table, const pn_index *index,
                                const pn_segment *segment, pennon_error *error);
PN_STATUS pn_text_segment_remap(const pn_compacted *compacted, const pn_index *index,
                                const pn_segment *segment, const uint8_t *covered,
                                pn_new_segment *out, pennon_error *error);

#endif
