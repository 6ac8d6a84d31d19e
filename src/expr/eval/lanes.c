#include "expr/eval/lanes.h"

#include <float.h>
#include <math.h>

#include "expr/eval/kernels.h"
#include "expr/functions/function.h"
#include "expr/time/calendar.h"

enum { BLOCK = 256 };

/* The rows of one argument that a block covers. */
typedef struct block {
    const pn_term *term;
    const pn_array *array; /* NULL for a constant */
    size_t first;
    size_t count;
} block;

static block block_of(const pn_term *call, const pn_array *const *args, size_t i, size_t first,
                      size_t length) {
    return (block){call->args[i], args[i], first, pn_min(length - first, BLOCK)};
}

static bool constant_ticks(const pn_term *term, int64_t *out) {
    pn_number ticks = {.scale = pn_type_scale(&term->type)};
    bool fits = term->value.kind == PN_VALUE_NUMBER &&
                pn_number_rescale(&term->value.number, ticks.scale, PN_FLOOR, &ticks.digits) &&
                pn_wide_between(ticks.digits, INT64_MIN, INT64_MAX);
    *out = (int64_t)ticks.digits.low;
    return fits && pn_number_compare(&ticks, &term->value.number) == 0;
}

static bool fits_int64(const pn_term *term) {
    if (pn_term_is_constant(term) && !constant_ticks(term, &(int64_t){0})) return false;
    return pn_type_is_exact(&term->type) && term->type.id != PN_UINT64 &&
           !pn_is_decimal(term->type.id);
}

#define WIDEN(type)                       \
    for (size_t i = 0; i < in.count; i++) \
    out[i] = ((const type *)in.array->values.data)[in.first + i]

/* Ticks, except that days become seconds. A constant fills the first block, which then stays. */
static void load_int64(block in, int64_t *restrict out) {
    if (!in.array) {
        if (in.first == 0) (void)constant_ticks(in.term, out);
        for (size_t i = 1; in.first == 0 && i < in.count; i++) out[i] = out[0];
        return;
    }
    switch (in.term->type.id) {
    case PN_INT8: WIDEN(int8_t); break; /* NOLINT(bugprone-signed-char-misuse,cert-str34-c) */
    case PN_INT16: WIDEN(int16_t); break;
    case PN_UINT8: WIDEN(uint8_t); break;
    case PN_UINT16: WIDEN(uint16_t); break;
    case PN_UINT32: WIDEN(uint32_t); break;
    case PN_INT32:
    case PN_DATE32:
    case PN_TIME32: WIDEN(int32_t); break;
    default: WIDEN(int64_t);
    }
    if (in.term->type.id != PN_DATE32) return;
    for (size_t i = 0; i < in.count; i++) out[i] *= PN_DAY;
}

/* Digits at `scale`, which is at least the argument's own; false if they overflow. */
static bool load_int128(block in, int32_t scale, pn_int128 *restrict out) {
    const pn_type *type = &in.term->type;
    pn_number one = pn_number_of(1, pn_type_scale(type));
    pn_wide factor;
    if (!pn_number_rescale(in.array ? &one : &in.term->value.number, scale, PN_TRUNCATE, &factor) ||
        !pn_wide_is_narrow(factor))
        return false;
    bool fits = true;
    if (!in.array) {
        for (size_t i = 0; in.first == 0 && i < in.count; i++) out[i] = (pn_int128)factor.low;
        return true;
    }
    if (type->id == PN_DECIMAL256) {
        const pn_wide *values = (const pn_wide *)in.array->values.data + in.first;
        for (size_t i = 0; i < in.count; i++) {
            fits &= pn_wide_is_narrow(values[i]);
            out[i] = (pn_int128)values[i].low;
        }
    } else if (type->id == PN_DECIMAL128) {
        WIDEN(pn_int128);
    } else if (type->id == PN_UINT64) {
        WIDEN(uint64_t);
    } else {
        int64_t narrow[BLOCK];
        load_int64(in, narrow);
        for (size_t i = 0; i < in.count; i++) out[i] = narrow[i];
    }
    for (size_t i = 0; factor.low != 1 && i < in.count; i++)
        fits &= !__builtin_mul_overflow(out[i], (pn_int128)factor.low, &out[i]);
    return fits;
}

