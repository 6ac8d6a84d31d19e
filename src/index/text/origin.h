/* What a table's history shows of the releases that analyzed a segment's rows. */
#ifndef PN_INDEX_TEXT_ORIGIN_H
#define PN_INDEX_TEXT_ORIGIN_H

#include "index/text/segment.h"

/* No release of Lance before *out, a major version, had a part in the segment. It is 0 if that
 * cannot be shown, as when old versions have been removed. */
PN_STATUS pn_text_earliest_release(const pn_text_segment *source, int32_t field_id,
                                   pn_traffic *traffic, int *out, pennon_error *error);

#endif
