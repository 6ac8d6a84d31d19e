/* Each read of a remote segment is a round trip, so these make many side by side. They do nothing
 * for a local one. */
#ifndef PN_INDEX_TEXT_PREFETCH_H
#define PN_INDEX_TEXT_PREFETCH_H

#include "index/text/contents.h"

/* Calls `fetch` for each item below `count`, with a workspace of its own whose traffic is then
 * added to that of `work`. `segment` shows whether the index is remote. Calls may nest. */
typedef pennon_status (*pn_fetch_fn)(const void *user, size_t item, pn_workspace *work,
                                     pennon_error *error);
PN_STATUS pn_text_prefetch(const pn_snapshot *snapshot, const pn_segment *segment,
                           pn_workspace *work, size_t count, pn_fetch_fn fetch, const void *user,
                           pennon_error *error);

/* Leaves in the cache what is known of each file. */
PN_STATUS pn_segment_prefetch_files(const pn_segment_reader *segment, pennon_error *error);

/* Has each partition, which has been described, load its four columns. */
PN_STATUS pn_segment_prefetch_columns(const pn_segment_reader *segment, pennon_error *error);

/* Leaves them in the cache. */
PN_STATUS pn_segment_prefetch_postings(const pn_segment_reader *segment, const pn_bytes *tokens,
                                       size_t count, pn_postings_request request,
                                       pennon_error *error);

#endif
