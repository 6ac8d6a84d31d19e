/* The stop words of a query, for an index whose list Pennon lacks: they are those that the index
 * left out of its rows. A word that no row has is kept in doubt, and text_leaf.c deals with it. */
#ifndef PN_EXEC_SEARCH_TEXT_STOP_WORDS_H
#define PN_EXEC_SEARCH_TEXT_STOP_WORDS_H

#include "exec/search/text_binding.h"

/* Gives `settings`, a copy of one of the column's analyzers, those of a leaf, in the arena.
 * *doubts has an entry for each of the leaf's other words. */
PN_STATUS pn_text_find_stop_words(pn_arena *arena, const pn_text_column *column, size_t analyzer,
                                  const pn_text_query *leaf, pn_analyzer_settings *settings,
                                  const pn_word_doubt **doubts, pennon_error *error);

#endif
