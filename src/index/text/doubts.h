/* An index does not record all of its analyzer. Where that matters to a query, the segment cannot
 * answer it, and its rows are scanned. */
#ifndef PN_INDEX_TEXT_DOUBTS_H
#define PN_INDEX_TEXT_DOUBTS_H

#include "index/text/segment.h"

/* Whether the segment's writer may have dropped one of these tokens, or spelled it otherwise. */
PN_STATUS pn_text_may_lack_tokens(const pn_analyzer_settings *settings,
                                  const pn_text_contents *contents, const pn_fuzzy *tokens,
                                  size_t count, bool *out, pennon_error *error);

#endif
