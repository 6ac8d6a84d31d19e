/* A filter bound to a schema and ready to run. It never changes, and threads share it. */
#ifndef PN_EXPR_FILTER_H
#define PN_EXPR_FILTER_H

#include "arrow/array.h"
#include "pennon/expr.h"

/* A row passes the filter if it passes every step. Conditions on the same single column share a
 * step, and cheap steps come first, so that later ones read only the rows that are left. */
typedef struct pn_filter_step {
    size_t column_count;
    const size_t *columns; /* positions in pn_filter.columns */
    /* It may raise an error, such as an overflow, so it must see only rows that are still in. */
    bool can_fail;
} pn_filter_step;

typedef struct pn_filter {
    size_t column_count;
    const pn_field *columns; /* top-level fields and metadata columns; structs are pruned */
    size_t step_count;
    const pn_filter_step *steps;
} pn_filter;

/* Resolves names and types. The filter keeps neither `expr` nor `schema`. */
PN_STATUS pn_filter_bind(const pennon_expr *expr, const pn_field *schema, pn_filter **out,
                         pennon_error *error);
/* The same for a caller that reads each of the filter's columns from the table just as it is
 * listed. JSON that only JSON functions look at is then listed as large_binary, its stored form. */
PN_STATUS pn_filter_bind_to_table(const pennon_expr *expr, const pn_field *schema, pn_filter **out,
                                  pennon_error *error);
void pn_filter_close(pn_filter *filter);

/* One thread's memory for running one filter. */
typedef struct pn_evaluator pn_evaluator;

PN_STATUS pn_evaluator_create(const pn_filter *filter, pn_memory *memory, pn_evaluator **out,
                              pennon_error *error);
void pn_evaluator_close(pn_evaluator *evaluator);

/* From now on `check` is called between pieces of work, and its failure ends the step. */
typedef pennon_status (*pn_check_fn)(void *user, pennon_error *error);
void pn_evaluator_set_check(pn_evaluator *evaluator, pn_check_fn check, void *user);

/* Runs one step over `length` rows. columns[c] holds them for each c that the step lists. Bit i of
 * `passed`, which has PN_SLACK after it, is set where the step is true, not false or null. */
PN_STATUS pn_evaluator_run(pn_evaluator *evaluator, size_t step, const pn_array *const *columns,
                           size_t length, uint8_t *passed, pennon_error *error);

#endif
