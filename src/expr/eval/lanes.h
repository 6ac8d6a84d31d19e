/* Kernels between two operands of any numeric types. A block of rows of each is widened to one of
 * three lane types, so that there is a loop per lane and not per pair of types. */
#ifndef PN_EXPR_EVAL_LANES_H
#define PN_EXPR_EVAL_LANES_H

#include "expr/bind/term.h"

/* Each gives the kernel for a call whose arguments and type are set, or NULL if there is none. */
pn_kernel *pn_comparison_kernel(const pn_term *term);
pn_kernel *pn_arithmetic_kernel(const pn_term *term);
pn_kernel *pn_cast_kernel(const pn_term *term);

#endif