static void load_double(block in, double *restrict out) {
    if (!in.array) {
        if (in.first != 0) return;
        double value = pn_value_to_double(&in.term->value);
        for (size_t i = 0; i < in.count; i++) out[i] = value;
    } else if (in.term->type.id == PN_FLOAT64) {
        WIDEN(double);
    } else if (in.term->type.id == PN_FLOAT32) {
        WIDEN(float);
    } else if (fits_int64(in.term)) {
        int64_t whole[BLOCK];
        load_int64(in, whole);
        for (size_t i = 0; i < in.count; i++) out[i] = (double)whole[i];
    } else if (in.term->type.id == PN_UINT64) {
        WIDEN(uint64_t);
    } else {
        for (size_t i = 0; i < in.count; i++) {
            pn_value value = pn_value_at(in.array, &in.term->type, in.first + i);
            out[i] = value.kind == PN_VALUE_NULL ? 0 : pn_value_to_double(&value);
        }
    }
}

void pn_load_doubles(const pn_array *array, const pn_type *type, size_t first, size_t count,
                     double *out) {
    pn_term column; /* of which the loaders look at nothing else */
    column.kind = PN_TERM_COLUMN;
    column.type = *type;
    for (size_t done = 0; done < count; done += BLOCK)
        load_double((block){&column, array, first + done, pn_min(count - done, BLOCK)}, out + done);
}

#define NARROW(type) \
    for (size_t i = 0; i < at.count; i++) ((type *)out->values.data)[at.first + i] = (type)values[i]

static void store_double(block at, const double *restrict values, pn_array *out) {
    if (out->width == 8) {
        NARROW(double);
    } else {
        NARROW(float);
    }
}

/* The inverse of load_int64(); false if a value does not fit. */
static bool store_int64(const pn_type *type, block at, int64_t *restrict values, pn_array *out) {
    for (size_t i = 0; type->id == PN_DATE32 && i < at.count; i++)
        values[i] = pn_floor_divide(values[i], PN_DAY);
    const unsigned bits = 8 * out->width;
    const uint64_t bias = pn_is_unsigned(type->id) ? 0 : 1ULL << (bits - 1);
    uint64_t excess = 0;
    if (bits < 64 || type->id == PN_UINT64) {
        for (size_t i = 0; i < at.count; i++)
            excess |= ((uint64_t)values[i] + bias) >> pn_min(bits, 63);
    }
    switch (bits) {
    case 8: NARROW(uint8_t); break;
    case 16: NARROW(uint16_t); break;
    case 32: NARROW(uint32_t); break;
    default: NARROW(uint64_t);
    }
    return excess == 0;
}

static bool is_null_at(const pn_array *out, size_t row) { return !pn_bit(out->validity.data, row); }

/* Turns orders (-1, 0 or 1) into the bits of a block. */
static void put_orders(pn_op op, int8_t *orders, size_t first, size_t count, pn_array *out) {
    const uint64_t ones = 0x0101010101010101, gather_low_bits = 0x0102040810204080;
    uint64_t if_less = ones * pn_order_passes(op, -1), if_equal = ones * pn_order_passes(op, 0);
    uint64_t if_greater = ones * pn_order_passes(op, 1);
    memset(orders + count, 0, pn_round_up(count, 8) - count);
    for (size_t i = 0; i < count; i += 8) {
        uint64_t eight = pn_load(orders + i, 8), less = eight >> 1;
        uint64_t passes = (less & if_less) | (~eight & if_equal) | (eight & ~less & if_greater);
        out->values.data[(first + i) / 8] = (uint8_t)(passes * gather_low_bits >> 56);
    }
}

static int32_t finer_scale(const pn_term *term) {
    int32_t left = pn_type_scale(&term->args[0]->type), right = pn_type_scale(&term->args[1]->type);
    return left > right ? left : right;
}

/* Columns of one type need no widening. Each comparison is `>` or `!=`, mirrored or negated. */
static bool compare_alike(const pn_term *term, const pn_array *const *args, pn_array *out) {
    bool negated = pn_order_passes(term->op, 0);
    bool if_less = pn_order_passes(term->op, -1) != negated;
    bool if_greater = pn_order_passes(term->op, 1) != negated;
    pn_filter_kernels_for(pn_cpu_isa())
        ->exceeds(args[!if_greater]->values.data, args[if_greater]->values.data, args[0]->width,
                  out->length, if_less && if_greater, out->values.data);
    if (negated) pn_bitmap_invert(out->values.data, out->length);
    return true;
}

