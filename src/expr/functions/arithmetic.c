/* + - * / %, negation and abs.
 *
 * Integers are computed in 64 bits and decimals exactly; an overflow is an error, and a zero
 * divisor makes a null. With a float on either side the operation is IEEE's, on doubles. */
#include <math.h>
#include <stdlib.h>

#include "expr/eval/lanes.h"
#include "expr/functions/time/arithmetic.h"

static double compute_float(pn_op op, double a, double b) {
    switch (op) {
    case PN_OP_ADD: return a + b;
    case PN_OP_SUBTRACT: return a - b;
    case PN_OP_MULTIPLY: return a * b;
    case PN_OP_DIVIDE: return a / b;
    case PN_OP_REMAINDER: return fmod(a, b);
    case PN_OP_NEGATE: return -a;
    default: return fabs(a);
    }
}

static pennon_status float_row(pn_call *call) {
    double a = pn_value_to_double(&call->args[0]);
    double b = call->term->count == 2 ? pn_value_to_double(&call->args[1]) : 0;
    return pn_call_return(call, pn_value_float(compute_float(call->term->op, a, b)));
}

/* Brings both to the finer scale; false on overflow. */
static bool align(pn_number *a, pn_number *b) {
    pn_number *coarse = a->scale < b->scale ? a : b;
    int32_t scale = coarse == a ? b->scale : a->scale;
    bool fits = pn_number_rescale(coarse, scale, PN_TRUNCATE, &coarse->digits);
    coarse->scale = scale;
    return fits;
}

/* False on overflow. A divisor is not zero, and / is that of integers. */
static bool compute_exact(pn_op op, pn_number a, pn_number b, pn_number *out) {
    if (op == PN_OP_MULTIPLY) {
        out->scale = a.scale + b.scale;
        return pn_wide_multiply(a.digits, b.digits, &out->digits);
    }
    if (!align(&a, &b)) return false;
    out->scale = a.scale;
    switch (op) {
    case PN_OP_ADD: return pn_wide_add(a.digits, b.digits, &out->digits);
    case PN_OP_SUBTRACT: return pn_wide_add(a.digits, pn_wide_negate(b.digits), &out->digits);
    case PN_OP_DIVIDE: out->digits = pn_wide_divide(a.digits, b.digits, PN_TRUNCATE); break;
    case PN_OP_REMAINDER: out->digits = pn_wide_remainder(a.digits, b.digits); break;
    default:
        out->digits =
            op == PN_OP_NEGATE || pn_wide_sign(a.digits) < 0 ? pn_wide_negate(a.digits) : a.digits;
    }
    return true;
}

static pennon_status overflow(const pn_call *call) {
    const pn_term *term = call->term;
    const char *type = pn_type_is_whole(&term->type) ? "integer " : "";
    if (term->count == 1)
        return pn_invalid(call->error, "%soverflow in %s(%s)", type, pn_op_name(term->op),
                          pn_number_text(&call->args[0].number).text);
    return pn_invalid(call->error, "%soverflow in %s %s %s", type,
                      pn_number_text(&call->args[0].number).text, pn_op_name(term->op),
                      pn_number_text(&call->args[1].number).text);
}

static bool divides_by_zero(const pn_call *call) {
    return (call->term->op == PN_OP_DIVIDE || call->term->op == PN_OP_REMAINDER) &&
           pn_wide_sign(call->args[1].number.digits) == 0;
}

pennon_status pn_exact_arithmetic_row(pn_call *call) {
    const pn_term *term = call->term;
    if (divides_by_zero(call)) return PENNON_OK;
    pn_number result;
    pn_wide stored;
    if (compute_exact(term->op, call->args[0].number, call->args[term->count - 1].number,
                      &result) &&
        (term->type.id == PN_FLOAT64 || pn_number_store(&result, &term->type, &stored)))
        return pn_call_return(call, pn_value_number(result));
    return term->type.id == PN_FLOAT64 ? float_row(call) : overflow(call);
}

/* Dividing the digits rounds once where dividing their doubles would round three times. */
static pennon_status decimal_quotient_row(pn_call *call) {
    if (divides_by_zero(call)) return PENNON_OK;
    pn_number a = call->args[0].number, b = call->args[1].number;
    if (!align(&a, &b)) return float_row(call);
    a.scale = b.scale = 0;
    return pn_call_return(call, pn_value_float(pn_number_to_double(&a) / pn_number_to_double(&b)));
}

/* A literal such as 0.1, or a sum or product of them: a double that is still exact. */
static bool is_exact_double(const pn_term *term) {
    return term->type.id == PN_FLOAT64 && pn_term_holds(term, PN_VALUE_NUMBER);
}

