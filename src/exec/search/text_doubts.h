/* Releases of Lance differ in their stems, stop words and folding. A segment shows at best which of
 * them wrote it last: a later one takes in the documents of an earlier one as they are. */
#ifndef PN_EXEC_SEARCH_TEXT_DOUBTS_H
#define PN_EXEC_SEARCH_TEXT_DOUBTS_H

#include "exec/search/text_evidence.h"

/* Whether some row has a word of the column's query, or one of its fuzzy expansions, that the
 * segment does not list it for. Only a fuzzy word, or one that the releases disagree on, makes it
 * read rows. */
PN_STATUS pn_text_lacks_words(pn_run *run, const pn_text_column *column,
                              const pn_segment_reader *segment, bool *out, pennon_error *error);

/* Whether releases with different stop words may have had a part in the segment, and its rows have
 * the token more or less often than it says. */
PN_STATUS pn_text_may_miss_token(pn_run *run, const pn_text_column *column,
                                 const pn_segment_reader *segment, pn_bytes token, bool *out,
                                 pennon_error *error);

#endif
