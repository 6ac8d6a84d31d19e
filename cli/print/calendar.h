/* Dates and times as ISO 8601 text. `digits` gives the unit of `ticks`: 0 for seconds, 3 for
 * milliseconds, 6 or 9. */
#ifndef CLI_PRINT_CALENDAR_H
#define CLI_PRINT_CALENDAR_H

#include "text.h"

typedef enum time_style {
    TIME_FULL, /* a T before the time, and every digit of the unit */
    TIME_BRIEF /* a space, and no zeros at the end of the fraction */
} time_style;

typedef struct time_zone {
    bool is_set;
    int offset_minutes;
} time_zone;

/* Years beyond 0000 to 9999 get a sign. */
void put_date(text *out, int64_t days);
void put_time(text *out, int64_t ticks, int digits, time_style style);
void put_timestamp(text *out, int64_t ticks, int digits, time_zone zone, time_style style);
/* Such as PT1H30M0.5S, or -PT2S. */
void put_duration(text *out, int64_t ticks, int digits);

#endif