static bool stays_exact(const pn_term *term) {
    const pn_term *left = term->args[0], *right = term->args[term->count - 1];
    if (!pn_term_holds(left, PN_VALUE_NUMBER) || !pn_term_holds(right, PN_VALUE_NUMBER))
        return false;
    bool moderate = abs(left->value.number.scale) <= PN_MAX_DIGITS &&
                    abs(right->value.number.scale) <= PN_MAX_DIGITS;
    return moderate && term->op != PN_OP_DIVIDE && term->op != PN_OP_REMAINDER &&
           (is_exact_double(left) || is_exact_double(right));
}

static void type_decimals(pn_term *term, const pn_type *a, const pn_type *b) {
    int32_t whole_a = pn_whole_digits(a), whole_b = pn_whole_digits(b);
    int32_t whole = (whole_a > whole_b ? whole_a : whole_b) + 1;
    int32_t scale = a->scale > b->scale ? a->scale : b->scale;
    if (term->op == PN_OP_MULTIPLY) {
        whole = whole_a + whole_b;
        scale = a->scale + b->scale;
    }
    if (term->op == PN_OP_DIVIDE || abs(scale) > PN_MAX_DIGITS) {
        term->type = PN_TYPE(PN_FLOAT64);
        term->row = term->op == PN_OP_DIVIDE ? decimal_quotient_row : float_row;
    } else {
        term->type = pn_decimal_type(whole, scale);
        term->can_fail = whole + scale > PN_MAX_DIGITS;
    }
}

static bool can_overflow(const pn_term *term) {
    const pn_term *left = term->args[0], *right = term->args[term->count - 1];
    if (term->op == PN_OP_REMAINDER) return false;
    if (term->op == PN_OP_DIVIDE && pn_term_holds(right, PN_VALUE_NUMBER))
        return pn_wide_sign(right->value.number.digits) < 0;
    return pn_type_width(&left->type) + pn_type_width(&right->type) >= 8;
}

static pennon_status type_numbers(pn_binder *b, pn_term *term) {
    pn_term **left = &term->args[0], **right = &term->args[term->count - 1];
    if (pn_is_decimal((*left)->type.id)) PN_TRY(pn_adapt(b, right, &(*left)->type));
    if (pn_is_decimal((*right)->type.id)) PN_TRY(pn_adapt(b, left, &(*right)->type));
    const pn_type *x = &(*left)->type, *y = &(*right)->type;
    if (pn_is_float(x->id) || pn_is_float(y->id)) {
        term->type = PN_TYPE(term->count == 1 && x->id != PN_FLOAT64 ? PN_FLOAT32 : PN_FLOAT64);
        if (!stays_exact(term)) term->row = float_row;
    } else if (pn_type_is_whole(x) && pn_type_is_whole(y)) {
        term->type = x->id >= PN_UINT64 || y->id >= PN_UINT64 ? PN_ANY_INTEGER : PN_TYPE(PN_INT64);
        term->can_fail = can_overflow(term);
    } else {
        type_decimals(term, x, y);
    }
    term->kernel = pn_arithmetic_kernel(term);
    return PENNON_OK;
}

pennon_status pn_bind_arithmetic(pn_binder *b, pn_op op, pn_term *left, pn_term *right,
                                 pn_term **out) {
    const pn_type *x = &left->type, *y = right ? &right->type : x;
    if (x->id == PN_NULL || y->id == PN_NULL)
        return pn_term_constant(b, PN_TYPE(PN_NULL), pn_value_null(), out);
    *out = NULL;
    PN_TRY(pn_bind_interval_arithmetic(b, op, left, right, out));
    if (*out) return PENNON_OK;
    pn_term *term;
    PN_TRY(pn_term_start(b, PN_TERM_CALL, PN_TYPE(PN_NULL), (pn_term *[]){left, right},
                         right ? 2 : 1, &term));
    term->op = op;
    term->row = pn_exact_arithmetic_row;
    bool numbers = pn_type_family(x) == PN_FAMILY_NUMBER && pn_type_family(y) == PN_FAMILY_NUMBER;
    PN_TRY(numbers ? type_numbers(b, term) : pn_type_time_arithmetic(b, term));
    if (numbers) PN_TRY(pn_set_arithmetic_result_type(b, term, left, right));
    if (term->type.id == PN_NULL)
        return pn_invalid(b->error, "'%s' does not apply to %s%s%s%s", pn_op_name(op),
                          pn_type_name(x).text, right ? " and " : "",
                          right ? pn_type_name(y).text : "",
                          op == PN_OP_ADD && pn_is_string(x->id) ? "; || joins text" : "");
    *out = term;
    return pn_term_finish(b, term);
}
