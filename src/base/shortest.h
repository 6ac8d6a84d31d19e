/* The shortest decimal that reads back as a given float, whatever the locale. */
#ifndef PN_BASE_SHORTEST_H
#define PN_BASE_SHORTEST_H

#include "base/common.h"

/* digits * 10^exponent. The digits do not end in a zero, and both are 0 for zero. */
typedef struct pn_decimal {
    uint64_t digits;
    int32_t exponent;
} pn_decimal;

/* Of the magnitude of a finite value, which is read back as a float if `is_single`. */
pn_decimal pn_shortest(double value, bool is_single);

#endif
