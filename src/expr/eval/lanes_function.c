/* Kernels that run the plain C functions on floats and on integers, and those of least and
 * greatest. */
#include <math.h>

#include "expr/eval/block.h"
#include "expr/functions/function.h"

bool pn_floats_kernel(const pn_term *term, const pn_array *const *args, pn_array *out) {
    double (*const unary)(double) = term->function->unary;
    double (*const binary)(double, double) = term->function->binary;
    double a[PN_BLOCK], b[PN_BLOCK], to[PN_BLOCK];
    for (size_t first = 0; first < out->length; first += PN_BLOCK) {
        pn_operand_block left = pn_block_of(term, args, 0, first, out->length);
        pn_load_double(left, a);
        if (term->count == 1) {
            PN_EACH(to[i] = unary(a[i]));
        } else {
            pn_load_double(pn_block_of(term, args, 1, first, out->length), b);
            PN_EACH(to[i] = binary(a[i], b[i]));
        }
        pn_store_double(left, to, out);
    }
    return true;
}

static bool apply_to_integers(const pn_term *term, const pn_array *const *args, pn_array *out) {
    pn_integer_function *const function = term->on_integers;
    int64_t lanes[3][PN_BLOCK] = {0}, to[PN_BLOCK];
    for (size_t first = 0; first < out->length; first += PN_BLOCK) {
        pn_operand_block left = pn_block_of(term, args, 0, first, out->length);
        for (size_t arg = 0; arg < term->count; arg++)
            pn_load_int64(pn_block_of(term, args, arg, first, out->length), lanes[arg]);
        for (size_t i = 0; i < left.count; i++) {
            if (function(term, (const int64_t[]){lanes[0][i], lanes[1][i], lanes[2][i]}, &to[i]))
                continue;
            if (!pn_is_null_at(out, first + i)) return false;
            to[i] = 0;
        }
        if (!pn_store_int64(&term->type, left, to, out)) return false;
    }
    return true;
}

static bool all_fit_int64(const pn_term *term) {
    for (size_t i = 0; i < term->count; i++) {
        if (!pn_fits_int64(term->args[i])) return false;
    }
    return true;
}

pn_kernel *pn_integers_kernel(const pn_term *term) {
    return all_fit_int64(term) ? apply_to_integers : NULL;
}

/* Puts `value` in the place of a block's nulls. */
static void fill_nulls(pn_operand_block in, const void *value, void *lane) {
    if (!in.array || !pn_array_has_nulls(in.array)) return;
    for (size_t at = 0; at < in.count; at += 8) {
        for (unsigned nulls = (uint8_t)~in.array->validity.data[(in.first + at) / 8]; nulls;
             nulls &= nulls - 1)
            memcpy((uint64_t *)lane + at + __builtin_ctz(nulls), value, 8);
    }
}

/* A null stands for the value that loses against every other. A constant is loaded again for each
 * block, since the lane is shared. */
static void fold_extremes(const pn_term *term, const pn_array *const *args, size_t first,
                          pn_array *out) {
    const bool is_least = pn_variant(term) < 0;
    const int64_t weakest = is_least ? INT64_MAX : INT64_MIN;
    const double weakest_real = is_least ? NAN : -INFINITY;
    int64_t a[PN_BLOCK], *to = (int64_t *)out->values.data + first;
    double x[PN_BLOCK], *to_real = (double *)out->values.data + first;
    for (size_t arg = 0; arg < term->count; arg++) {
        pn_operand_block left = pn_block_of(term, args, arg, first, out->length);
        if (!left.array) left.first = 0;
        if (term->type.id == PN_INT64) {
            pn_load_int64(left, a);
            fill_nulls(left, &weakest, a);
            PN_EACH(to[i] = arg == 0 || (is_least ? a[i] < to[i] : a[i] > to[i]) ? a[i] : to[i]);
        } else {
            pn_load_double(left, x);
            fill_nulls(left, &weakest_real, x);
            PN_EACH(to_real[i] = arg == 0 || pn_double_compare(x[i], to_real[i]) == pn_variant(term)
                                     ? x[i]
                                     : to_real[i]);
        }
    }
}

static bool find_extremes(const pn_term *term, const pn_array *const *args, pn_array *out) {
    for (size_t first = 0; first < out->length; first += PN_BLOCK)
        fold_extremes(term, args, first, out);
    for (size_t arg = 0; arg < term->count; arg++) {
        if (!args[arg] || !pn_array_has_nulls(args[arg])) return true;
    }
    memset(out->validity.data, 0, out->validity.size);
    for (size_t arg = 0; arg < term->count; arg++)
        pn_bitmap_or(out->validity.data, args[arg]->validity.data, out->length);
    return true;
}

pn_kernel *pn_extreme_kernel(const pn_term *term) {
    for (size_t i = 0; i < term->count; i++) {
        if (pn_term_holds(term->args[i], PN_VALUE_NULL)) return NULL;
    }
    return term->type.id == PN_FLOAT64 || (term->type.id == PN_INT64 && all_fit_int64(term))
               ? find_extremes
               : NULL;
}
