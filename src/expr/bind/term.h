/* Terms: what a tree becomes once it is bound to a schema, and what the evaluator runs.
 *
 * Besides the few kinds that steer evaluation there are two. A test compares a whole array with
 * constants that were prepared for its storage. A call is defined by a function of one row, which
 * also folds constants, and may have a kernel that does the same for a whole array. */
#ifndef PN_EXPR_BIND_TERM_H
#define PN_EXPR_BIND_TERM_H

#include "expr/filter.h"
#include "expr/syntax/tree.h"
#include "expr/value.h"

typedef enum pn_term_kind {
    PN_TERM_CONSTANT,
    PN_TERM_COLUMN,
    PN_TERM_PARAMETER, /* what a column is to the body of a transform */
    PN_TERM_AND,
    PN_TERM_OR,
    PN_TERM_NOT,
    PN_TERM_IS_NULL,
    PN_TERM_IS_TRUE,
    PN_TERM_CASE,
    PN_TERM_COALESCE,
    PN_TERM_TRANSFORM, /* a list of what `body` makes of each item of args[0] */
    PN_TERM_TEST,
    PN_TERM_CALL
} pn_term_kind;

/* Zeros after the bytes of a constant, so that words can be loaded from it as from an array. */
enum { PN_CONSTANT_SLACK = 8 };

typedef struct pn_term pn_term;

typedef struct pn_call pn_call; /* see eval/call.h */
typedef pennon_status pn_row_function(pn_call *call);

/* A function of up to three integers, which for times are their ticks. False if there is no result.
 * It may be given the values under nulls. */
typedef bool pn_integer_function(const pn_term *term, const int64_t *args, int64_t *out);

/* args[i] is NULL for a constant, and never a dictionary. `out` has its length, a validity bitmap
 * that is the arguments' combined, and room for values of a fixed width. A kernel that meets
 * anything unusual, even under a null, returns false, and the rows are then done one by one. */
typedef bool pn_kernel(const pn_term *term, const pn_array *const *args, pn_array *out);

/* Sets a bit for each row of `values` that passes, without regard to nulls. `values` is not a
 * dictionary, and `bits` has PN_SLACK after it. */
typedef void pn_test(const pn_term *term, const pn_array *values, uint8_t *bits);

/* One name of a column's path. */
typedef struct pn_path_step {
    const pn_field *field; /* in the schema, so only for use while binding */
    size_t position;       /* in pn_filter.columns, or in the pruned parent */
} pn_path_step;

struct pn_term {
    pn_term_kind kind;
    pn_op op;
    pn_type type;               /* without dictionaries; the null type only for constants */
    const pn_type *result_type; /* the one that Lance gives its value, or NULL for `type` */
    size_t count;
    pn_term **args;

    /* These cover the arguments too. */
    bool can_fail;
    size_t size;  /* in terms, a shared one counted for each use */
    size_t cost;  /* for a row, where 1 is comparing a number with a constant */
    size_t slots; /* of the evaluator's */

    pn_value value; /* of a constant. A literal such as 0.1 is a double that is still exact. */
    const struct pn_interval *interval; /* of a constant that was written as one */
    pn_path_step *path;
    size_t path_length;
    size_t position; /* of a field in its struct, or of a parameter among a transform's arguments */
    const pn_term *body;
    pn_test *test;
    const pn_term *equals;   /* of a test for equality: the constant */
    const pn_term **members; /* of a test for IN: the constants */
    size_t member_count;
    const pn_function *function; /* of a call, unless it is an operator's */
    pn_row_function *row;
    pn_integer_function *on_integers;
    pn_kernel *kernel;
    bool takes_nulls; /* otherwise a null argument makes the call null */
    const void *data; /* prepared for one of those */
};

static inline bool pn_term_is_constant(const pn_term *term) {
    return term->kind == PN_TERM_CONSTANT;
}

static inline bool pn_term_holds(const pn_term *term, pn_value_kind kind) {
    return term->kind == PN_TERM_CONSTANT && term->value.kind == kind;
}

const char *pn_term_name(const pn_term *call);

static inline const pn_type *pn_result_type(const pn_term *term) {
    return term->result_type ? term->result_type : &term->type;
}

static inline pn_family pn_term_family(const pn_term *term) { return pn_type_family(&term->type); }

/* Whether an order (negative, zero or positive) satisfies a comparison. */
static inline bool pn_order_passes(pn_op op, int order) {
    switch (op) {
    case PN_OP_EQUAL: return order == 0;
    case PN_OP_LESS: return order < 0;
    case PN_OP_LESS_EQUAL: return order <= 0;
    case PN_OP_GREATER: return order > 0;
    case PN_OP_GREATER_EQUAL: return order >= 0;
    default: return order != 0;
    }
}

/* What array_has() or array_has_any() of a constant looks for: ascending, and without nulls. */
const pn_value *pn_wanted_values(const pn_term *call, size_t *count);

/* The whole of a pn_filter. */
typedef struct pn_bound_filter {
    pn_filter filter;
    pn_term **conditions; /* one for each step */
    size_t slots;
    pn_arena arena;
    struct pn_regex *regexes;
} pn_bound_filter;

/* Appends the values of a term to `out`, an array of its type, or with `as_stored` of the type that
 * its column is stored in. */
PN_STATUS pn_evaluator_append(pn_evaluator *evaluator, const pn_term *term, bool as_stored,
                              const pn_array *const *columns, size_t length, pn_array *out,
                              pennon_error *error);
const pn_bound_filter *pn_evaluator_filter(const pn_evaluator *evaluator);

/* As pn_evaluator_run(), for a part of the filter that reads one field and cannot fail, with
 * `values` in that field's place. With `negated`, the bits tell where it is false. */
PN_STATUS pn_evaluator_run_on(pn_evaluator *evaluator, const pn_term *condition, bool negated,
                              const pn_array *values, uint8_t *passed, pennon_error *error);

#endif