static bool compare_int64(const pn_term *term, const pn_array *const *args, pn_array *out) {
    int64_t a[BLOCK], b[BLOCK];
    int8_t orders[BLOCK];
    for (size_t first = 0; first < out->length; first += BLOCK) {
        block left = block_of(term, args, 0, first, out->length);
        load_int64(left, a);
        load_int64(block_of(term, args, 1, first, out->length), b);
        for (size_t i = 0; i < left.count; i++) orders[i] = (int8_t)((a[i] > b[i]) - (a[i] < b[i]));
        put_orders(term->op, orders, first, left.count, out);
    }
    return true;
}

static bool compare_int128(const pn_term *term, const pn_array *const *args, pn_array *out) {
    pn_int128 a[BLOCK], b[BLOCK];
    int8_t orders[BLOCK];
    for (size_t first = 0; first < out->length; first += BLOCK) {
        block left = block_of(term, args, 0, first, out->length);
        if (!load_int128(left, finer_scale(term), a) ||
            !load_int128(block_of(term, args, 1, first, out->length), finer_scale(term), b))
            return false;
        for (size_t i = 0; i < left.count; i++) orders[i] = (int8_t)((a[i] > b[i]) - (a[i] < b[i]));
        put_orders(term->op, orders, first, left.count, out);
    }
    return true;
}

static bool compare_double(const pn_term *term, const pn_array *const *args, pn_array *out) {
    double a[BLOCK], b[BLOCK];
    int8_t orders[BLOCK];
    for (size_t first = 0; first < out->length; first += BLOCK) {
        block left = block_of(term, args, 0, first, out->length);
        load_double(left, a);
        load_double(block_of(term, args, 1, first, out->length), b);
        for (size_t i = 0; i < left.count; i++) orders[i] = (int8_t)pn_double_compare(a[i], b[i]);
        put_orders(term->op, orders, first, left.count, out);
    }
    return true;
}

static bool compare_bytes(const pn_term *term, const pn_array *const *args, pn_array *out) {
    for (size_t i = 0; i < out->length; i++) {
        int order = pn_bytes_compare(pn_array_value(args[0], i), pn_array_value(args[1], i));
        pn_bit_put(out->values.data, i, pn_order_passes(term->op, order));
    }
    return true;
}

pn_kernel *pn_comparison_kernel(const pn_term *term) {
    const pn_term *left = term->args[0], *right = term->args[1];
    pn_family family = pn_term_family(left);
    if (pn_term_is_constant(left) || pn_term_is_constant(right)) return NULL;
    if (family == PN_FAMILY_TEXT || family == PN_FAMILY_BYTES) return compare_bytes;
    if (pn_is_float(left->type.id) || pn_is_float(right->type.id)) return compare_double;
    if (!pn_type_is_exact(&left->type)) return NULL;
    if (pn_type_equal(&left->type, &right->type) && fits_int64(left) &&
        !pn_is_unsigned(left->type.id) && pn_type_width(&left->type) >= 4)
        return compare_alike;
    bool same_scale = pn_type_scale(&left->type) == pn_type_scale(&right->type);
    return same_scale && fits_int64(left) && fits_int64(right) ? compare_int64 : compare_int128;
}

#define EACH(statement) \
    for (size_t i = 0; i < left.count; i++) statement

/* A zero divisor makes a null. Dividing by -1 is the one way to overflow. */
static bool divide_int64(pn_op op, block left, const int64_t *a, const int64_t *b, pn_array *out) {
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
    int64_t a[BLOCK], b[BLOCK];
    bool overflow = false;
    for (size_t first = 0; first < out->length && !overflow; first += BLOCK) {
        block left = block_of(term, args, 0, first, out->length);
        int64_t *to = (int64_t *)out->values.data + first;
        load_int64(left, a);
        load_int64(block_of(term, args, 1, first, out->length), b);
        switch (term->op) {
        case PN_OP_ADD: EACH(overflow |= __builtin_add_overflow(a[i], b[i], &to[i])); break;
        case PN_OP_SUBTRACT: EACH(overflow |= __builtin_sub_overflow(a[i], b[i], &to[i])); break;
        case PN_OP_MULTIPLY: EACH(overflow |= __builtin_mul_overflow(a[i], b[i], &to[i])); break;
        default: overflow = !divide_int64(term->op, left, a, b, out);
        }
    }
    return !overflow;
}

