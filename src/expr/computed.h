/* An expression bound to a schema for its value: a computed column, the new value in an update, or
 * a condition of a merge. It never changes, and threads share it. */
#ifndef PN_EXPR_COMPUTED_H
#define PN_EXPR_COMPUTED_H

#include "expr/filter.h"

typedef struct pn_computed {
    size_t column_count;     /* 0 for a constant */
    const pn_field *columns; /* top-level fields and metadata columns */
    /* `wanted`, or a bare column's own field. Otherwise it is nullable, without a name or an id,
     * and has the type that Lance gives the expression. */
    pn_field result;
} pn_computed;

/* Zero is each member's default. */
typedef struct pn_computed_options {
    /* Values are converted to it as by CAST. One that does not fit, or a null where it allows none,
     * fails the evaluation. The fields of structs are matched by name, and absent ones are null. */
    const pn_field *wanted;
    /* The caller reads each column from the table just as it is listed, so structs may be pruned
     * and JSON be listed in its stored form. Otherwise columns are as in `schema`. */
    bool reads_table;
} pn_computed_options;

/* Keeps none of its arguments. now() is the time of this call; for several to agree, or to be
 * stored in a plan, give it what pn_expr_resolve() makes of the tree. */
PN_STATUS pn_computed_bind(const pennon_expr *expr, const pn_field *schema,
                           pn_computed_options options, pn_computed **out, pennon_error *error);
void pn_computed_close(pn_computed *computed);

/* One thread's memory for it. pn_evaluator_set_check() and pn_evaluator_close() apply. */
PN_STATUS pn_computed_evaluator(const pn_computed *computed, pn_memory *memory, pn_evaluator **out,
                                pennon_error *error);

/* Appends the values of `length` rows to `out`, an array made from result.type. columns[c] holds
 * those rows of pn_computed.columns[c]. Any of them may raise an error, so pass only rows that are
 * wanted. Fails with pn_batch_full() where `out` would pass its limit. `error` is not NULL. */
PN_STATUS pn_compute(pn_evaluator *evaluator, const pn_array *const *columns, size_t length,
                     pn_array *out, pennon_error *error);

#endif
