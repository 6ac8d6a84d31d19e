/* Kernels between two operands of any numeric types. A block of rows of each is widened to one of
 * three lane types, so that there is a loop per lane and not per pair of types. */
#ifndef PN_EXPR_EVAL_LANES_H
#define PN_EXPR_EVAL_LANES_H

#include "expr/bind/term.h"

/* Each gives the kernel for a call whose arguments and type are set, or NULL if there is none. */
pn_kernel *pn_comparison_kernel(const pn_term *term);
pn_kernel *pn_arithmetic_kernel(const pn_term *term);
/* Between numbers, or between integers and ticks. */
pn_kernel *pn_cast_kernel(const pn_term *term);
/* For its `on_integers`. */
pn_kernel *pn_integers_kernel(const pn_term *term);
/* The greatest argument, or with a function's variant of -1 the least. */
pn_kernel *pn_extreme_kernel(const pn_term *term);

/* For a function's `unary` or `binary`. */
bool pn_floats_kernel(const pn_term *term, const pn_array *const *args, pn_array *out);

/* For an integer or a decimal: a cast to another scale, and a function whose variant is a rounding.
 */
bool pn_rescale_kernel(const pn_term *term, const pn_array *const *args, pn_array *out);
bool pn_round_kernel(const pn_term *term, const pn_array *const *args, pn_array *out);

/* Numbers from an array that is no dictionary. Those under nulls are arbitrary. */
void pn_load_doubles(const pn_array *array, const pn_type *type, size_t first, size_t count,
                     double *out);

#endif
