/* Kernels that cast and round numbers. */
#include <float.h>
#include <math.h>

#include "expr/eval/block.h"
#include "expr/functions/function.h"

static bool cast_to_float(const pn_term *term, const pn_array *const *args, pn_array *out) {
    double a[PN_BLOCK];
    bool overflow = false;
    for (size_t first = 0; first < out->length; first += PN_BLOCK) {
        pn_operand_block left = pn_block_of(term, args, 0, first, out->length);
        pn_load_double(left, a);
        if (term->can_fail) PN_EACH(overflow |= fabs(a[i]) > FLT_MAX && fabs(a[i]) < INFINITY);
        pn_store_double(left, a, out);
    }
    return !overflow;
}

static bool cast_to_integer(const pn_term *term, const pn_array *const *args, pn_array *out) {
    double a[PN_BLOCK];
    int64_t to[PN_BLOCK];
    for (size_t first = 0; first < out->length; first += PN_BLOCK) {
        pn_operand_block left = pn_block_of(term, args, 0, first, out->length);
        if (pn_is_float(left.term->type.id)) {
            bool fits = true;
            pn_load_double(left, a);
            PN_EACH(fits &= fabs(a[i]) < 0x1p63);
            if (!fits) return false;
            PN_EACH(to[i] = (int64_t)a[i]);
        } else {
            pn_load_int64(left, to);
        }
        if (!pn_store_int64(&term->type, left, to, out)) return false;
    }
    return true;
}

static pn_int128 power_of_ten(int32_t exponent) {
    pn_int128 power = 1;
    for (int32_t i = 0; i < exponent && i < PN_DIGITS_128; i++) power *= 10;
    return power;
}

/* Divides a block by 10^dropped; false unless all of that is within 64 bits. */
static bool drop_digits(pn_operand_block left, pn_int128 *values, int32_t dropped,
                        pn_rounding rounding) {
    if (dropped > 18) return false;
    const uint64_t divisor = (uint64_t)power_of_ten(dropped),
                   half = rounding == PN_HALF_AWAY ? divisor / 2 : 0;
    const uint64_t if_positive = rounding == PN_CEILING ? divisor - 1 : half,
                   if_negative = rounding == PN_FLOOR ? divisor - 1 : half;
    for (size_t i = 0; i < left.count; i++) {
        const int64_t value = (int64_t)values[i];
        if (value != values[i]) return false;
        const uint64_t size =
            value < 0 ? if_negative - (uint64_t)value : if_positive + (uint64_t)value;
        const int64_t quotient =
            (int64_t)(size >> 32 || divisor >> 32 ? size / divisor
                                                  : (uint32_t)size / (uint32_t)divisor);
        values[i] = value < 0 ? -quotient : quotient;
    }
    return true;
}

/* As CAST does, by way of the shortest decimal; but that matters only next to a half. */
static bool load_scaled_floats(pn_operand_block left, int32_t scale, const pn_array *out,
                               pn_int128 *values) {
    const double factor = (double)power_of_ten(scale);
    double a[PN_BLOCK];
    pn_load_double(left, a);
    for (size_t i = 0; i < left.count; i++) {
        const double scaled = pn_is_null_at(out, left.first + i) ? 0 : a[i] * factor;
        if (!(fabs(scaled) < 0x1p53)) return false;
        const int64_t whole = (int64_t)scaled;
        const double rest = fabs(scaled - (double)whole);
        values[i] = whole + (rest < 0.5 ? 0 : scaled < 0 ? -1 : 1);
        if (fabs(rest - 0.5) > fabs(scaled) * 0x1p-51) continue;
        const pn_number shortest = pn_number_from_double(a[i], false);
        pn_wide digits = {0};
        (void)pn_number_rescale(&shortest, scale, PN_HALF_AWAY, &digits);
        values[i] = (pn_int128)digits.low;
    }
    return true;
}

