/* Kernels for + - * / %, negation and abs. */
#include <math.h>

#include "expr/eval/block.h"

/* A zero divisor makes a null. Dividing by -1 is the one way to overflow. */
static bool divide_int64(pn_op op, pn_operand_block left, const int64_t *a, const int64_t *b,
                         pn_array *out) {
    int64_t *to = (int64_t *)out->values.data + left.first;
    for (size_t i = 0; i < left.count; i++) {
        if (b[i] == 0) {
            pn_bit_put(out->validity.data, left.first + i, false);
            to[i] = 0;
        } else if (((uint64_t)a[i] | (uint64_t)b[i]) >> 32 == 0) { /* a much shorter instruction */
            uint32_t dividend = (uint32_t)a[i], divisor = (uint32_t)b[i];
            to[i] = op == PN_OP_DIVIDE ? dividend / divisor : dividend % divisor;
        } else if (a[i] == INT64_MIN && b[i] == -1) {
            return false;
        } else {
            to[i] = op == PN_OP_DIVIDE ? a[i] / b[i] : a[i] % b[i];
        }
    }
    return true;
}

static bool compute_int64(const pn_term *term, const pn_array *const *args, pn_array *out) {
    int64_t a[PN_BLOCK], b[PN_BLOCK];
    bool overflow = false;
    for (size_t first = 0; first < out->length && !overflow; first += PN_BLOCK) {
        pn_operand_block left = pn_block_of(term, args, 0, first, out->length);
        int64_t *to = (int64_t *)out->values.data + first;
        pn_load_int64(left, a);
        pn_load_int64(pn_block_of(term, args, 1, first, out->length), b);
        switch (term->op) {
        case PN_OP_ADD: PN_EACH(overflow |= __builtin_add_overflow(a[i], b[i], &to[i])); break;
        case PN_OP_SUBTRACT: PN_EACH(overflow |= __builtin_sub_overflow(a[i], b[i], &to[i])); break;
        case PN_OP_MULTIPLY: PN_EACH(overflow |= __builtin_mul_overflow(a[i], b[i], &to[i])); break;
        default: overflow = !divide_int64(term->op, left, a, b, out);
        }
    }
    return !overflow;
}

static bool compute_int128(const pn_term *term, const pn_array *const *args, pn_array *out) {
    pn_int128 a[PN_BLOCK], b[PN_BLOCK], to[PN_BLOCK];
    bool overflow = false, multiplies = term->op == PN_OP_MULTIPLY;
    int32_t left_scale = multiplies ? term->args[0]->type.scale : term->type.scale;
    int32_t right_scale = multiplies ? term->args[1]->type.scale : term->type.scale;
    for (size_t first = 0; first < out->length; first += PN_BLOCK) {
        pn_operand_block left = pn_block_of(term, args, 0, first, out->length);
        if (!pn_load_int128(left, left_scale, a) ||
            !pn_load_int128(pn_block_of(term, args, 1, first, out->length), right_scale, b))
            return false;
        switch (term->op) {
        case PN_OP_ADD: PN_EACH(overflow |= __builtin_add_overflow(a[i], b[i], &to[i])); break;
        case PN_OP_SUBTRACT: PN_EACH(overflow |= __builtin_sub_overflow(a[i], b[i], &to[i])); break;
        case PN_OP_MULTIPLY: PN_EACH(overflow |= __builtin_mul_overflow(a[i], b[i], &to[i])); break;
        default:
            PN_EACH(overflow |= b[i] == 0 || b[i] == -1);
            if (!overflow) PN_EACH(to[i] = term->op == PN_OP_DIVIDE ? a[i] / b[i] : a[i] % b[i]);
        }
        if (overflow || !pn_store_int128(&term->type, left, to, out)) return false;
    }
    return true;
}

static bool compute_double(const pn_term *term, const pn_array *const *args, pn_array *out) {
    double a[PN_BLOCK], b[PN_BLOCK];
    for (size_t first = 0; first < out->length; first += PN_BLOCK) {
        pn_operand_block left = pn_block_of(term, args, 0, first, out->length);
        double *to = (double *)out->values.data + first;
        pn_load_double(left, a);
        pn_load_double(pn_block_of(term, args, 1, first, out->length), b);
        switch (term->op) {
        case PN_OP_ADD: PN_EACH(to[i] = a[i] + b[i]); break;
        case PN_OP_SUBTRACT: PN_EACH(to[i] = a[i] - b[i]); break;
        case PN_OP_MULTIPLY: PN_EACH(to[i] = a[i] * b[i]); break;
        case PN_OP_DIVIDE: PN_EACH(to[i] = a[i] / b[i]); break;
        default: PN_EACH(to[i] = fmod(a[i], b[i]));
        }
    }
    return true;
}

/* Negation and abs. */
static bool change_sign_int64(const pn_term *term, const pn_array *const *args, pn_array *out) {
    const bool negates = term->op == PN_OP_NEGATE;
    bool overflow = false;
    for (size_t first = 0; first < out->length; first += PN_BLOCK) {
        pn_operand_block left = pn_block_of(term, args, 0, first, out->length);
        int64_t *to = (int64_t *)out->values.data + first;
        pn_load_int64(left, to);
        PN_EACH(overflow |= __builtin_mul_overflow(to[i], negates || to[i] < 0 ? -1 : 1, &to[i]));
    }
    return !overflow;
}

static bool change_sign_float(const pn_term *term, const pn_array *const *args, pn_array *out) {
    const bool negates = term->op == PN_OP_NEGATE;
    double a[PN_BLOCK];
    for (size_t first = 0; first < out->length; first += PN_BLOCK) {
        pn_operand_block left = pn_block_of(term, args, 0, first, out->length);
        pn_load_double(left, a);
        PN_EACH(a[i] = negates ? -a[i] : fabs(a[i]));
        pn_store_double(left, a, out);
    }
    return true;
}

pn_kernel *pn_arithmetic_kernel(const pn_term *term) {
    if (term->count == 1 && pn_is_float(term->type.id)) return change_sign_float;
    if (term->count == 1) return term->type.id == PN_INT64 ? change_sign_int64 : NULL;
    if (pn_is_float(term->args[0]->type.id) || pn_is_float(term->args[1]->type.id))
        return compute_double;
    if (pn_is_decimal(term->type.id)) return compute_int128;
    return term->type.id == PN_INT64 && pn_fits_int64(term->args[0]) && pn_fits_int64(term->args[1])
               ? compute_int64
               : NULL;
}
