/* Rounding, and the functions of floats. Those follow IEEE 754, so sqrt(-1) is NaN and no error. */
#include <math.h>

#include "expr/eval/lanes.h"
#include "expr/functions/function.h"

enum { MOST_PLACES = 400 };

static double power_of_ten(double exponent) {
    static const double powers[] = {1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10};
    return exponent <= 10 ? powers[(int)exponent] : pow(10, fmin(exponent, MOST_PLACES));
}

/* A fraction from `threshold` on goes away from zero. */
PN_INLINE double round_with(double threshold, double value, double places) {
    const double factor = power_of_ten(fabs(places));
    const double size = fabs(places < 0 ? value / factor : value * factor);
    if (!(size < 0x1p53)) return value;
    const int64_t below = (int64_t)size;
    const double whole = (double)(below + (size - (double)below >= threshold));
    return copysign(whole == 0 ? 0 : places < 0 ? whole * factor : whole / factor, value);
}

static double round_places(double value, double places) { return round_with(0.5, value, places); }
static double trunc_places(double value, double places) { return round_with(1, value, places); }

static int32_t places_of(const pn_value *places) {
    return (int32_t)fmax(fmin((double)pn_value_to_index(places), MOST_PLACES), -MOST_PLACES);
}

/* For integers and decimals. The variant is the pn_rounding. */
static pennon_status round_row(pn_call *call) {
    const pn_term *term = call->term;
    const pn_number *number = &call->args[0].number;
    const int32_t places = term->count > 1 ? places_of(&call->args[1]) : 0;
    if (places >= number->scale) return pn_call_return(call, call->args[0]);
    pn_number rounded = {.scale = places}, result = {.scale = number->scale};
    if (!pn_number_rescale(number, places, (pn_rounding)pn_variant(term), &rounded.digits) ||
        !pn_number_rescale(&rounded, result.scale, PN_TRUNCATE, &result.digits) ||
        (pn_type_is_exact(&term->type) && !pn_number_store(&result, &term->type, &rounded.digits)))
        return pn_invalid(call->error, "overflow in %s(%s)", pn_term_name(term),
                          pn_number_text(number).text);
    return pn_call_return(call, pn_value_number(result));
}

static pn_type rounded_type(const pn_term *call) {
    pn_type type = *pn_result_type(call->args[0]);
    if (pn_variant(call) != PN_HALF_AWAY)
        return pn_is_decimal(type.id) || type.id == PN_FLOAT32 ? type : PN_TYPE(PN_FLOAT64);
    if (type.id == PN_FLOAT16) return PN_TYPE(PN_FLOAT64);
    if (!pn_is_decimal(type.id)) return type;
    const pn_term *places = call->count > 1 ? call->args[1] : NULL;
    const bool is_known = !places || pn_term_holds(places, PN_VALUE_NUMBER);
    const int32_t kept = !is_known ? type.scale : places ? places_of(&places->value) : 0;
    const bool may_grow = !is_known || (type.scale == 0 && kept < 0);
    if (may_grow && type.precision % PN_DIGITS_128) type.precision++;
    if (kept < type.scale && type.scale > 0) type.scale = kept < 0 ? 0 : kept;
    return type;
}

static pennon_status prepare_round(pn_binder *b, pn_term **call) {
    pn_term *term = *call, *value = term->args[0];
    const pn_type *type = &value->type, result = rounded_type(term);
    term->can_fail = !pn_is_float(type->id);
    if (term->can_fail) term->kernel = pn_round_kernel;
    if (pn_is_float(type->id)) {
        term->type.id = type->id == PN_FLOAT64 ? PN_FLOAT64 : PN_FLOAT32;
        if (pn_term_holds(value, PN_VALUE_NUMBER)) { /* a literal stays exact */
            term->row = round_row;
            term->kernel = NULL;
        }
    } else if (pn_type_is_whole(type)) {
        term->type = type->id >= PN_UINT64 ? PN_ANY_INTEGER : PN_TYPE(PN_INT64);
        if (term->count == 1) *call = value;
    } else {
        term->type = pn_decimal_type(pn_whole_digits(type) + 1, type->scale);
    }
    return *call == term ? pn_term_set_result_type(b, term, result)
                         : pn_term_with_result_type(b, call, result);
}

