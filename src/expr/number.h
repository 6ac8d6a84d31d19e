/* Exact numbers of up to 76 digits. Literals, decimals of both widths and times all meet as these,
 * which is how they are compared by value. Nothing here depends on the locale. */
#ifndef PN_EXPR_NUMBER_H
#define PN_EXPR_NUMBER_H

#include "base/common.h"

enum { PN_MAX_DIGITS = 76, PN_DIGITS_128 = 38 };

#define PN_INT128_MAX ((pn_int128)(~(pn_uint128)0 >> 1))
#define PN_INT128_MIN (-PN_INT128_MAX - 1)

/* A 256-bit integer in two's complement, laid out like Arrow's decimal256. */
typedef struct pn_wide {
    pn_uint128 low;
    pn_int128 high;
} pn_wide;

static inline pn_wide pn_wide_of(pn_int128 value) {
    return (pn_wide){(pn_uint128)value, value < 0 ? -1 : 0};
}

static inline bool pn_wide_is_narrow(pn_wide a) {
    return a.high == ((pn_int128)a.low < 0 ? -1 : 0);
}

static inline bool pn_wide_between(pn_wide a, pn_int128 low, pn_int128 high) {
    return pn_wide_is_narrow(a) && (pn_int128)a.low >= low && (pn_int128)a.low <= high;
}

static inline int pn_wide_sign(pn_wide a) { return a.high < 0 ? -1 : a.high != 0 || a.low != 0; }

static inline int pn_wide_compare(pn_wide a, pn_wide b) {
    if (a.high != b.high) return a.high < b.high ? -1 : 1;
    return (a.low > b.low) - (a.low < b.low);
}

static inline pn_wide pn_wide_negate(pn_wide a) {
    return (pn_wide){-a.low, (pn_int128)(~(pn_uint128)a.high + (a.low == 0))};
}

/* These two are false on overflow. */
bool pn_wide_add(pn_wide a, pn_wide b, pn_wide *out);
bool pn_wide_multiply(pn_wide a, pn_wide b, pn_wide *out);

typedef enum pn_rounding { PN_TRUNCATE, PN_FLOOR, PN_CEILING, PN_HALF_AWAY } pn_rounding;

/* `b` is not zero. The remainder has the sign of `a`. */
pn_wide pn_wide_divide(pn_wide a, pn_wide b, pn_rounding rounding);
pn_wide pn_wide_remainder(pn_wide a, pn_wide b);

/* Whether it has at most that many digits. */
bool pn_wide_fits(pn_wide a, int32_t digits);

/* digits / 10^scale. */
typedef struct pn_number {
    pn_wide digits;
    int32_t scale;
} pn_number;

static inline pn_number pn_number_of(pn_int128 digits, int32_t scale) {
    return (pn_number){pn_wide_of(digits), scale};
}

/* The digits at another scale; false if they overflow. */
bool pn_number_rescale(const pn_number *number, int32_t scale, pn_rounding rounding, pn_wide *out);
int pn_number_compare(const pn_number *a, const pn_number *b);

typedef enum pn_number_form {
    PN_NOT_A_NUMBER,
    PN_WHOLE_FORM,   /* digits alone */
    PN_POINT_FORM,   /* with a point or an exponent */
    PN_OVERLONG_FORM /* digits beyond PN_MAX_DIGITS were dropped */
} pn_number_form;

/* Reads all of `text`, such as "-1.5e3". */
pn_number_form pn_number_parse(pn_bytes text, pn_number *out);

typedef struct pn_number_label {
    char text[2 * PN_MAX_DIGITS + 16];
} pn_number_label;
pn_number_label pn_number_text(const pn_number *number);

/* Correctly rounded. */
double pn_number_to_double(const pn_number *number);
/* The fewest digits that give back a finite value, read as a float if `is_single`. */
pn_number pn_number_from_double(double value, bool is_single);
/* As that, except that every digit of a large whole number is kept if there is room. */
pn_number pn_number_from_double_whole(double value);

#endif