static bool store_int128(const pn_type *type, block left, const pn_int128 *values, pn_array *out) {
    bool fits = true;
    if (type->key == PN_UINT64) EACH(fits &= values[i] >= INT64_MIN && values[i] <= UINT64_MAX);
    if (type->id == PN_DECIMAL256) {
        EACH(((pn_wide *)out->values.data)[left.first + i] = pn_wide_of(values[i]));
    } else {
        memcpy((pn_int128 *)out->values.data + left.first, values, left.count * sizeof *values);
    }
    return fits;
}

static bool compute_int128(const pn_term *term, const pn_array *const *args, pn_array *out) {
    pn_int128 a[BLOCK], b[BLOCK], to[BLOCK];
    bool overflow = false, multiplies = term->op == PN_OP_MULTIPLY;
    int32_t left_scale = multiplies ? term->args[0]->type.scale : term->type.scale;
    int32_t right_scale = multiplies ? term->args[1]->type.scale : term->type.scale;
    for (size_t first = 0; first < out->length; first += BLOCK) {
        block left = block_of(term, args, 0, first, out->length);
        if (!load_int128(left, left_scale, a) ||
            !load_int128(block_of(term, args, 1, first, out->length), right_scale, b))
            return false;
        switch (term->op) {
        case PN_OP_ADD: EACH(overflow |= __builtin_add_overflow(a[i], b[i], &to[i])); break;
        case PN_OP_SUBTRACT: EACH(overflow |= __builtin_sub_overflow(a[i], b[i], &to[i])); break;
        case PN_OP_MULTIPLY: EACH(overflow |= __builtin_mul_overflow(a[i], b[i], &to[i])); break;
        default:
            EACH(overflow |= b[i] == 0 || b[i] == -1);
            if (!overflow) EACH(to[i] = term->op == PN_OP_DIVIDE ? a[i] / b[i] : a[i] % b[i]);
        }
        if (overflow || !store_int128(&term->type, left, to, out)) return false;
    }
    return true;
}

static bool compute_double(const pn_term *term, const pn_array *const *args, pn_array *out) {
    double a[BLOCK], b[BLOCK];
    for (size_t first = 0; first < out->length; first += BLOCK) {
        block left = block_of(term, args, 0, first, out->length);
        double *to = (double *)out->values.data + first;
        load_double(left, a);
        load_double(block_of(term, args, 1, first, out->length), b);
        switch (term->op) {
        case PN_OP_ADD: EACH(to[i] = a[i] + b[i]); break;
        case PN_OP_SUBTRACT: EACH(to[i] = a[i] - b[i]); break;
        case PN_OP_MULTIPLY: EACH(to[i] = a[i] * b[i]); break;
        case PN_OP_DIVIDE: EACH(to[i] = a[i] / b[i]); break;
        default: EACH(to[i] = fmod(a[i], b[i]));
        }
    }
    return true;
}

/* Negation and abs. */
static bool change_sign_int64(const pn_term *term, const pn_array *const *args, pn_array *out) {
    const bool negates = term->op == PN_OP_NEGATE;
    bool overflow = false;
    for (size_t first = 0; first < out->length; first += BLOCK) {
        block left = block_of(term, args, 0, first, out->length);
        int64_t *to = (int64_t *)out->values.data + first;
        load_int64(left, to);
        EACH(overflow |= __builtin_mul_overflow(to[i], negates || to[i] < 0 ? -1 : 1, &to[i]));
    }
    return !overflow;
}

static bool change_sign_float(const pn_term *term, const pn_array *const *args, pn_array *out) {
    const bool negates = term->op == PN_OP_NEGATE;
    double a[BLOCK];
    for (size_t first = 0; first < out->length; first += BLOCK) {
        block left = block_of(term, args, 0, first, out->length);
        load_double(left, a);
        EACH(a[i] = negates ? -a[i] : fabs(a[i]));
        store_double(left, a, out);
    }
    return true;
}

