/* Binding: the parts that turn a tree into terms. Terms live in the filter's arena, and do not
 * change once they are finished, so they may be shared. */
#ifndef PN_EXPR_BIND_BIND_H
#define PN_EXPR_BIND_BIND_H

#include "expr/eval/call.h"

/* A lambda that is being bound. */
typedef struct pn_scope {
    struct pn_scope *outer;
    const char *name;
    pn_term *item;
    pn_buffer args; /* of its transform: the list, and what the body takes from outside */
} pn_scope;

typedef struct pn_binder {
    const pn_field *schema;
    pn_arena *arena;
    struct pn_regex **regexes; /* the list that the compiled ones join */
    pennon_error *error;
    int64_t now; /* microseconds; 0 until it is first asked for */
    /* Within a branch that no row may take, a constant that fails to fold is not yet an error. */
    size_t branch_depth;
    size_t function_depth;
    size_t lambda_depth; /* while resolving, which opens no scopes */
    pn_scope *scope;
    bool reads_jsonb;   /* the columns will be read from the table, which has JSON in binary form */
    bool keeps_structs; /* whole, instead of pruning them */
    bool error_has_context;
    pn_row_scratch scratch;
} pn_binder;

/* bind.c */
PN_STATUS pn_bind(pn_binder *b, const pennon_expr *expr, pn_term **out);
/* Fails unless the term is boolean. */
PN_STATUS pn_bind_condition(pn_binder *b, const pennon_expr *expr, pn_term **out);
/* As pn_bind(), except that regexp_match() is its list of groups and no condition. */
PN_STATUS pn_bind_value(pn_binder *b, const pennon_expr *expr, pn_term **out);
/* A copy of what matters to a term: no dictionaries, no metadata. */
PN_STATUS pn_plain_type(pn_binder *b, const pn_type *type, pn_type *out);

/* term.c */

/* Zeroed memory in the arena, which is bounded. `out` is the address of a pointer. */
PN_STATUS pn_binder_alloc(pn_binder *b, size_t count, size_t size, void *out);
#define PN_BINDER_NEW(b, count, out) pn_binder_alloc(b, count, sizeof **(out), (void *)(out))

/* A term with a copy of `args`, to be filled in and then finished. */
PN_STATUS pn_term_start(pn_binder *b, pn_term_kind kind, pn_type type, pn_term *const *args,
                        size_t count, pn_term **out);
/* Sums up the arguments, and turns a call on constants into a constant. */
PN_STATUS pn_term_finish(pn_binder *b, pn_term *term);
/* Copies the value. */
PN_STATUS pn_term_constant(pn_binder *b, pn_type type, pn_value value, pn_term **out);
PN_STATUS pn_term_test(pn_binder *b, pn_term *subject, pn_test *test, const void *data, size_t cost,
                       pn_term **out);
/* The first is for a term that is still being made; the second replaces *term by a copy. */
PN_STATUS pn_term_set_result_type(pn_binder *b, pn_term *term, pn_type type);
PN_STATUS pn_term_with_result_type(pn_binder *b, pn_term **term, pn_type type);
/* Whether both are the same path. */
bool pn_term_same_column(const pn_term *a, const pn_term *b);

#define PN_TYPE(type_id) ((pn_type){.id = (type_id)})

/* logic.c. The operands are boolean. */
PN_STATUS pn_bind_not(pn_binder *b, pn_term *operand, pn_term **out);
/* PN_TERM_IS_NULL, which takes any operand, or PN_TERM_IS_TRUE. */
PN_STATUS pn_bind_is(pn_binder *b, pn_term_kind kind, pn_term *operand, pn_term **out);
/* PN_TERM_AND or PN_TERM_OR. */
PN_STATUS pn_bind_connective(pn_binder *b, pn_term_kind kind, pn_term *const *operands,
                             size_t count, pn_term **out);
/* PN_TERM_CASE or PN_TERM_COALESCE. */
PN_STATUS pn_bind_choice(pn_binder *b, pn_term_kind kind, pn_term **args, size_t count,
                         pn_term **out);

/* coerce.c */

/* Reads *term as it is meant next to a value of type `other`: text as a date, 0.1 as a float32, a
 * time without an offset in the other's zone. */
PN_STATUS pn_adapt(pn_binder *b, pn_term **term, const pn_type *other);
PN_STATUS pn_check_comparable(pn_binder *b, const pn_type *left, const pn_type *right);
/* The same, but PENNON_UNSUPPORTED where Lance would convert one to the other, as text to a number.
 */
PN_STATUS pn_check_mixable(pn_binder *b, const pn_type *left, const pn_type *right);
/* Adapts each to the other, and checks that they can be compared. */
PN_STATUS pn_meet(pn_binder *b, pn_term **left, pn_term **right);
/* Adapts terms to each other, and finds a type that holds them all. */
PN_STATUS pn_unify(pn_binder *b, pn_term **terms, size_t count, pn_type *out);
/* The same for the values of a term that is being made, which gets that type, and the result type.
 */
PN_STATUS pn_unify_into(pn_binder *b, pn_term **values, size_t count, pn_term *term);
/* Whether a value may not fit the type that was found: the year 9999 in nanoseconds, say. */
bool pn_unified_can_overflow(const pn_type *type);
/* A decimal with those digits before and after the point, as far as there is room. */
pn_type pn_decimal_type(int32_t whole_digits, int32_t scale);
int32_t pn_whole_digits(const pn_type *type);
/* The same for a constant; false if no decimal holds it. */
bool pn_decimal_type_of(const pn_number *number, pn_type *out);
PN_STATUS pn_list_type(pn_binder *b, const pn_type *item, pn_type *out);

