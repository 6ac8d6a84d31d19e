#include "expr/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/shortest.h"
#include "expr/scan.h"

enum { LIMBS = 4, DIGITS_64 = 19, LARGEST_EXPONENT = 99999 };

static pn_wide magnitude(pn_wide a) { return a.high < 0 ? pn_wide_negate(a) : a; }

static pn_wide wrapping_add(pn_wide a, pn_wide b) {
    pn_uint128 low = a.low + b.low;
    return (pn_wide){low, (pn_int128)((pn_uint128)a.high + (pn_uint128)b.high + (low < a.low))};
}

bool pn_wide_add(pn_wide a, pn_wide b, pn_wide *out) {
    *out = wrapping_add(a, b);
    return (a.high < 0) != (b.high < 0) || (a.high < 0) == (out->high < 0);
}

bool pn_wide_multiply(pn_wide a, pn_wide b, pn_wide *out) {
    pn_int128 narrow;
    if (pn_wide_is_narrow(a) && pn_wide_is_narrow(b) &&
        !__builtin_mul_overflow((pn_int128)a.low, (pn_int128)b.low, &narrow)) {
        *out = pn_wide_of(narrow);
        return true;
    }
    const pn_wide factors[2] = {magnitude(a), magnitude(b)};
    uint64_t limbs[2][LIMBS], product[2 * LIMBS] = {0};
    memcpy(limbs, factors, sizeof limbs);
    for (size_t i = 0; i < LIMBS; i++) {
        pn_uint128 carry = 0;
        for (size_t j = 0; j < LIMBS; j++) {
            carry += (pn_uint128)limbs[0][i] * limbs[1][j] + product[i + j];
            product[i + j] = (uint64_t)carry;
            carry >>= 64;
        }
        product[i + LIMBS] = (uint64_t)carry;
    }
    memcpy(out, product, sizeof *out);
    if (out->high < 0 || product[4] || product[5] || product[6] || product[7]) return false;
    if ((a.high < 0) != (b.high < 0)) *out = pn_wide_negate(*out);
    return true;
}

/* Reads both as unsigned, since the magnitude of the lowest value has its top bit set. */
static bool is_below(pn_wide a, pn_wide b) {
    return a.high != b.high ? (pn_uint128)a.high < (pn_uint128)b.high : a.low < b.low;
}

static pn_wide divide_magnitudes(pn_wide a, pn_wide b, pn_wide *rest) {
    if (a.high == 0 && b.high == 0) {
        assert(b.low != 0);
        *rest = (pn_wide){a.low % b.low, 0};
        return (pn_wide){a.low / b.low, 0};
    }
    /* Long division in base 2: the bits of `a` move into `rest`, and the quotient's follow them. */
    *rest = pn_wide_of(0);
    for (size_t bit = 0; bit < 256; bit++) {
        *rest = wrapping_add(*rest, *rest);
        rest->low |= a.high < 0;
        a = wrapping_add(a, a);
        if (is_below(*rest, b)) continue;
        *rest = wrapping_add(*rest, pn_wide_negate(b));
        a.low |= 1;
    }
    return a;
}

pn_wide pn_wide_divide(pn_wide a, pn_wide b, pn_rounding rounding) {
    pn_wide rest, quotient = divide_magnitudes(magnitude(a), magnitude(b), &rest);
    bool negative = (a.high < 0) != (b.high < 0);
    bool away = rounding == PN_HALF_AWAY
                    ? !is_below(wrapping_add(rest, rest), magnitude(b))
                    : pn_wide_sign(rest) != 0 && rounding == (negative ? PN_FLOOR : PN_CEILING);
    quotient = wrapping_add(quotient, pn_wide_of(away));
    return negative ? pn_wide_negate(quotient) : quotient;
}

pn_wide pn_wide_remainder(pn_wide a, pn_wide b) {
    pn_wide rest;
    (void)divide_magnitudes(magnitude(a), magnitude(b), &rest);
    return a.high < 0 ? pn_wide_negate(rest) : rest;
}

/* `exponent` is at most PN_MAX_DIGITS. */
static pn_wide power_of_ten(int64_t exponent) {
    uint64_t small = 1;
    for (int64_t i = 0; i < exponent % DIGITS_64; i++) small *= 10;
    pn_wide power = pn_wide_of(small);
    for (int64_t i = 0; i < exponent / DIGITS_64; i++)
        (void)pn_wide_multiply(power, pn_wide_of(10000000000000000000U), &power);
    return power;
}

bool pn_wide_fits(pn_wide a, int32_t digits) {
    return is_below(magnitude(a), power_of_ten(digits));
}

bool pn_number_rescale(const pn_number *number, int32_t scale, pn_rounding rounding, pn_wide *out) {
    int64_t shift = (int64_t)scale - number->scale;
    int sign = pn_wide_sign(number->digits);
    if (shift == 0 || sign == 0) {
        *out = number->digits;
    } else if (shift > 0) {
        return shift <= PN_MAX_DIGITS && pn_wide_multiply(number->digits, power_of_ten(shift), out);
    } else if (-shift > PN_MAX_DIGITS) { /* nothing is left, so it rounds as a tenth does */
        *out = pn_wide_divide(pn_wide_of(sign), pn_wide_of(10), rounding);
    } else {
        *out = pn_wide_divide(number->digits, power_of_ten(-shift), rounding);
    }
    return true;
}

int pn_number_compare(const pn_number *a, const pn_number *b) {
    if (a->scale == b->scale) return pn_wide_compare(a->digits, b->digits);
    const pn_number *coarse = a->scale < b->scale ? a : b, *fine = coarse == a ? b : a;
    pn_wide digits;
    int order = pn_number_rescale(coarse, fine->scale, PN_TRUNCATE, &digits)
                    ? pn_wide_compare(digits, fine->digits)
                    : pn_wide_sign(coarse->digits);
    return coarse == a ? order : -order;
}

