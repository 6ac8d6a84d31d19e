/* Stems and stop words of English. */
#ifndef PN_TEXT_ENGLISH_H
#define PN_TEXT_ENGLISH_H

#include "text/analyzer.h"

/* Replaces a word, which is UTF-8, by its stem, and returns its size. That is never larger. */
size_t pn_english_stem(pn_generation generation, uint8_t *text, size_t size);

bool pn_is_english_stop_word(pn_generation generation, pn_bytes word);

#endif
