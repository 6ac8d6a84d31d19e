/* Spans of the calendar. Months and days move a time on its zone's clock, so a day may have 23
 * hours. */
#ifndef PN_EXPR_TIME_INTERVAL_H
#define PN_EXPR_TIME_INTERVAL_H

#include "expr/time/ticks.h"

typedef struct pn_interval {
    int32_t months;
    int32_t days;
    int64_t nanoseconds;
} pn_interval;

/* Such as "1 year -2.5 days"; a number alone counts seconds. A fraction of a month is one of 30
 * days. */
bool pn_interval_parse(pn_bytes text, pn_interval *out);

/* *sum += times * other; false on overflow. */
bool pn_interval_add(pn_interval *sum, const pn_interval *other, int64_t times);

/* The coarsest that holds its nanoseconds. */
pn_time_unit pn_interval_unit(const pn_interval *interval);

/* Moves a time whose unit is at least that fine; false on overflow. */
bool pn_interval_shift(const pn_interval *interval, int64_t ticks, pn_time_unit unit,
                       const pn_zone *zone, int64_t *out);

#endif
