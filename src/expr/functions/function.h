/* The functions of the dialect. Each family has a file, which ends in a table of them.
 *
 * To add one, write a row there and the C function that it names, then give it a line in
 * docs/filters.md and in tests/filter/functions.txt. Most have a `row` function, which the
 * loops of eval/call.c run over a batch. One on floats or on integers alone names a plain C
 * function. */
#ifndef PN_EXPR_FUNCTIONS_FUNCTION_H
#define PN_EXPR_FUNCTIONS_FUNCTION_H

#include "expr/bind/bind.h"

/* A function's result type. Integers are computed as int64, floats as double, and text as string.
 */
typedef enum pn_gives {
    PN_GIVES_OTHER, /* `prepare` says */
    PN_GIVES_BOOL,
    PN_GIVES_INT32,
    PN_GIVES_INT64,
    PN_GIVES_UINT64,
    PN_GIVES_LENGTH, /* int32, or int64 if the first argument is of a large type */
    PN_GIVES_FLOAT,  /* double, or float if every argument is */
    PN_GIVES_DOUBLE,
    PN_GIVES_STRING,
    PN_GIVES_TEXT, /* string, or large_string if the first argument is of a large type */
    PN_GIVES_BINARY,
    PN_GIVES_LIST, /* of the first argument's items */
    PN_GIVES_ITEM  /* one of those */
} pn_gives;

struct pn_function {
    const char *name; /* stored plans hold it. array_x is also called list_x */
    /* A letter for each argument. Those after a | may be left out, and one before a * repeats.
     *
     *   t  text or UTF-8   s  anything that casts to text     b  bytes, or else as s
     *   i  an integer      n  a number                        l  a list
     *   v  an interval     m  a time of any kind, or text     j  JSON
     *   f  a lambda        p  a lambda that is a condition    a  anything
     *
     * Each may be a null. A lambda arrives as the list of its results. */
    const char *parameters;
    pn_gives gives;
    pn_row_function *row;
    /* May adapt the arguments and set the call's other members, or replace *call by a finished
     * term. */
    pennon_status (*prepare)(pn_binder *b, pn_term **call);
    pn_kernel *kernel;
    /* By the number of arguments. Beside a `row`, they are for floats only. */
    double (*unary)(double);
    double (*binary)(double, double);
    pn_integer_function *on_integers;
    const char *aliases; /* between spaces */
    int variant;         /* tells apart those that share a C function */
    pn_op op;            /* if it has one of its own */
    bool takes_nulls;
    bool can_fail;
    bool is_volatile; /* it differs from row to row, whatever the arguments */
    bool is_clock;    /* a plan holds its value instead */
};

/* Each ends in an entry without a name. */
extern const pn_function pn_match_functions[], pn_list_search_functions[], pn_list_functions[],
    pn_choice_functions[], pn_text_functions[], pn_letter_case_functions[],
    pn_text_search_functions[], pn_regex_functions[], pn_encoding_functions[],
    pn_digest_functions[], pn_math_functions[], pn_integer_functions[], pn_random_functions[],
    pn_time_part_functions[], pn_time_functions[], pn_list_order_functions[], pn_vector_functions[],
    pn_series_functions[], pn_record_functions[], pn_json_functions[], pn_arrow_type_functions[];

/* These two give NULL if there is none. */
const pn_function *pn_function_called(pn_bytes name);
const pn_function *pn_function_with_op(pn_op op);
bool pn_function_is_called(const pn_function *function, pn_bytes name);
char pn_parameter_of(const pn_function *function, size_t i);

static inline pn_op pn_function_op(const pn_function *function) {
    return function->op ? function->op : PN_OP_FUNCTION;
}

static inline bool pn_takes_lambda(const pn_function *function) {
    return strpbrk(function->parameters, "fp") != NULL;
}

static inline int pn_variant(const pn_term *call) { return call->function->variant; }

/* For `prepare`. */

/* "argument 2 of 'left' must be an integer, not string". */
#define pn_wrong_argument(b, call, i, wanted)                                          \
    pn_invalid((b)->error, "argument %zu of '%s' must be %s, not %s", (size_t)(i) + 1, \
               pn_term_name(call), wanted, pn_type_name(&(call)->args[i]->type).text)
/* An argument that must be known when the plan is made. A NUL follows the text. */
PN_STATUS pn_literal_argument(pn_binder *b, const pn_term *call, size_t i, pn_bytes *out);
/* Makes the call a list of `item`. In the result type the list is large if `model` is, which may be
 * NULL, and the items are `result_item`. */
PN_STATUS pn_give_list(pn_binder *b, pn_term *call, const pn_type *item, const pn_type *result_item,
                       const pn_term *model);
/* Has the call computed by `function` on its arguments from `first` on. */
void pn_call_on_integers(pn_term *call, size_t first, pn_integer_function *function);

/* The null type for a null. */
static inline const pn_type *pn_item_type(const pn_term *list) {
    return list->type.child_count ? &list->type.children->type : &list->type;
}

/* What the families share. */

/* cast/text.c: any value but text and bytes, as CAST gives it, or in UTC if its zone is not at
 * hand. */
pn_number_label pn_value_text(const pn_value *value, const pn_type *type);

/* list/search.c: the position of the first equal item from `from` on, or else the list's length. */
size_t pn_find_item(const pn_value *list, size_t from, const pn_value *wanted);
/* Adapts a value to the items that it is looked for among, and checks that they can be compared. */
PN_STATUS pn_meet_item(pn_binder *b, pn_term **value, const pn_type *item);

/* record.c: null for a key that the map lacks. */
pn_value pn_map_value(const pn_value *map, const pn_value *key);
/* A struct as it is computed and as a result, with fields to be filled in. */
PN_STATUS pn_struct_types(pn_binder *b, size_t count, pn_type types[2], pn_field *fields[2]);

/* list/list.c: gives the call a list type that holds the items of its list arguments, and its 'a'
 * arguments. */
PN_STATUS pn_prepare_common_list(pn_binder *b, pn_term **call);

/* text/search.c: makes a call that gives text give a list of it. */
PN_STATUS pn_prepare_texts(pn_binder *b, pn_term **call);

/* text/encoding.c */
PN_STATUS pn_call_add_hex(pn_call *call, pn_bytes bytes);

void pn_regex_scratch_close(struct pn_regex_scratch *scratch);
void pn_digest_scratch_close(struct pn_digest_scratch *scratch);

#endif