/* isnan(x) and iszero(x) are comparisons, since all NaNs are equal and so are both zeros. */
static pennon_status prepare_is(pn_binder *b, pn_term **call) {
    pn_term *constant;
    PN_TRY(pn_term_constant(b, PN_TYPE(PN_FLOAT64), pn_value_float(pn_variant(*call) ? NAN : 0),
                            &constant));
    return pn_bind_comparison(b, PN_OP_EQUAL, (*call)->args[0], constant, call);
}

static pennon_status pi_row(pn_call *call) { return pn_call_return(call, pn_value_float(M_PI)); }

static double signum(double x) { return isnan(x) ? x : (x > 0) - (x < 0); }
static double cot(double x) { return 1 / tan(x); }
static double degrees(double x) { return x * (180 / M_PI); }
static double radians(double x) { return x * (M_PI / 180); }

/* The usual bases have functions that are exact for their powers. */
static double log_of(double base, double x) {
    return base == 10 ? log10(x) : base == 2 ? log2(x) : log(x) / log(base);
}

static pennon_status prepare_log(pn_binder *b, pn_term **call) {
    if (pn_result_type((*call)->args[(*call)->count - 1])->id != PN_FLOAT32) return PENNON_OK;
    return pn_term_set_result_type(b, *call, PN_TYPE(PN_FLOAT32));
}

#define ROUNDING(how) .row = round_row, prepare_round, .variant = (how)

const pn_function pn_math_functions[] = {
    {"abs", "n", .op = PN_OP_ABS}, /* see arithmetic.c */
    {"round", "n|i", ROUNDING(PN_HALF_AWAY), .unary = round, .binary = round_places},
    {"trunc", "n|i", ROUNDING(PN_TRUNCATE), .unary = trunc, .binary = trunc_places},
    {"floor", "n", ROUNDING(PN_FLOOR), .unary = floor},
    {"ceil", "n", ROUNDING(PN_CEILING), .unary = ceil},
    {"signum", "n", PN_GIVES_FLOAT, .unary = signum},
    {"isnan", "n", PN_GIVES_BOOL, .prepare = prepare_is, .variant = true},
    {"iszero", "n", PN_GIVES_BOOL, .prepare = prepare_is},
    {"power", "nn", PN_GIVES_DOUBLE, .binary = pow, .aliases = "pow"},
    {"log", "n|n", PN_GIVES_FLOAT, .prepare = prepare_log, .unary = log10, .binary = log_of},
    {"ln", "n", PN_GIVES_FLOAT, .unary = log},
    {"log2", "n", PN_GIVES_FLOAT, .unary = log2},
    {"log10", "n", PN_GIVES_FLOAT, .unary = log10},
    {"exp", "n", PN_GIVES_FLOAT, .unary = exp},
    {"sqrt", "n", PN_GIVES_FLOAT, .unary = sqrt},
    {"cbrt", "n", PN_GIVES_FLOAT, .unary = cbrt},
    {"sin", "n", PN_GIVES_FLOAT, .unary = sin},
    {"cos", "n", PN_GIVES_FLOAT, .unary = cos},
    {"tan", "n", PN_GIVES_FLOAT, .unary = tan},
    {"cot", "n", PN_GIVES_FLOAT, .unary = cot},
    {"asin", "n", PN_GIVES_FLOAT, .unary = asin},
    {"acos", "n", PN_GIVES_FLOAT, .unary = acos},
    {"atan", "n", PN_GIVES_FLOAT, .unary = atan},
    {"sinh", "n", PN_GIVES_FLOAT, .unary = sinh},
    {"cosh", "n", PN_GIVES_FLOAT, .unary = cosh},
    {"tanh", "n", PN_GIVES_FLOAT, .unary = tanh},
    {"asinh", "n", PN_GIVES_FLOAT, .unary = asinh},
    {"acosh", "n", PN_GIVES_FLOAT, .unary = acosh},
    {"atanh", "n", PN_GIVES_FLOAT, .unary = atanh},
    {"degrees", "n", PN_GIVES_FLOAT, .unary = degrees},
    {"radians", "n", PN_GIVES_FLOAT, .unary = radians},
    {"atan2", "nn", PN_GIVES_FLOAT, .binary = atan2},
    {"pi", "", PN_GIVES_DOUBLE, .row = pi_row},
    {0},
};
