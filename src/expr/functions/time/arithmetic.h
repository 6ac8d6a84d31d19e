/* + and - on times, and intervals. */
#ifndef PN_EXPR_FUNCTIONS_TIME_ARITHMETIC_H
#define PN_EXPR_FUNCTIONS_TIME_ARITHMETIC_H

#include "expr/functions/function.h"
#include "expr/time/interval.h"

/* A constant. It is also a duration, in which a day has 24 hours and months are left out. */
PN_STATUS pn_bind_interval(pn_binder *b, pn_interval interval, pn_term **out);
/* The interval that a constant duration stands for; false if the term is none. */
bool pn_interval_of(const pn_term *term, pn_interval *out);

/* Leaves *out alone unless an interval takes part as more than a duration. */
PN_STATUS pn_bind_interval_arithmetic(pn_binder *b, pn_op op, pn_term *left, pn_term *right,
                                      pn_term **out);
/* Fills in an operation that is not on numbers. Leaves its type null if it has no meaning. */
PN_STATUS pn_type_time_arithmetic(pn_binder *b, pn_term *term);

/* arithmetic.c */
pennon_status pn_exact_arithmetic_row(pn_call *call);

#endif
