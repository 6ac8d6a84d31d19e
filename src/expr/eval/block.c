#include "expr/eval/block.h"

#include "expr/time/calendar.h"

static bool constant_ticks(const pn_term *term, int64_t *out) {
    pn_number ticks = {.scale = pn_type_scale(&term->type)};
    bool fits = term->value.kind == PN_VALUE_NUMBER &&
                pn_number_rescale(&term->value.number, ticks.scale, PN_FLOOR, &ticks.digits) &&
                pn_wide_between(ticks.digits, INT64_MIN, INT64_MAX);
    *out = (int64_t)ticks.digits.low;
    return fits && pn_number_compare(&ticks, &term->value.number) == 0;
}

bool pn_fits_int64(const pn_term *term) {
    if (pn_term_is_constant(term) && !constant_ticks(term, &(int64_t){0})) return false;
    return pn_type_is_exact(&term->type) && term->type.id != PN_UINT64 &&
           !pn_is_decimal(term->type.id);
}

#define WIDEN(type)                       \
    for (size_t i = 0; i < in.count; i++) \
    out[i] = ((const type *)in.array->values.data)[in.first + i]

void pn_load_int64(pn_operand_block in, int64_t *restrict out) {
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

bool pn_load_int128(pn_operand_block in, int32_t scale, pn_int128 *restrict out) {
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
        int64_t narrow[PN_BLOCK];
        pn_load_int64(in, narrow);
        for (size_t i = 0; i < in.count; i++) out[i] = narrow[i];
    }
    for (size_t i = 0; factor.low != 1 && i < in.count; i++)
        fits &= !__builtin_mul_overflow(out[i], (pn_int128)factor.low, &out[i]);
    return fits;
}

void pn_load_double(pn_operand_block in, double *restrict out) {
    if (!in.array) {
        if (in.first != 0) return;
        double value = pn_value_to_double(&in.term->value);
        for (size_t i = 0; i < in.count; i++) out[i] = value;
    } else if (in.term->type.id == PN_FLOAT64) {
        WIDEN(double);
    } else if (in.term->type.id == PN_FLOAT32) {
        WIDEN(float);
    } else if (pn_fits_int64(in.term)) {
        int64_t whole[PN_BLOCK];
        pn_load_int64(in, whole);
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
    const pn_term column = {.kind = PN_TERM_COLUMN, .type = *type};
    for (size_t done = 0; done < count; done += PN_BLOCK)
        pn_load_double(
            (pn_operand_block){&column, array, first + done, pn_min(count - done, PN_BLOCK)},
            out + done);
}

#define NARROW(type) \
    for (size_t i = 0; i < at.count; i++) ((type *)out->values.data)[at.first + i] = (type)values[i]

void pn_store_double(pn_operand_block at, const double *restrict values, pn_array *out) {
    if (out->width == 8) {
        NARROW(double);
    } else {
        NARROW(float);
    }
}

bool pn_store_int64(const pn_type *type, pn_operand_block at, int64_t *restrict values,
                    pn_array *out) {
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

bool pn_store_int128(const pn_type *type, pn_operand_block left, const pn_int128 *values,
                     pn_array *out) {
    bool fits = true;
    if (type->key == PN_UINT64) PN_EACH(fits &= values[i] >= INT64_MIN && values[i] <= UINT64_MAX);
    if (type->id == PN_DECIMAL256) {
        PN_EACH(((pn_wide *)out->values.data)[left.first + i] = pn_wide_of(values[i]));
    } else {
        memcpy((pn_int128 *)out->values.data + left.first, values, left.count * sizeof *values);
    }
    return fits;
}
