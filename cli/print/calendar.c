#include "print/calendar.h"

#include "print/number.h"

enum { SECONDS_PER_DAY = 86400 };

static int64_t ticks_per_second(int digits) {
    static const int64_t ticks[] = {1, 1000, 1000000, 1000000000};
    return ticks[digits / 3];
}

/* Divides *value, rounding down, and returns the remainder, which is never negative. */
static int64_t divide_down(int64_t *value, int64_t divisor) {
    int64_t remainder = *value % divisor;
    *value = *value / divisor - (remainder < 0);
    return remainder < 0 ? remainder + divisor : remainder;
}

/* Takes as many whole periods out of *days as there are, up to `most`. */
static int64_t take_periods(int64_t *days, int64_t period, int64_t most) {
    int64_t count = *days / period < most ? *days / period : most;
    *days -= count * period;
    return count;
}

/* Years are counted from March, so that a leap day is the last day of every period that has one. */
void put_date(text *out, int64_t days) {
    int64_t cycles = days + 719468; /* from 0000-03-01 */
    int64_t day = divide_down(&cycles, 146097);
    int64_t year = 400 * cycles + 100 * take_periods(&day, 36524, 3);
    year += 4 * take_periods(&day, 1461, 24);
    year += take_periods(&day, 365, 3);
    int64_t month = (5 * day + 2) / 153; /* five months have 153 days */
    day -= (153 * month + 2) / 5;
    year += month >= 10;

    if (year < 0 || year > 9999) put_char(out, year < 0 ? '-' : '+');
    put_padded(out, magnitude_of(year), 4);
    put_char(out, '-');
    put_padded(out, (uint64_t)(month + 2) % 12 + 1, 2);
    put_char(out, '-');
    put_padded(out, (uint64_t)day + 1, 2);
}

static void put_fraction(text *out, uint64_t ticks, int digits, time_style style) {
    for (; style == TIME_BRIEF && digits > 0 && ticks % 10 == 0; ticks /= 10) digits--;
    if (digits == 0) return;
    put_char(out, '.');
    put_padded(out, ticks, (size_t)digits);
}

static void put_hours_and_minutes(text *out, uint64_t minutes) {
    put_padded(out, minutes / 60, 2);
    put_char(out, ':');
    put_padded(out, minutes % 60, 2);
}

static void put_clock(text *out, uint64_t seconds) {
    put_hours_and_minutes(out, seconds / 60);
    put_char(out, ':');
    put_padded(out, seconds % 60, 2);
}

/* Nothing keeps a stored time within a day, so it may get a sign or more than 23 hours. */
void put_time(text *out, int64_t ticks, int digits, time_style style) {
    uint64_t size = magnitude_of(ticks), second = (uint64_t)ticks_per_second(digits);
    if (ticks < 0) put_char(out, '-');
    put_clock(out, size / second);
    put_fraction(out, size % second, digits, style);
}

void put_timestamp(text *out, int64_t ticks, int digits, time_zone zone, time_style style) {
    int64_t days = ticks;
    int64_t fraction = divide_down(&days, ticks_per_second(digits));
    /* The offset is added to the time of day, where it cannot overflow. */
    int64_t more_days = divide_down(&days, SECONDS_PER_DAY) + (int64_t)zone.offset_minutes * 60;
    int64_t seconds = divide_down(&more_days, SECONDS_PER_DAY);

    put_date(out, days + more_days);
    put_char(out, style == TIME_FULL ? 'T' : ' ');
    put_clock(out, (uint64_t)seconds);
    put_fraction(out, (uint64_t)fraction, digits, style);
    if (zone.offset_minutes != 0) {
        put_char(out, zone.offset_minutes < 0 ? '-' : '+');
        put_hours_and_minutes(out, magnitude_of(zone.offset_minutes));
    } else if (zone.is_set) {
        put_char(out, 'Z');
    }
}

static void put_part(text *out, uint64_t count, char unit) {
    if (count == 0) return;
    put_unsigned(out, count);
    put_char(out, unit);
}

void put_duration(text *out, int64_t ticks, int digits) {
    uint64_t size = magnitude_of(ticks), second = (uint64_t)ticks_per_second(digits);
    uint64_t seconds = size / second, fraction = size % second;
    put_string(out, ticks < 0 ? "-PT" : "PT");
    put_part(out, seconds / 3600, 'H');
    put_part(out, seconds / 60 % 60, 'M');
    if (size > 0 && seconds % 60 == 0 && fraction == 0) return;
    put_unsigned(out, seconds % 60);
    put_fraction(out, fraction, digits, TIME_BRIEF);
    put_char(out, 'S');
}
