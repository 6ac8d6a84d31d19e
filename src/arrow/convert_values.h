/* The conversions of fixed-width values that pn_convert() is made of. */
#ifndef PN_ARROW_CONVERT_VALUES_H
#define PN_ARROW_CONVERT_VALUES_H

#include "arrow/type.h"

enum { PN_DECIMAL128_DIGITS = 38 };

static inline bool pn_is_time(pn_type_id id) { return id == PN_TIME32 || id == PN_TIME64; }

/* Converts `count` packed values, and returns how many it did: it stops at one that `to` cannot
 * hold. The types passed pn_convert_check(). If it `coerces`, a coarser unit rounds down. */
size_t pn_convert_values(uint8_t *out, const pn_type *to, const uint8_t *values,
                         const pn_type *from, size_t count, bool coerces);

#endif
