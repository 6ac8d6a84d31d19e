/* Dates and times in the proleptic Gregorian calendar, and their ISO 8601 text. A time is an exact
 * number of seconds: since 1970-01-01 00:00:00, or since midnight. */
#ifndef PN_EXPR_CALENDAR_H
#define PN_EXPR_CALENDAR_H

#include "expr/number.h"

enum { PN_DAY = 86400, PN_NANO_DIGITS = 9 };

typedef struct pn_date {
    int64_t year;
    int month; /* from 1 */
    int day;   /* from 1 */
} pn_date;

bool pn_date_is_valid(int64_t year, int64_t month, int64_t day);
int64_t pn_date_to_days(pn_date date);
pn_date pn_date_from_days(int64_t days);

typedef struct pn_moment {
    int64_t days;
    int32_t second; /* of the day */
    int32_t nanosecond;
} pn_moment;

/* What a clock that is `offset` seconds ahead of UTC shows. `seconds` is within 64 bits or so. */
pn_moment pn_moment_of(const pn_number *seconds, int32_t offset);

typedef struct pn_parsed_time {
    pn_number seconds; /* in UTC if there is an offset */
    bool has_clock;
    bool has_offset;
} pn_parsed_time;

/* A date, perhaps followed by T or a space, a time, and Z or an offset. This is the one reader of
 * times that users type; pennon_parse_time() is its public form. */
bool pn_parse_timestamp(pn_bytes text, pn_parsed_time *out);
/* HH:MM, perhaps with seconds, their fraction, and AM or PM. */
bool pn_parse_time(pn_bytes text, pn_number *out);

typedef struct pn_time_label {
    char text[64];
} pn_time_label;

/* A fraction of a second has 3, 6 or 9 digits. */
pn_time_label pn_date_text(int64_t days);
pn_time_label pn_time_text(pn_moment moment);
pn_time_label pn_timestamp_text(pn_moment moment, char separator, const char *suffix);

/* The offset of a zone that needs no database: none (NULL), UTC, or one such as "+09:00". */
bool pn_zone_offset(const char *zone, int32_t *out);

#endif
