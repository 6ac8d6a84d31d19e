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

pn_decimal pn_shortest(double value, bool is_single) {
    value = fabs(value);
    /* Most doubles that people write have few digits. Dividing two exact numbers rounds once, as
     * reading does, and no two decimals of up to 15 digits read as the same double. */
    double scale = 1;
    for (int32_t places = 0; !is_single && places <= 22 && value * scale < 1e15; places++) {
        uint64_t digits = (uint64_t)(value * scale + 0.5);
        if ((double)digits / scale == value) return trimmed((pn_decimal){digits, -places});
        scale *= 10;
    }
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
