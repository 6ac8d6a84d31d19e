/* The stored values that satisfy a comparison with a constant. They always form one closed range,
 * whatever the constant's type or size: int8 < 300 is [-128, 127], and int < 1.5 is [least, 1]. */
#ifndef PN_EXPR_BIND_RANGE_H
#define PN_EXPR_BIND_RANGE_H

#include "expr/bind/term.h"

/* Empty if the low end is above the high one. */
typedef struct pn_value_range {
    pn_wide low; /* ticks, for an exact type */
    pn_wide high;
    double real_low; /* for a float type, whose values they are unless it is float16 */
    double real_high;
    bool with_nan;
} pn_value_range;

/* `op` is a comparison other than !=, and `bound` a number or a float. */
pn_value_range pn_range_of(pn_op op, const pn_type *type, const pn_value *bound);

/* Tests `count` rows from `first`, into bits from 0. */
void pn_range_test(const pn_value_range *range, const pn_type *type, const pn_array *values,
                   size_t first, size_t count, uint8_t *bits);

#endif
