/* Putting a nested field together from what several files hold of it. */
#ifndef PN_TABLE_MERGE_H
#define PN_TABLE_MERGE_H

#include "table/selector.h"

/* parts[i] holds the same rows of source i. Their content moves to `out`, an empty array of the
 * field's type. A struct is null only where every source says so, and what no source holds is null.
 */
PN_STATUS pn_merge_field_sources(const pn_field *field, const pn_field_sources *sources,
                                 pn_array *parts, pn_arena *arena, pn_array *out,
                                 pennon_error *error);

#endif
