#include "arrow/convert_values.h"

#include <math.h>

#include "arrow/array.h"

PN_INLINE int64_t integer_at(const uint8_t *values, size_t width, bool is_signed, size_t i) {
    uint64_t value = pn_load(values + i * width, width);
    uint64_t sign = is_signed ? (uint64_t)1 << (width * 8 - 1) : 0;
    return (int64_t)((value ^ sign) - sign);
}

PN_INLINE void widen_as(uint8_t *restrict out, size_t to, const uint8_t *restrict values,
                        size_t from, bool is_signed, size_t count) {
    for (size_t i = 0; i < count; i++)
        pn_store_uint(out + i * to, (uint64_t)integer_at(values, from, is_signed, i), to);
}

static void widen(uint8_t *out, size_t to, const uint8_t *values, size_t from, bool is_signed,
                  size_t count) {
    switch (from * 10 + to) {
    case 12: widen_as(out, 2, values, 1, is_signed, count); break;
    case 14: widen_as(out, 4, values, 1, is_signed, count); break;
    case 18: widen_as(out, 8, values, 1, is_signed, count); break;
    case 24: widen_as(out, 4, values, 2, is_signed, count); break;
    case 28: widen_as(out, 8, values, 2, is_signed, count); break;
    default: widen_as(out, 8, values, 4, is_signed, count);
    }
}

/* Into a signed type that is no wider. */
static size_t narrow(uint8_t *out, size_t to, const uint8_t *values, size_t from, bool is_signed,
                     size_t count) {
    int64_t largest = INT64_MAX >> (64 - to * 8), smallest = is_signed ? -largest - 1 : 0;
    for (size_t i = 0; i < count; i++) {
        int64_t value =
            from == 8 ? integer_at(values, 8, true, i) : integer_at(values, from, is_signed, i);
        if (value < smallest || value > largest) return i;
        pn_uint_put(out, to, i, (uint64_t)value);
    }
    return count;
}

/* Rounds to the nearest float32, and stops at a finite number that would become infinite. */
static size_t narrow_floats(uint8_t *out, const uint8_t *values, size_t count) {
    const double first_infinite = 0x1.ffffffp127; /* halfway from FLT_MAX to 2^128 */
    for (size_t i = 0; i < count; i++) {
        double value;
        memcpy(&value, values + i * sizeof value, sizeof value);
        if (fabs(value) >= first_infinite && isfinite(value)) return i;
        memcpy(out + i * sizeof(float), &(float){(float)value}, sizeof(float));
    }
    return count;
}

PN_INLINE float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

PN_INLINE float half_to_float(uint32_t half) {
    uint32_t magnitude = half & 0x7fff, sign = (half & 0x8000) << 16;
    if (magnitude >= 0x7c00) return float_from_bits(sign | 0x7f800000 | magnitude << 13);
    if (magnitude >= 0x400) return float_from_bits(sign | (magnitude + ((127 - 15) << 10)) << 13);
    return (float)magnitude * (sign ? -0x1p-24F : 0x1p-24F);
}

/* The one fixed-size binary that becomes a float is bfloat16. */
PN_INLINE void widen_floats_as(uint8_t *restrict out, pn_type_id to, const uint8_t *restrict values,
                               pn_type_id from, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = (uint32_t)pn_uint_at(values, from == PN_FLOAT32 ? 4 : 2, i);
        float value = from == PN_FLOAT16 ? half_to_float(bits)
                                         : float_from_bits(from == PN_FLOAT32 ? bits : bits << 16);
        if (to == PN_FLOAT32) {
            memcpy(out + i * sizeof value, &value, sizeof value);
        } else {
            memcpy(out + i * sizeof(double), &(double){value}, sizeof(double));
        }
    }
}

static void widen_floats(uint8_t *out, pn_type_id to, const uint8_t *values, pn_type_id from,
                         size_t count) {
    if (from == PN_FLOAT32) {
        widen_floats_as(out, PN_FLOAT64, values, PN_FLOAT32, count);
    } else if (from == PN_FLOAT16) {
        widen_floats_as(out, to, values, PN_FLOAT16, count);
    } else {
        widen_floats_as(out, to, values, PN_FIXED_BINARY, count);
    }
}

