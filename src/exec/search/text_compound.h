/* The best rows of a boolean or a boost query. */
#ifndef PN_EXEC_SEARCH_TEXT_COMPOUND_H
#define PN_EXEC_SEARCH_TEXT_COMPOUND_H

#include "exec/search/text_leaf.h"

/* Offers them to `top` with their scores negated. It skips only rows that could not have entered.
 */
PN_STATUS pn_text_search_compound(pn_text_searcher *searcher, const pn_text_query *query,
                                  pn_top_k *top, pennon_error *error);

#endif
