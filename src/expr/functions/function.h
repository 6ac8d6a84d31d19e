/* The functions of the dialect. Each family has a file, which ends in a table of these. */
#ifndef PN_EXPR_FUNCTIONS_FUNCTION_H
#define PN_EXPR_FUNCTIONS_FUNCTION_H

#include "expr/bind/bind.h"

typedef struct pn_function {
    pn_op op;
    /* A letter for each argument, the last of which repeats: t text, b text or bytes, s anything
     * that casts to text, i an integer, n a number, l a list, a anything. Each may be a null. */
    const char *parameters;
    pn_type_id result;
    pn_row_function *function;
    /* May adapt the arguments and set the call's other members, or replace *call by a finished
     * term of another kind. */
    pennon_status (*prepare)(pn_binder *b, pn_term **call);
    bool takes_nulls;
    bool can_fail;
} pn_function;

/* Each ends in an entry without parameters. */
extern const pn_function pn_match_functions[], pn_regex_functions[], pn_text_functions[],
    pn_number_functions[], pn_time_functions[], pn_list_functions[];

/* "argument 2 of 'left' must be an integer, not string". */
PN_STATUS pn_wrong_argument(pn_binder *b, const pn_term *call, size_t i, const char *wanted);

/* Adds to the text in the call's scratch space, and makes all of that the result. */
PN_STATUS pn_call_add_text(pn_call *call, pn_bytes text);

static inline PN_STATUS pn_call_return(pn_call *call, pn_value result) {
    call->result = result;
    return PENNON_OK;
}

#endif