static int64_t ticks_per_day(const pn_type *type) {
    enum { DAY = 86400 };
    if (type->id == PN_DATE32) return 1;
    return DAY * pn_ticks_per_second(type->id == PN_DATE64 ? PN_MILLI : type->unit);
}

static size_t change_unit(uint8_t *out, const pn_type *to, const uint8_t *values,
                          const pn_type *from, size_t count, bool rounds_down) {
    int64_t old_ticks = ticks_per_day(from), new_ticks = ticks_per_day(to);
    int64_t factor = new_ticks / old_ticks, divisor = old_ticks / new_ticks;
    size_t from_width = pn_type_width(from), to_width = pn_type_width(to);
    for (size_t i = 0; i < count; i++) {
        int64_t value =
            from_width == 4 ? integer_at(values, 4, true, i) : integer_at(values, 8, true, i);
        if (factor && __builtin_mul_overflow(value, factor, &value)) return i;
        if (!factor) {
            int64_t fraction = value % divisor;
            if (fraction && !rounds_down) return i;
            value = value / divisor - (fraction < 0);
        }
        if (to_width == 4 && value != (int32_t)value) return i;
        pn_uint_put(out, to_width, i, (uint64_t)value);
    }
    return count;
}

/* Two's complement, with a word more than decimal256 has, so that an overflow shows. */
enum { WORDS = 5, DIGITS_IN_WORD = 18 };

static bool fits_words(const uint64_t *words, size_t count) {
    uint64_t sign = 0 - (words[count - 1] >> 63);
    while (count < WORDS && words[count] == sign) count++;
    return count == WORDS;
}

static bool add_digits(uint64_t *words, int32_t digits) {
    for (; digits > 0; digits -= DIGITS_IN_WORD) {
        uint64_t factor = 1;
        for (int32_t i = 0; i < digits && i < DIGITS_IN_WORD; i++) factor *= 10;
        pn_uint128 carry = 0;
        for (size_t i = 0; i < WORDS; i++) {
            carry = (carry >> 64) + (pn_uint128)words[i] * factor;
            words[i] = (uint64_t)carry;
        }
        if (!fits_words(words, WORDS - 1)) return false;
    }
    return true;
}

static bool fits_decimal128(const uint64_t *words) {
    const pn_uint128 root = 10000000000000000000ULL, bound = root * root; /* 38 digits */
    pn_uint128 value = (pn_uint128)words[1] << 64 | words[0];
    return (words[1] >> 63 ? 0 - value : value) < bound;
}

static size_t to_decimal(uint8_t *out, const pn_type *to, const uint8_t *values,
                         const pn_type *from, size_t count, bool may_narrow) {
    size_t from_width = pn_type_width(from), to_width = pn_type_width(to);
    for (size_t i = 0; i < count; i++, values += from_width) {
        uint64_t words[WORDS];
        bool is_negative = from->id != PN_UINT64 && values[from_width - 1] >= 0x80;
        memset(words, is_negative ? 0xff : 0, sizeof words);
        memcpy(words, values, from_width);
        if (!add_digits(words, to->scale - from->scale) || !fits_words(words, to_width / 8))
            return i;
        if (may_narrow && to->id == PN_DECIMAL128 && !fits_decimal128(words)) return i;
        memcpy(out + i * to_width, words, to_width);
    }
    return count;
}

size_t pn_convert_values(uint8_t *out, const pn_type *to, const uint8_t *values,
                         const pn_type *from, size_t count, bool coerces) {
    if (pn_is_decimal(to->id)) return to_decimal(out, to, values, from, count, coerces);
    if (from->id == PN_FLOAT64) return narrow_floats(out, values, count);
    if (pn_is_integer(to->id)) {
        size_t to_width = pn_type_width(to), from_width = pn_type_width(from);
        bool is_signed = pn_is_signed(from->id);
        if (to_width <= from_width)
            return narrow(out, to_width, values, from_width, is_signed, count);
        widen(out, to_width, values, from_width, is_signed, count);
    } else if (pn_is_float(to->id)) {
        widen_floats(out, to->id, values, from->id, count);
    } else {
        return change_unit(out, to, values, from, count, coerces);
    }
    return count;
}