/* Skips a sign at *at, and tells whether it was a minus. */
static bool read_sign(pn_bytes text, size_t *at) {
    if (*at == text.size || (text.data[*at] != '-' && text.data[*at] != '+')) return false;
    return text.data[(*at)++] == '-';
}

static bool read_exponent(pn_bytes text, size_t at, int64_t *out) {
    if ((text.data[at++] | 0x20) != 'e') return false;
    bool negative = read_sign(text, &at);
    if (at == text.size) return false;
    int64_t value = 0;
    for (; at < text.size; at++) {
        if (!pn_is_digit(text.data[at])) return false;
        if (value < INT32_MAX) value = value * 10 + (text.data[at] - '0');
    }
    *out = negative ? -value : value;
    return true;
}

pn_number_form pn_number_parse(pn_bytes text, pn_number *out) {
    size_t at = 0, significant = 0;
    bool negative = read_sign(text, &at), any = false, point = false, dropped = false;
    pn_wide digits = pn_wide_of(0);
    int64_t scale = 0, exponent = 0;
    for (; at < text.size; at++) {
        if (text.data[at] == '.' && !point) {
            point = true;
            continue;
        }
        if (!pn_is_digit(text.data[at])) break;
        int digit = text.data[at] - '0';
        any = true;
        significant += significant || digit;
        if (significant > PN_MAX_DIGITS) {
            dropped |= digit != 0;
            scale -= !point;
        } else if (significant <= DIGITS_64) {
            digits.low = (uint64_t)digits.low * 10 + (uint64_t)digit;
            scale += point;
        } else {
            (void)pn_wide_multiply(digits, pn_wide_of(10), &digits);
            digits = wrapping_add(digits, pn_wide_of(digit));
            scale += point;
        }
    }
    if (!any || (at < text.size && !read_exponent(text, at, &exponent))) return PN_NOT_A_NUMBER;
    scale -= exponent;
    if (llabs(scale) > LARGEST_EXPONENT) scale = scale < 0 ? -LARGEST_EXPONENT : LARGEST_EXPONENT;
    *out = (pn_number){negative ? pn_wide_negate(digits) : digits, (int32_t)scale};
    if (dropped) return PN_OVERLONG_FORM;
    return point || at < text.size ? PN_POINT_FORM : PN_WHOLE_FORM;
}

/* Writes the digits, with a point before the last `fraction` of them, and returns the length. */
static size_t write_digits(pn_wide digits, size_t fraction, char *out) {
    char reversed[PN_MAX_DIGITS + 2];
    size_t count = 0, size = 0;
    if (digits.high < 0) out[size++] = '-';
    pn_wide left = magnitude(digits), digit;
    while (left.high != 0 || left.low > UINT64_MAX) {
        left = divide_magnitudes(left, pn_wide_of(10), &digit);
        reversed[count++] = (char)('0' + digit.low);
    }
    for (uint64_t rest = (uint64_t)left.low; count <= fraction || rest; rest /= 10)
        reversed[count++] = (char)('0' + rest % 10);
    while (count) {
        if (count == fraction) out[size++] = '.';
        out[size++] = reversed[--count];
    }
    out[size] = '\0';
    return size;
}

static pn_number_label exponent_text(const pn_number *number) {
    pn_number_label label;
    size_t size = write_digits(number->digits, 0, label.text);
    (void)snprintf(label.text + size, sizeof label.text - size, "e%" PRId64,
                   -(int64_t)number->scale);
    return label;
}

pn_number_label pn_number_text(const pn_number *number) {
    pn_number_label label;
    pn_wide digits;
    int32_t scale = number->scale < 0 ? 0 : number->scale;
    if (scale > PN_MAX_DIGITS || !pn_number_rescale(number, scale, PN_TRUNCATE, &digits))
        return exponent_text(number);
    (void)write_digits(digits, (size_t)scale, label.text);
    return label;
}

double pn_number_to_double(const pn_number *number) {
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    const int64_t exact = (int64_t)1 << 53;
    /* One division of two exact values rounds once. */
    if ((size_t)number->scale < PN_COUNT(powers) && pn_wide_between(number->digits, -exact, exact))
        return (double)(int64_t)number->digits.low / powers[number->scale];
    if (number->scale == 0 && pn_wide_is_narrow(number->digits))
        return (double)(pn_int128)number->digits.low;
    /* So does a quotient of at least 55 bits, if its last one says whether there is a remainder. */
    const pn_wide size = magnitude(number->digits);
    if ((size_t)number->scale < DIGITS_64 && pn_wide_between(size, exact, UINT64_MAX)) {
        const pn_uint128 dividend = size.low << 64, divisor = (uint64_t)powers[number->scale];
        const pn_uint128 quotient = dividend / divisor;
        return (double)(quotient | (quotient * divisor != dividend)) * 0x1p-64 *
               pn_wide_sign(number->digits);
    }
    return strtod(exponent_text(number).text, NULL); /* it has no point, so no locale matters */
}

pn_number pn_number_from_double(double value, bool is_single) {
    pn_decimal shortest = pn_shortest(value, is_single);
    pn_int128 digits = shortest.digits;
    return pn_number_of(value < 0 ? -digits : digits, -shortest.exponent);
}

pn_number pn_number_from_double_whole(double value) {
    if (fabs(value) < 0x1p53 || fabs(value) >= 1e76) return pn_number_from_double(value, false);
    char text[PN_MAX_DIGITS + 8];
    (void)snprintf(text, sizeof text, "%.0f", value);
    pn_number number = {0};
    (void)pn_number_parse(pn_bytes_of(text), &number);
    return number;
}
