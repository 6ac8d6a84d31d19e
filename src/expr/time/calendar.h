/* Dates and times in the proleptic Gregorian calendar, and their ISO 8601 text. A time is an exact
 * number of seconds: since 1970-01-01 00:00:00, or since midnight. */
#ifndef PN_EXPR_TIME_CALENDAR_H
#define PN_EXPR_TIME_CALENDAR_H

#include "expr/number.h"
#include "expr/scan.h"

enum { PN_DAY = 86400, PN_DAYS_IN_400_YEARS = 146097, PN_NANO_DIGITS = 9 };

/* `b` is positive. */
static inline int64_t pn_floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0); }
static inline int64_t pn_floor_remainder(int64_t a, int64_t b) {
    return a % b + (a % b < 0 ? b : 0);
}

typedef struct pn_date {
    int64_t year;
    int month; /* from 1 */
    int day;   /* from 1 */
} pn_date;

int pn_days_in_month(int64_t year, int month);
bool pn_date_is_valid(int64_t year, int64_t month, int64_t day);

/* Both conversions count years from March, so that a leap day is the last of its year, and the
 * months up to it repeat 31, 30, 31, 30, 31: 153 days in five. */
enum { PN_DAYS_FROM_MARCH_0000_TO_1970 = 719468 };

static inline int64_t pn_date_to_days(pn_date date) {
    const int64_t year = date.year - (date.month < 3), cycle = pn_floor_divide(year, 400);
    const uint32_t years = (uint32_t)(year - cycle * 400), months = ((uint32_t)date.month + 9) % 12;
    const uint32_t days = years * 365 + years / 4 - years / 100 + (153 * months + 2) / 5;
    return cycle * PN_DAYS_IN_400_YEARS + days + date.day - 1 - PN_DAYS_FROM_MARCH_0000_TO_1970;
}

static inline pn_date pn_date_from_days(int64_t days) {
    days += PN_DAYS_FROM_MARCH_0000_TO_1970;
    const int64_t cycle = pn_floor_divide(days, PN_DAYS_IN_400_YEARS);
    /* In quarter days, centuries and the years within one each have a fixed length. */
    const uint32_t in_cycle = 4 * (uint32_t)(days - cycle * PN_DAYS_IN_400_YEARS) + 3;
    const uint32_t in_century = in_cycle % PN_DAYS_IN_400_YEARS | 3, day = in_century % 1461 / 4;
    const uint32_t years = in_cycle / PN_DAYS_IN_400_YEARS * 100 + in_century / 1461;
    const uint32_t months = (5 * day + 2) / 153;
    return (pn_date){cycle * 400 + years + (months >= 10), (int)((months + 2) % 12 + 1),
                     (int)(day - (153 * months + 2) / 5 + 1)};
}

/* From 1. */
int pn_day_of_year(int64_t days);
/* A day that the other month lacks becomes its last. */
int64_t pn_add_months(int64_t days, int64_t months);

/* Sunday is 0. */
static inline int pn_weekday(int64_t days) { return (int)pn_floor_remainder(days + 4, 7); }
/* By ISO 8601 a week starts on Monday, and belongs to the year of its Thursday. */
static inline int64_t pn_monday_of(int64_t days) { return days - pn_weekday(days - 1); }
static inline int64_t pn_iso_year(int64_t days) {
    return pn_date_from_days(pn_monday_of(days) + 3).year;
}
static inline int pn_iso_week(int64_t days) {
    return (pn_day_of_year(pn_monday_of(days) + 3) + 6) / 7;
}

/* The units of time from the longest, and then what else can be told of one. */
typedef enum pn_time_part {
    PN_PART_CENTURY,
    PN_PART_DECADE,
    PN_PART_YEAR,
    PN_PART_QUARTER,
    PN_PART_MONTH,
    PN_PART_WEEK,
    PN_PART_DAY,
    PN_PART_HOUR,
    PN_PART_MINUTE,
    PN_PART_SECOND,
    PN_PART_MILLISECOND,
    PN_PART_MICROSECOND,
    PN_PART_NANOSECOND,
    PN_PART_DOW,
    PN_PART_ISODOW,
    PN_PART_DOY,
    PN_PART_ISOYEAR,
    PN_PART_EPOCH
} pn_time_part;

/* By a name such as "day", "DAYS" or "d". */
bool pn_time_part_find(pn_bytes name, pn_time_part *out);
/* From PN_PART_WEEK to PN_PART_NANOSECOND. */
int64_t pn_nanoseconds_in(pn_time_part part);

typedef struct pn_moment {
    int64_t days;
    int32_t second; /* of the day */
    int32_t nanosecond;
} pn_moment;

/* What a clock that is `offset` seconds ahead of UTC shows. `seconds` is within 64 bits or so. */
pn_moment pn_moment_of(const pn_number *seconds, int32_t offset);

/* The same for whole seconds and the nanoseconds after them. */
static inline pn_moment pn_moment_at(int64_t seconds, int32_t nanosecond, int32_t offset) {
    const int64_t second = pn_floor_remainder(seconds, PN_DAY) + offset;
    if (offset == 0)
        return (pn_moment){pn_floor_divide(seconds, PN_DAY), (int32_t)second, nanosecond};
    return (pn_moment){pn_floor_divide(seconds, PN_DAY) + pn_floor_divide(second, PN_DAY),
                       (int32_t)pn_floor_remainder(second, PN_DAY), nanosecond};
}

typedef struct pn_parsed_time {
    pn_number seconds; /* in UTC if there is an offset */
    bool has_clock;
    bool has_offset;
} pn_parsed_time;

/* A date, perhaps followed by T or a space, a time, and Z, an offset or a zone. This is the one
 * reader of times that users type; pennon_parse_time() is its public form. */
bool pn_parse_timestamp(pn_bytes text, pn_parsed_time *out);
/* HH:MM, perhaps with seconds, their fraction, and AM or PM. */
bool pn_parse_time(pn_bytes text, pn_number *out);
/* Z, UTC, +09, -0330 or +09:00. */
bool pn_take_offset(pn_bytes *text, int32_t *out);
/* The same, or the offset of a zone such as Asia/Tokyo when its clock shows that day and second. */
bool pn_take_zone(pn_bytes *text, int64_t days, int64_t second, int32_t *out);

typedef struct pn_time_label {
    char text[64];
} pn_time_label;

/* A fraction of a second has 3, 6 or 9 digits. */
pn_time_label pn_date_label(int64_t days);
pn_time_label pn_time_text(pn_moment moment);
pn_time_label pn_timestamp_text(pn_moment moment, char separator, const char *suffix);

/* The pieces of those. Each writes at most 21 characters, and returns where they end. A `padding`
 * or `separator` of 0 is none. */
char *pn_put_digits(char *at, uint64_t number, int width, char padding);
char *pn_put_year(char *at, int64_t year, char padding);
char *pn_put_fraction(char *at, int32_t nanosecond);
char *pn_put_offset(char *at, int32_t offset, char separator);

#endif
