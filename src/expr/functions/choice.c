/* The functions that choose among values of any type. */
#include <math.h>

#include "expr/eval/lanes.h"
#include "expr/functions/function.h"

static pennon_status prepare_unified(pn_binder *b, pn_term **call) {
    return pn_unify_into(b, (*call)->args, (*call)->count, *call);
}

static pennon_status nanvl_row(pn_call *call) {
    bool is_nan = call->args[0].kind == PN_VALUE_FLOAT && isnan(call->args[0].real);
    return pn_call_return(call, call->args[is_nan]);
}

/* Without a NaN the values are the first argument's. */
static bool nanvl_kernel(const pn_term *term, const pn_array *const *args, pn_array *out) {
    double *values = (double *)out->values.data;
    bool has_nan = false;
    if (term->type.id != PN_FLOAT64 || !args[0]) return false;
    pn_load_doubles(args[0], &term->args[0]->type, 0, out->length, values);
    for (size_t i = 0; i < out->length; i++) has_nan |= isnan(values[i]);
    return !has_nan && pn_array_inherit_nulls(out, args[0], NULL) == PENNON_OK;
}

static pennon_status prepare_nanvl(pn_binder *b, pn_term **call) {
    const pn_type *result_type = (*call)->result_type;
    PN_TRY(prepare_unified(b, call));
    (*call)->result_type = result_type;
    return result_type ? PENNON_OK : pn_term_set_result_type(b, *call, PN_TYPE(PN_FLOAT64));
}

static pennon_status extreme_row(pn_call *call) {
    const pn_value *best = &call->result;
    for (const pn_value *arg = call->args; arg < call->args + call->term->count; arg++) {
        if (arg->kind == PN_VALUE_NULL) continue;
        if (best->kind == PN_VALUE_NULL ||
            pn_value_compare(arg, best) * (int64_t)pn_variant(call->term) > 0)
            best = arg;
    }
    return pn_call_return(call, *best);
}

static pennon_status prepare_extreme(pn_binder *b, pn_term **call) {
    PN_TRY(prepare_unified(b, call));
    (*call)->kernel = pn_extreme_kernel(*call);
    return PENNON_OK;
}

static pennon_status nullif_row(pn_call *call) {
    if (pn_value_compare(&call->args[0], &call->args[1]) != 0) call->result = call->args[0];
    return PENNON_OK;
}

static pennon_status prepare_nullif(pn_binder *b, pn_term **call) {
    pn_term **args = (*call)->args;
    pn_type result = *pn_result_type(args[0]);
    bool found = true;
    PN_TRY(pn_common_result_type(b, &result, pn_result_type(args[1]), &found));
    if (!found) result = *pn_result_type(args[0]);
    const bool is_test = args[0]->kind == PN_TERM_COLUMN && !args[1]->can_fail &&
                         args[0]->type.id != PN_TIMESTAMP && !pn_type_is_date(&args[0]->type);
    if (is_test || pn_text_meets_integers(args[0], args[1]) ||
        pn_text_meets_integers(args[1], args[0])) {
        pn_term *branches[] = {NULL, NULL, args[0]};
        PN_TRY(pn_bind_comparison(b, PN_OP_EQUAL, args[0], args[1], &branches[0]));
        PN_TRY(pn_term_constant(b, PN_TYPE(PN_NULL), pn_value_null(), &branches[1]));
        PN_TRY(pn_bind_choice(b, PN_TERM_CASE, branches, PN_COUNT(branches), call));
    } else {
        PN_TRY(pn_meet(b, &args[0], &args[1]));
        (*call)->type = args[0]->type;
    }
    return found ? pn_term_set_result_type(b, *call, result) : PENNON_OK;
}

static pennon_status prepare_is_valid(pn_binder *b, pn_term **call) {
    PN_TRY(pn_bind_is(b, PN_TERM_IS_NULL, (*call)->args[0], call));
    return pn_bind_not(b, *call, call);
}

static pennon_status prepare_nvl2(pn_binder *b, pn_term **call) {
    pn_term **args = (*call)->args;
    PN_TRY(pn_bind_named(b, "is_valid", args, 1, &args[0]));
    return pn_bind_choice(b, PN_TERM_CASE, args, 3, call);
}

const pn_function pn_choice_functions[] = {
    {"coalesce", "a*", .op = PN_OP_COALESCE, .aliases = "ifnull nvl"}, /* see bind/logic.c */
    {"nvl2", "aaa", .prepare = prepare_nvl2, .takes_nulls = true},
    {"is_valid", "a", .prepare = prepare_is_valid, .takes_nulls = true},
    {"nullif", "aa", .row = nullif_row, prepare_nullif, .takes_nulls = true},
    {"nanvl", "nn", PN_GIVES_FLOAT, nanvl_row, prepare_nanvl, nanvl_kernel, .takes_nulls = true},
    {"greatest", "a*", .row = extreme_row, prepare_extreme, .variant = 1, .takes_nulls = true},
    {"least", "a*", .row = extreme_row, prepare_extreme, .variant = -1, .takes_nulls = true},
    {0},
};
