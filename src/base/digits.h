/* Whole numbers in text that need not end in a NUL. */
#ifndef PN_BASE_DIGITS_H
#define PN_BASE_DIGITS_H

#include "base/common.h"

/* Whether the text is decimal digits alone, for a number from `least` to `most`. If it is not, *out
 * is left as it was. */
bool pn_parse_digits(pn_bytes text, uint64_t least, uint64_t most, uint64_t *out);

#endif