pn_kernel *pn_arithmetic_kernel(const pn_term *term) {
    if (term->count == 1 && pn_is_float(term->type.id)) return change_sign_float;
    if (term->count == 1) return term->type.id == PN_INT64 ? change_sign_int64 : NULL;
    if (pn_is_float(term->args[0]->type.id) || pn_is_float(term->args[1]->type.id))
        return compute_double;
    if (pn_is_decimal(term->type.id)) return compute_int128;
    return term->type.id == PN_INT64 && fits_int64(term->args[0]) && fits_int64(term->args[1])
               ? compute_int64
               : NULL;
}

static bool cast_to_float(const pn_term *term, const pn_array *const *args, pn_array *out) {
    double a[BLOCK];
    bool overflow = false;
    for (size_t first = 0; first < out->length; first += BLOCK) {
        block left = block_of(term, args, 0, first, out->length);
        load_double(left, a);
        if (term->can_fail) EACH(overflow |= fabs(a[i]) > FLT_MAX && fabs(a[i]) < INFINITY);
        store_double(left, a, out);
    }
    return !overflow;
}

static bool cast_to_integer(const pn_term *term, const pn_array *const *args, pn_array *out) {
    double a[BLOCK];
    int64_t to[BLOCK];
    for (size_t first = 0; first < out->length; first += BLOCK) {
        block left = block_of(term, args, 0, first, out->length);
        if (pn_is_float(left.term->type.id)) {
            bool fits = true;
            load_double(left, a);
            EACH(fits &= fabs(a[i]) < 0x1p63);
            if (!fits) return false;
            EACH(to[i] = (int64_t)a[i]);
        } else {
            load_int64(left, to);
        }
        if (!store_int64(&term->type, left, to, out)) return false;
    }
    return true;
}

static pn_int128 power_of_ten(int32_t exponent) {
    pn_int128 power = 1;
    for (int32_t i = 0; i < exponent && i < PN_DIGITS_128; i++) power *= 10;
    return power;
}