/* result_type.c: the types that Lance gives. Terms compute in wider ones, so that no filter
 * overflows early; only a value that leaves as a column is cast to its result type. */

/* What both are converted to; false where that is left to pn_unify(). */
PN_STATUS pn_common_result_type(pn_binder *b, pn_type *type, const pn_type *other, bool *found);
PN_STATUS pn_set_arithmetic_result_type(pn_binder *b, pn_term *term, const pn_term *left,
                                        const pn_term *right);
/* Of a list's items. */
const pn_type *pn_item_result_type(const pn_term *list);

/* lambda.c */
PN_STATUS pn_bind_lambda(pn_binder *b, const pennon_expr *lambda, bool is_condition, pn_term *list,
                         pn_term **out);
PN_STATUS pn_bind_parameter(pn_binder *b, const char *name, pn_term **out);
/* Replaces a column by what stands for it within the open lambdas. */
PN_STATUS pn_capture_column(pn_binder *b, pn_term **column);
/* The item of a list, and the transform whose body was made of that. args[0] is the list. */
PN_STATUS pn_bind_item(pn_binder *b, const pn_term *list, pn_term **out);
PN_STATUS pn_bind_transform(pn_binder *b, pn_term *const *args, size_t count, const pn_term *body,
                            pn_term **out);

/* compare.c */
PN_STATUS pn_bind_comparison(pn_binder *b, pn_op op, pn_term *left, pn_term *right, pn_term **out);
PN_STATUS pn_bind_in(pn_binder *b, pn_term *subject, pn_term **items, size_t count, pn_term **out);

/* range.c, set.c and like.c. The subject is not constant. The others are, they have met it, and
 * they are not null. */
PN_STATUS pn_bind_range(pn_binder *b, pn_op op, pn_term *subject, const pn_term *bound,
                        pn_term **out);
/* If both are ranges of one column, replaces *into by their overlap. */
PN_STATUS pn_merge_ranges(pn_binder *b, pn_term **into, const pn_term *other, bool *merged);
PN_STATUS pn_bind_set(pn_binder *b, pn_term *subject, const pn_term *const *items, size_t count,
                      pn_term **out);
PN_STATUS pn_bind_bytes_comparison(pn_binder *b, pn_op op, pn_term *subject, const pn_term *bound,
                                   pn_term **out);
/* A test of text or bytes as a comparison with *literal, or as PN_OP_STARTS_WITH. With *is_loose,
 * values that pass this may still fail the test. */
pn_op pn_pattern_outline(const pn_term *test, pn_bytes *literal, bool *is_loose);
/* Of such a test: one of the texts that every match contains, from 0. False after the last. */
bool pn_pattern_literal(const pn_term *test, size_t index, pn_bytes *out);

/* arithmetic.c. A unary operation has no `right`. */
PN_STATUS pn_bind_arithmetic(pn_binder *b, pn_op op, pn_term *left, pn_term *right, pn_term **out);

/* cast/cast.c. A cast may keep a narrower type that holds the same values; a conversion never does.
 */
typedef enum pn_conversion {
    PN_CAST,
    PN_TRY_CAST,
    PN_IMPLICIT, /* as CAST, but messages speak of no cast */
    PN_ASSIGN    /* likewise, and no float becomes infinite */
} pn_conversion;
PN_STATUS pn_bind_cast(pn_binder *b, pn_conversion how, pn_term *value, pn_type type,
                       pn_term **out);
PN_STATUS pn_bind_conversion(pn_binder *b, pn_conversion how, pn_term *value, const pn_type *type,
                             pn_term **out);
/* Whether a column of text is compared with one of integers. It is then read as numbers. */
bool pn_text_meets_integers(const pn_term *text, const pn_term *other);
/* A number that compares with every integer as the text's does. Other text fails the read. */
PN_STATUS pn_bind_text_as_number(pn_binder *b, pn_term *text, pn_term **out);

/* function.c */
PN_STATUS pn_bind_function(pn_binder *b, const pn_function *function, pn_term *const *args,
                           size_t count, pn_term **out);
PN_STATUS pn_bind_named(pn_binder *b, const char *name, pn_term *const *args, size_t count,
                        pn_term **out);

/* time/part.c: a comparison of date_part('year', t), other than !=, as one of t, which an index can
 * answer. Leaves *out alone for any other term. */
PN_STATUS pn_bind_year_comparison(pn_binder *b, pn_op op, const pn_term *part,
                                  const pn_term *constant, pn_term **out);

/* record.c: a field of a struct that is not a column's path, or a map's value. */
PN_STATUS pn_bind_member(pn_binder *b, pn_term *parent, const char *name, pn_term **out);

/* text/letter_case.c: text in the one letter case that ILIKE compares. */
PN_STATUS pn_bind_case_fold(pn_binder *b, pn_term *text, pn_term **out);

/* text/regex.c */
void pn_regexes_release(struct pn_regex *list);

/* steps.c: fills in the filter's columns and steps. */
PN_STATUS pn_lay_out_steps(pn_binder *b, pn_term *condition, pn_bound_filter *bound);
/* Its columns alone. */
PN_STATUS pn_lay_out_columns(pn_binder *b, pn_term *value, pn_bound_filter *bound);

#endif
