/* What a condition on one column can yield for values of which only the bounds are known. */
#ifndef PN_EXPR_BIND_BOUNDS_H
#define PN_EXPR_BIND_BOUNDS_H

#include "expr/bind/term.h"

/* In this order AND is the least of its operands, and OR the greatest. */
typedef enum pn_truth { PN_TRUTH_FALSE, PN_TRUTH_UNKNOWN, PN_TRUTH_TRUE } pn_truth;

/* Every value yields something from `least` to `most`. */
typedef struct pn_outcomes {
    pn_truth least, most;
} pn_outcomes;

typedef struct pn_bounds_test pn_bounds_test;

/* With `negated`, of NOT `condition`. The test points into the condition. */
PN_STATUS pn_bounds_test_create(const pn_term *condition, bool negated, pn_arena *arena,
                                const pn_bounds_test **out, pennon_error *error);

/* For the values from `low` to `high`, none of them null, in the order of pn_value_compare(). A
 * null stands for a bound that is not known. */
pn_outcomes pn_bounds_test_run(const pn_bounds_test *test, const pn_value *low,
                               const pn_value *high);

/* Of a test against constants, not negated: how many spans of values pass it, and the value of a
 * span that has only one, or else NULL. */
size_t pn_bounds_test_span_count(const pn_bounds_test *test);
const pn_value *pn_bounds_test_only_value(const pn_bounds_test *test, size_t index);

#endif
