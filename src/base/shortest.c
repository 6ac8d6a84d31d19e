#include "base/shortest.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static pn_decimal trimmed(pn_decimal number) {
    if (number.digits == 0) return (pn_decimal){0};
    for (; number.digits % 10 == 0; number.digits /= 10) number.exponent++;
    return number;
}

static pn_decimal rounded(double value, int digit_count) {
    char text[48];
    snprintf(text, sizeof text, "%.*e", digit_count - 1, value);
    pn_decimal number = {0};
    const char *at = text;
    for (; *at != 'e'; at++) {
        if (*at >= '0' && *at <= '9') number.digits = number.digits * 10 + (uint64_t)(*at - '0');
    }
    number.exponent = (int32_t)strtol(at + 1, NULL, 10) - (digit_count - 1);
    return number;
}

static bool reads_as(pn_decimal number, double value, bool is_single) {
    char text[48]; /* it has no point, so no locale matters */
    snprintf(text, sizeof text, "%" PRIu64 "e%" PRId32, number.digits, number.exponent);
    return (is_single ? strtof(text, NULL) : strtod(text, NULL)) == value;
}

/* Of the whole numbers from `low` to `high`, the one with the most zeros at its end that is nearest
 * to `middle`, or with `is_above` to a little more than that. */
static pn_decimal roundest(uint64_t low, uint64_t middle, uint64_t high, bool is_above,
                           int32_t exponent) {
    unsigned dropped = 0;
    for (; (low + 9) / 10 <= high / 10; exponent++) {
        low = (low + 9) / 10;
        high /= 10;
        is_above |= dropped != 0;
        dropped = middle % 10;
        middle /= 10;
    }
    middle += dropped > 5 || (dropped == 5 && (is_above || middle % 2));
    return (pn_decimal){pn_max(low, pn_min(middle, high)), exponent};
}

/* The numbers that read as a float lie within half a step of it. For all but very large and very
 * small ones, both ends of that, times a power of ten that leaves digits to spare, fit 128 bits. */
static bool find_exactly(double value, bool is_single, pn_decimal *out) {
    const uint64_t bits = pn_load(&value, sizeof value), top = 1ULL << 52;
    const int32_t exponent = (int32_t)(bits >> 52) - 1023, spare = is_single ? 29 : 0;
    const int32_t places = (is_single ? 10 : 17) - (int32_t)floor(exponent * 0.30103);
    const int32_t shift = 52 - spare - exponent + 2 - places;
    if (places < 0 || places > 27 || shift < 1) return false;
    const uint64_t steps = (top | bits % top) >> spare, is_odd = steps % 2;
    uint64_t fives = 1;
    for (uint64_t base = 5, rest = (uint64_t)places; rest; rest /= 2, base *= base)
        fives *= rest % 2 ? base : 1;
    const pn_uint128 middle = (pn_uint128)(4 * steps) * fives,
                     fraction = ((pn_uint128)1 << shift) - 1;
    /* Below a power of two the step is half as long. An end itself reads as the even neighbour. */
    const pn_uint128 low = middle - (pn_uint128)fives * (bits % top ? 2 : 1) + is_odd,
                     high = middle + (pn_uint128)fives * 2 - is_odd;
    *out = roundest((uint64_t)((low + fraction) >> shift), (uint64_t)(middle >> shift),
                    (uint64_t)(high >> shift), (middle & fraction) != 0, -places);
    return true;
}

pn_decimal pn_shortest(double value, bool is_single) {
    value = fabs(value);
    pn_decimal exact = {0};
    if (value == 0 || find_exactly(value, is_single, &exact)) return exact;
    bool is_subnormal = value < (is_single ? FLT_MIN : DBL_MIN);
    for (int count = is_subnormal ? 1 : is_single ? FLT_DIG : DBL_DIG;; count++) {
        pn_decimal number = rounded(value, count);
        if (count == DBL_DECIMAL_DIG || reads_as(number, value, is_single)) return trimmed(number);
        /* Above a power of two the floats are further apart, so the next decimal up may do. */
        int exponent;
        number.digits++;
        if (frexp(value, &exponent) == 0.5 && reads_as(number, value, is_single))
            return trimmed(number);
    }
}
