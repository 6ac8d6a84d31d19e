/* The types that Lance gives to values, which are those of DataFusion and Arrow. */
#include "expr/bind/bind.h"

const pn_type *pn_item_result_type(const pn_term *list) {
    const pn_type *type = pn_result_type(list);
    return type->child_count && type->id != PN_DICTIONARY ? &type->children->type : type;
}

static int32_t larger(int32_t a, int32_t b) { return a > b ? a : b; }

static pn_type as_decimal(const pn_type *type) {
    static const int32_t digits[] = {3, 5, 10, 20};
    if (pn_is_decimal(type->id)) return *type;
    return pn_decimal_type(digits[__builtin_ctzll(pn_type_width(type))], 0);
}

/* A decimal128 stays one, even if its digits are then too few for some values. */
static pn_type decimal_like(const pn_type *a, const pn_type *b, int32_t whole, int32_t scale) {
    pn_type type = pn_decimal_type(whole, scale);
    if (a->id == PN_DECIMAL256 || b->id == PN_DECIMAL256 || scale > PN_DIGITS_128) {
        type.id = PN_DECIMAL256;
    } else if (type.id == PN_DECIMAL256) {
        type = pn_decimal_type(PN_DIGITS_128 - scale, scale);
    }
    return type;
}

static pn_type common_integer(const pn_type *a, const pn_type *b) {
    if (pn_is_signed(a->id) == pn_is_signed(b->id)) return a->id > b->id ? *a : *b;
    const pn_type_id with_sign = pn_min(a->id, b->id), without = pn_max(a->id, b->id);
    if (without == PN_UINT64) return pn_decimal_type(20, 0);
    return PN_TYPE(pn_max(with_sign, without - PN_UINT8 + PN_INT16));
}

static bool common_number(pn_type *type, const pn_type *other) {
    const bool has_decimal = pn_is_decimal(type->id) || pn_is_decimal(other->id);
    if (pn_is_float(type->id) || pn_is_float(other->id)) {
        if (other->id > type->id) *type = *other;
        return !has_decimal;
    }
    const pn_type x = as_decimal(type), y = as_decimal(other);
    *type = has_decimal ? decimal_like(&x, &y, larger(pn_whole_digits(&x), pn_whole_digits(&y)),
                                       larger(x.scale, y.scale))
                        : common_integer(type, other);
    return true;
}

pennon_status pn_common_result_type(pn_binder *b, pn_type *type, const pn_type *other,
                                    bool *found) {
    if (type->id == PN_NULL) *type = *other;
    if (other->id == PN_NULL || pn_type_equal(type, other)) return PENNON_OK;
    const pn_family family = pn_type_family(type);
    if (family != pn_type_family(other)) {
        *found = false;
        return PENNON_OK;
    }
    if (family == PN_FAMILY_NUMBER) {
        *found &= common_number(type, other);
    } else if (family == PN_FAMILY_TEXT || family == PN_FAMILY_BYTES) {
        *type =
            PN_TYPE(pn_max(pn_max(type->id, other->id), family == PN_FAMILY_BYTES ? PN_BINARY : 0));
    } else if (family == PN_FAMILY_LIST) {
        const bool is_large = type->id == PN_LARGE_LIST || other->id == PN_LARGE_LIST;
        pn_type item = type->children->type;
        PN_TRY(pn_common_result_type(b, &item, &other->children->type, found));
        PN_TRY(pn_list_type(b, &item, type));
        if (is_large) type->id = PN_LARGE_LIST;
    } else {
        *found = false;
    }
    return PENNON_OK;
}

/* Outside the brackets of a function, Lance gives a literal the type of a column beside it. */
static const pn_type *operand_type(const pn_binder *b, const pn_term *term, const pn_term *other) {
    const pn_type *column = &other->type;
    if (b->function_depth || other->kind != PN_TERM_COLUMN || other->result_type ||
        !pn_term_holds(term, PN_VALUE_NUMBER) || term->result_type || pn_is_decimal(term->type.id))
        return pn_result_type(term);
    pn_wide ticks;
    bool fits =
        pn_is_float(column->id) ||
        (pn_is_integer(term->type.id) && pn_number_store(&term->value.number, column, &ticks) &&
         (!pn_is_decimal(column->id) || pn_wide_fits(ticks, column->precision)));
    return fits ? column : &term->type;
}

static pn_type decimal_result(pn_op op, const pn_type *x, const pn_type *y) {
    const int32_t a = pn_whole_digits(x), c = pn_whole_digits(y),
                  scale = larger(x->scale, y->scale);
    if (op == PN_OP_MULTIPLY) return decimal_like(x, y, a + c + 1, x->scale + y->scale);
    return decimal_like(x, y, op == PN_OP_REMAINDER ? -larger(-a, -c) : larger(a, c) + 1, scale);
}

pennon_status pn_set_arithmetic_result_type(pn_binder *b, pn_term *term, const pn_term *left,
                                            const pn_term *right) {
    if (!right) { /* Lance refuses to negate what has no sign */
        const pn_type *type = pn_result_type(left);
        if (term->op == PN_OP_ABS || !pn_is_unsigned(type->id)) term->result_type = type;
        return PENNON_OK;
    }
    pn_type type = *operand_type(b, left, right);
    const pn_type *other = operand_type(b, right, left);
    if (pn_type_family(&type) != PN_FAMILY_NUMBER || pn_type_family(other) != PN_FAMILY_NUMBER)
        return PENNON_OK;
    const pn_type x = pn_is_float(type.id) ? type : as_decimal(&type);
    const pn_type y = pn_is_float(other->id) ? *other : as_decimal(other);
    if (!common_number(&type, other)) return PENNON_OK;
    if (pn_is_decimal(type.id) && term->op != PN_OP_FUNCTION) {
        if (term->op == PN_OP_DIVIDE || !pn_is_decimal(term->type.id)) return PENNON_OK;
        type = decimal_result(term->op, &x, &y);
    }
    return pn_term_set_result_type(b, term, type);
}
