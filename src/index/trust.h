/* How far the manifest shows that a segment's writers can be trusted. An index that lacks a row
 * cannot be told from a row that does not match, so this is decided before any is asked. */
#ifndef PN_INDEX_TRUST_H
#define PN_INDEX_TRUST_H

#include "index/list.h"

/* For a segment without an obstacle, whose coverage is read but not yet settled. May give it an
 * obstacle or doubts, and take fragments from its coverage. `created_ms` is 0 if it is not
 * recorded.
 */
void pn_trust_assess(const pn_snapshot *snapshot, const pn_reuse *reuse, const pn_field *column,
                     uint64_t dataset_version, uint64_t created_ms, pn_segment *segment);

/* Whether a later file than the fragment's first holds the column, as after a change in place. */
bool pn_column_is_in_later_file(const pn_fragment *fragment, const pn_field *column);

#endif
