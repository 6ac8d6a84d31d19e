/* What analyzers need of Unicode. All text is valid UTF-8. */
#ifndef PN_TEXT_LETTERS_H
#define PN_TEXT_LETTERS_H

#include "base/buffer.h"

/* Advances *at, which is before the end. */
int32_t pn_next_character(pn_bytes text, size_t *at);

/* Whether it is alphabetic or numeric. */
bool pn_is_word_character(int32_t character);

/* Both replace the content of `out`, character by character. Folding gives the ASCII part of a
 * character's compatibility decomposition, if it has one. */
PN_STATUS pn_lower_case(pn_bytes text, pn_buffer *out, pennon_error *error);
PN_STATUS pn_fold_to_ascii(pn_bytes text, pn_buffer *out, pennon_error *error);

#endif