/* To a type of either kind. */
static bool store_exact(const pn_type *type, pn_operand_block left, const pn_int128 *values,
                        pn_array *out) {
    if (pn_is_decimal(type->id)) return pn_store_int128(type, left, values, out);
    int64_t narrow[PN_BLOCK];
    bool fits = true;
    PN_EACH(fits &= (narrow[i] = (int64_t)values[i]) == values[i]);
    return pn_store_int64(type, left, narrow, out) && fits;
}

/* To or from a decimal, or from seconds to a timestamp of up to 18 digits. */
bool pn_rescale_kernel(const pn_term *term, const pn_array *const *args, pn_array *out) {
    const pn_type *from = &term->args[0]->type, *to = &term->type;
    const int32_t scale = pn_type_scale(to);
    const pn_int128 bound = power_of_ten(pn_is_decimal(to->id)   ? to->precision
                                         : pn_is_integer(to->id) ? PN_DIGITS_128
                                                                 : 18);
    pn_int128 a[PN_BLOCK];
    bool fits = true;
    for (size_t first = 0; first < out->length && fits; first += PN_BLOCK) {
        pn_operand_block left = pn_block_of(term, args, 0, first, out->length);
        fits = from->id == PN_FLOAT64 ? load_scaled_floats(left, scale, out, a)
               : from->scale <= scale
                   ? pn_load_int128(left, scale, a)
                   : pn_load_int128(left, from->scale, a) &&
                         drop_digits(left, a, from->scale - scale,
                                     pn_is_integer(to->id) ? PN_TRUNCATE : PN_HALF_AWAY);
        if (!fits) return false;
        PN_EACH(fits &= a[i] < bound && a[i] > -bound);
        fits &= store_exact(to, left, a, out);
    }
    return fits;
}

bool pn_round_kernel(const pn_term *term, const pn_array *const *args, pn_array *out) {
    const int32_t scale = term->args[0]->type.scale;
    if (!args[0] || (term->count > 1 && args[1])) return false;
    const int64_t dropped =
        scale - (term->count > 1 ? pn_value_to_index(&term->args[1]->value) : 0);
    if (dropped > 18) return false;
    const pn_int128 factor = power_of_ten(dropped > 0 ? (int32_t)dropped : 0);
    pn_int128 a[PN_BLOCK];
    for (size_t first = 0; first < out->length; first += PN_BLOCK) {
        pn_operand_block left = pn_block_of(term, args, 0, first, out->length);
        if (!pn_load_int128(left, scale, a) ||
            (dropped > 0 && !drop_digits(left, a, (int32_t)dropped, (pn_rounding)pn_variant(term))))
            return false;
        PN_EACH(a[i] *= factor);
        if (!store_exact(&term->type, left, a, out)) return false;
    }
    return true;
}

pn_kernel *pn_cast_kernel(const pn_term *term) {
    const pn_type *from = &term->args[0]->type, *to = &term->type;
    if (from->id >= PN_DATE32 || to->id >= PN_DATE32) { /* ticks as they are */
        const bool has_integer = pn_is_integer(from->id) || pn_is_integer(to->id);
        const bool has_days = from->id == PN_DATE32 || to->id == PN_DATE32;
        return has_integer && !has_days && pn_fits_int64(term->args[0]) ? cast_to_integer : NULL;
    }
    if (pn_type_family(from) != PN_FAMILY_NUMBER) return NULL;
    if (to->id == PN_FLOAT32 || to->id == PN_FLOAT64) return cast_to_float;
    if (pn_is_integer(to->id) && (pn_is_float(from->id) || pn_fits_int64(term->args[0])))
        return cast_to_integer;
    if (pn_is_float(from->id))
        return from->id == PN_FLOAT64 && pn_is_decimal(to->id) && to->scale >= 0 && to->scale <= 22
                   ? pn_rescale_kernel
                   : NULL;
    return pn_type_is_exact(to) ? pn_rescale_kernel : NULL;
}