/* Divides a block by 10^dropped; false unless all of that is within 64 bits. */
static bool drop_digits(block left, pn_int128 *values, int32_t dropped, pn_rounding rounding) {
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
static bool load_scaled_floats(block left, int32_t scale, const pn_array *out, pn_int128 *values) {
    const double factor = (double)power_of_ten(scale);
    double a[BLOCK];
    load_double(left, a);
    for (size_t i = 0; i < left.count; i++) {
        const double scaled = is_null_at(out, left.first + i) ? 0 : a[i] * factor;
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
static bool store_exact(const pn_type *type, block left, const pn_int128 *values, pn_array *out) {
    if (pn_is_decimal(type->id)) return store_int128(type, left, values, out);
    int64_t narrow[BLOCK];
    bool fits = true;
    EACH(fits &= (narrow[i] = (int64_t)values[i]) == values[i]);
    return store_int64(type, left, narrow, out) && fits;
}

/* To or from a decimal, or from seconds to a timestamp of up to 18 digits. */
bool pn_rescale_kernel(const pn_term *term, const pn_array *const *args, pn_array *out) {
    const pn_type *from = &term->args[0]->type, *to = &term->type;
    const int32_t scale = pn_type_scale(to);
    const pn_int128 bound = power_of_ten(pn_is_decimal(to->id)   ? to->precision
                                         : pn_is_integer(to->id) ? PN_DIGITS_128
                                                                 : 18);
    pn_int128 a[BLOCK];
    bool fits = true;
    for (size_t first = 0; first < out->length && fits; first += BLOCK) {
        block left = block_of(term, args, 0, first, out->length);
        fits = from->id == PN_FLOAT64 ? load_scaled_floats(left, scale, out, a)
               : from->scale <= scale
                   ? load_int128(left, scale, a)
                   : load_int128(left, from->scale, a) &&
                         drop_digits(left, a, from->scale - scale,
                                     pn_is_integer(to->id) ? PN_TRUNCATE : PN_HALF_AWAY);
        if (!fits) return false;
        EACH(fits &= a[i] < bound && a[i] > -bound);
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
    pn_int128 a[BLOCK];
    for (size_t first = 0; first < out->length; first += BLOCK) {
        block left = block_of(term, args, 0, first, out->length);
        if (!load_int128(left, scale, a) ||
            (dropped > 0 && !drop_digits(left, a, (int32_t)dropped, (pn_rounding)pn_variant(term))))
            return false;
        EACH(a[i] *= factor);
        if (!store_exact(&term->type, left, a, out)) return false;
    }
    return true;
}

pn_kernel *pn_cast_kernel(const pn_term *term) {
    const pn_type *from = &term->args[0]->type, *to = &term->type;
    if (from->id >= PN_DATE32 || to->id >= PN_DATE32) { /* ticks as they are */
        const bool has_integer = pn_is_integer(from->id) || pn_is_integer(to->id);
        const bool has_days = from->id == PN_DATE32 || to->id == PN_DATE32;
        return has_integer && !has_days && fits_int64(term->args[0]) ? cast_to_integer : NULL;
    }
    if (pn_type_family(from) != PN_FAMILY_NUMBER) return NULL;
    if (to->id == PN_FLOAT32 || to->id == PN_FLOAT64) return cast_to_float;
    if (pn_is_integer(to->id) && (pn_is_float(from->id) || fits_int64(term->args[0])))
        return cast_to_integer;
    if (pn_is_float(from->id))
        return from->id == PN_FLOAT64 && pn_is_decimal(to->id) && to->scale >= 0 && to->scale <= 22
                   ? pn_rescale_kernel
                   : NULL;
    return pn_type_is_exact(to) ? pn_rescale_kernel : NULL;
}

bool pn_floats_kernel(const pn_term *term, const pn_array *const *args, pn_array *out) {
    double (*const unary)(double) = term->function->unary;
    double (*const binary)(double, double) = term->function->binary;
    double a[BLOCK], b[BLOCK], to[BLOCK];
    for (size_t first = 0; first < out->length; first += BLOCK) {
        block left = block_of(term, args, 0, first, out->length);
        load_double(left, a);
        if (term->count == 1) {
            EACH(to[i] = unary(a[i]));
        } else {
            load_double(block_of(term, args, 1, first, out->length), b);
            EACH(to[i] = binary(a[i], b[i]));
        }
        store_double(left, to, out);
    }
    return true;
}

static bool apply_to_integers(const pn_term *term, const pn_array *const *args, pn_array *out) {
    pn_integer_function *const function = term->on_integers;
    int64_t lanes[3][BLOCK] = {0}, to[BLOCK];
    for (size_t first = 0; first < out->length; first += BLOCK) {
        block left = block_of(term, args, 0, first, out->length);
        for (size_t arg = 0; arg < term->count; arg++)
            load_int64(block_of(term, args, arg, first, out->length), lanes[arg]);
        for (size_t i = 0; i < left.count; i++) {
            if (function(term, (const int64_t[]){lanes[0][i], lanes[1][i], lanes[2][i]}, &to[i]))
                continue;
            if (!is_null_at(out, first + i)) return false;
            to[i] = 0;
        }
        if (!store_int64(&term->type, left, to, out)) return false;
    }
    return true;
}

static bool all_fit_int64(const pn_term *term) {
    for (size_t i = 0; i < term->count; i++) {
        if (!fits_int64(term->args[i])) return false;
    }
    return true;
}

pn_kernel *pn_integers_kernel(const pn_term *term) {
    return all_fit_int64(term) ? apply_to_integers : NULL;
}

/* Puts `value` in the place of a block's nulls. */
static void fill_nulls(block in, const void *value, void *lane) {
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
    int64_t a[BLOCK], *to = (int64_t *)out->values.data + first;
    double x[BLOCK], *to_real = (double *)out->values.data + first;
    for (size_t arg = 0; arg < term->count; arg++) {
        block left = block_of(term, args, arg, first, out->length);
        if (!left.array) left.first = 0;
        if (term->type.id == PN_INT64) {
            load_int64(left, a);
            fill_nulls(left, &weakest, a);
            EACH(to[i] = arg == 0 || (is_least ? a[i] < to[i] : a[i] > to[i]) ? a[i] : to[i]);
        } else {
            load_double(left, x);
            fill_nulls(left, &weakest_real, x);
            EACH(to_real[i] = arg == 0 || pn_double_compare(x[i], to_real[i]) == pn_variant(term)
                                  ? x[i]
                                  : to_real[i]);
        }
    }
}

static bool find_extremes(const pn_term *term, const pn_array *const *args, pn_array *out) {
    for (size_t first = 0; first < out->length; first += BLOCK)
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
