/* The functions on numbers, and those that choose among values of any type. */
#include <math.h>

#include "expr/functions/function.h"

static double argument(const pn_call *call, size_t i) { return pn_value_to_double(&call->args[i]); }

static double round_float(double value, int32_t places) {
    double factor = pow(10, places < 0 ? -places : places);
    double scaled = places < 0 ? value / factor : value * factor;
    if (!isfinite(scaled) || fabs(scaled) >= 0x1p53) return value;
    return round(scaled) == 0 ? round(scaled)
           : places < 0       ? round(scaled) * factor
                              : round(scaled) / factor;
}

/* Halves go away from zero. */
static pennon_status round_row(pn_call *call) {
    enum { MOST_PLACES = 400 };
    int64_t wanted = call->term->count > 1 ? pn_value_to_index(&call->args[1]) : 0;
    int32_t places = (int32_t)fmax(fmin((double)wanted, MOST_PLACES), -MOST_PLACES);
    if (call->args[0].kind == PN_VALUE_FLOAT) {
        double rounded = round_float(call->args[0].real, places);
        return pn_call_return(
            call, pn_value_float(call->term->type.id == PN_FLOAT32 ? (float)rounded : rounded));
    }
    const pn_number *number = &call->args[0].number;
    if (places >= number->scale) return pn_call_return(call, call->args[0]);
    pn_number rounded = {.scale = places}, result = {.scale = number->scale};
    if (!pn_number_rescale(number, places, PN_HALF_AWAY, &rounded.digits) ||
        !pn_number_rescale(&rounded, result.scale, PN_TRUNCATE, &result.digits) ||
        (pn_type_is_exact(&call->term->type) &&
         !pn_number_store(&result, &call->term->type, &rounded.digits)))
        return pn_invalid(call->error, "overflow in round(%s)", pn_number_text(number).text);
    return pn_call_return(call, pn_value_number(result));
}

static pennon_status prepare_round(pn_binder *b, pn_term **call) {
    (void)b;
    const pn_type *type = &(*call)->args[0]->type;
    (*call)->can_fail = !pn_is_float(type->id);
    if (pn_is_float(type->id)) {
        (*call)->type.id = type->id == PN_FLOAT64 ? PN_FLOAT64 : PN_FLOAT32;
    } else if (pn_type_is_whole(type)) {
        (*call)->type = type->id >= PN_UINT64 ? PN_ANY_INTEGER : PN_TYPE(PN_INT64);
    } else {
        (*call)->type = pn_decimal_type(pn_whole_digits(type) + 1, type->scale);
    }
    return PENNON_OK;
}

static pennon_status sqrt_row(pn_call *call) {
    return pn_call_return(call, pn_value_float(sqrt(argument(call, 0))));
}

static pennon_status power_row(pn_call *call) {
    return pn_call_return(call, pn_value_float(pow(argument(call, 0), argument(call, 1))));
}

/* isnan(x) and iszero(x) are comparisons, since all NaNs are equal and so are both zeros. */
static pennon_status prepare_is(pn_binder *b, pn_term **call) {
    pn_term *constant;
    PN_TRY(pn_term_constant(b, PN_TYPE(PN_FLOAT64),
                            pn_value_float((*call)->op == PN_OP_ISNAN ? NAN : 0), &constant));
    return pn_bind_comparison(b, PN_OP_EQUAL, (*call)->args[0], constant, call);
}

static pennon_status prepare_unified(pn_binder *b, pn_term **call) {
    pn_term *term = *call;
    PN_TRY(pn_unify(b, term->args, term->count, &term->type));
    term->can_fail = pn_unified_can_overflow(&term->type);
    return PENNON_OK;
}

static pennon_status nanvl_row(pn_call *call) {
    bool is_nan = call->args[0].kind == PN_VALUE_FLOAT && isnan(call->args[0].real);
    return pn_call_return(call, call->args[is_nan]);
}

static pennon_status greatest_row(pn_call *call) {
    for (const pn_value *arg = call->args; arg < call->args + call->term->count; arg++) {
        if (arg->kind == PN_VALUE_NULL) continue;
        if (call->result.kind == PN_VALUE_NULL || pn_value_compare(arg, &call->result) > 0)
            call->result = *arg;
    }
    return PENNON_OK;
}

static pennon_status nullif_row(pn_call *call) {
    if (pn_value_compare(&call->args[0], &call->args[1]) != 0) call->result = call->args[0];
    return PENNON_OK;
}

static pennon_status prepare_nullif(pn_binder *b, pn_term **call) {
    pn_term **args = (*call)->args;
    if (pn_text_meets_integers(args[0], args[1]) || pn_text_meets_integers(args[1], args[0])) {
        pn_term *branches[] = {NULL, NULL, args[0]};
        PN_TRY(pn_bind_comparison(b, PN_OP_EQUAL, args[0], args[1], &branches[0]));
        PN_TRY(pn_term_constant(b, PN_TYPE(PN_NULL), pn_value_null(), &branches[1]));
        return pn_bind_choice(b, PN_TERM_CASE, branches, PN_COUNT(branches), call);
    }
    PN_TRY(pn_meet(b, &args[0], &args[1]));
    (*call)->type = args[0]->type;
    return PENNON_OK;
}

const pn_function pn_number_functions[] = {
    {PN_OP_ROUND, "ni", PN_FLOAT64, round_row, .prepare = prepare_round},
    {PN_OP_SQRT, "n", PN_FLOAT64, .function = sqrt_row},
    {PN_OP_POWER, "n", PN_FLOAT64, .function = power_row},
    {PN_OP_ISNAN, "n", PN_BOOL, .prepare = prepare_is},
    {PN_OP_ISZERO, "n", PN_BOOL, .prepare = prepare_is},
    {PN_OP_NANVL, "n", PN_FLOAT64, nanvl_row, prepare_unified, .takes_nulls = true},
    {PN_OP_GREATEST, "a", PN_NULL, greatest_row, prepare_unified, .takes_nulls = true},
    {PN_OP_NULLIF, "a", PN_NULL, nullif_row, prepare_nullif, .takes_nulls = true},
    {0},
};
