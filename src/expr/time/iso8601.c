/* Dates and times to and from ISO 8601 text. */
#include <stdlib.h>

#include "expr/time/calendar.h"
#include "expr/time/zone.h"
#include "pennon/dataset.h"

enum { MOST_YEAR_DIGITS = 12, MOST_FRACTION_DIGITS = 18 };

/* 2024-03-01 or 20240301. */
static bool take_date(pn_bytes *text, int64_t *days) {
    int64_t year, month, day;
    bool negative = pn_take_char(text, '-'), has_sign = negative || pn_take_char(text, '+');
    int digits = pn_take_digits(text, MOST_YEAR_DIGITS, &year);
    if (pn_take_char(text, '-')) {
        if (digits < 4 || !pn_take_digits(text, 2, &month) || !pn_take_char(text, '-') ||
            !pn_take_digits(text, 2, &day))
            return false;
    } else {
        if (digits != 8 || has_sign) return false;
        day = year % 100;
        month = year / 100 % 100;
        year /= 10000;
    }
    if (negative) year = -year;
    if (!pn_date_is_valid(year, month, day)) return false;
    *days = pn_date_to_days((pn_date){year, (int)month, (int)day});
    return true;
}

typedef struct clock_time {
    int64_t seconds;
    int64_t fraction;
    int fraction_digits;
} clock_time;

/* 09:30:00.5, 9:30, 093000,5 or 09. A leap second is the first of the next minute. */
static bool take_time(pn_bytes *text, clock_time *out) {
    int64_t hour, minute = 0, second = 0;
    int digits = pn_take_digits(text, 2, &hour);
    bool colons = pn_take_char(text, ':');
    if (digits < (colons ? 1 : 2)) return false;
    if ((colons || pn_at_digit(*text)) && pn_take_digits(text, 2, &minute) != 2) return false;
    if (colons ? pn_take_char(text, ':') : pn_at_digit(*text)) {
        if (pn_take_digits(text, 2, &second) != 2) return false;
        if (pn_take_char(text, '.') || pn_take_char(text, ',')) {
            out->fraction_digits = pn_take_digits(text, MOST_FRACTION_DIGITS, &out->fraction);
            if (out->fraction_digits == 0) return false;
        }
    }
    out->seconds = (hour * 60 + minute) * 60 + second;
    return hour < 24 && minute < 60 && second <= 60;
}

bool pn_take_offset(pn_bytes *text, int32_t *out) {
    int64_t hours, minutes;
    *out = 0;
    if (pn_take_word(text, "z")) return true;
    bool is_utc = pn_take_word(text, "utc"), negative = pn_take_char(text, '-');
    if (!negative && !pn_take_char(text, '+')) return is_utc;
    if (pn_take_digits(text, 2, &hours) != 2) return false;
    bool colon = pn_take_char(text, ':');
    int digits = pn_take_digits(text, 2, &minutes);
    *out = (int32_t)((hours * 60 + minutes) * (negative ? -60 : 60));
    return (digits == 2 || (digits == 0 && !colon)) && hours < 24 && minutes < 60;
}

/* Abbreviations such as CST are ambiguous, so a name must have a slash. */
bool pn_take_zone(pn_bytes *text, int64_t days, int64_t second, int32_t *out) {
    pn_bytes name = {text->data, 0};
    while (name.size < text->size && name.data[name.size] > ' ') name.size++;
    if (!memchr(name.data, '/', name.size)) return pn_take_offset(text, out);
    const pn_zone *zone;
    if (pn_zone_find_bytes(name, &zone, NULL) != PENNON_OK || llabs(days) > INT32_MAX) return false;
    pn_skip(text, name.size);
    *out = pn_zone_clock_offset(zone, days * PN_DAY + second);
    return true;
}

static pn_number seconds_after(pn_int128 start, clock_time time) {
    pn_int128 digits = start + time.seconds;
    for (int i = 0; i < time.fraction_digits; i++) digits *= 10;
    return pn_number_of(digits + time.fraction, time.fraction_digits);
}

bool pn_parse_timestamp(pn_bytes text, pn_parsed_time *out) {
    int64_t days;
    int32_t offset = 0;
    clock_time time = {0};
    pn_skip_blanks(&text);
    if (!take_date(&text, &days)) return false;
    out->has_clock = pn_take_word(&text, "t") || (pn_take_char(&text, ' ') && pn_at_digit(text));
    if (out->has_clock && !take_time(&text, &time)) return false;
    pn_skip_blanks(&text);
    out->has_offset = text.size != 0;
    /* Straight after a date, -05 is more likely a mistyped hour than an offset. */
    if (!out->has_clock && (pn_take_char(&text, '-') || pn_take_char(&text, '+'))) return false;
    if (out->has_offset && !pn_take_zone(&text, days, time.seconds, &offset)) return false;
    pn_skip_blanks(&text);
    out->seconds = seconds_after((pn_int128)days * PN_DAY - offset, time);
    return text.size == 0;
}

bool pn_parse_time(pn_bytes text, pn_number *out) {
    const int64_t hour = 3600, noon = 12 * hour;
    clock_time time = {0};
    if (!memchr(text.data, ':', text.size) || !take_time(&text, &time)) return false;
    if (time.seconds >= PN_DAY) return false;
    pn_skip_blanks(&text);
    bool is_pm = pn_take_word(&text, "pm");
    if (is_pm || pn_take_word(&text, "am")) {
        if (time.seconds < hour || time.seconds >= noon + hour) return false;
        time.seconds = time.seconds % noon + is_pm * noon;
    }
    *out = seconds_after(0, time);
    return text.size == 0;
}

pennon_status pennon_parse_time(const char *text, int64_t *out, pennon_error *error) {
    pn_parsed_time time;
    if (!text) return pn_invalid(error, "the text of a time is NULL");
    if (!pn_parse_timestamp(pn_bytes_of(text), &time))
        return pn_invalid(error,
                          "'%.100s' is not a day of the calendar such as 2024-03-01, or a time "
                          "such as 2024-03-01T12:00:00Z",
                          text);
    pn_wide ticks = {0};
    (void)pn_number_rescale(&time.seconds, PN_NANO_DIGITS, PN_FLOOR, &ticks);
    *out = pn_wide_between(ticks, INT64_MIN, INT64_MAX) ? (int64_t)ticks.low
           : pn_wide_sign(ticks) < 0                    ? INT64_MIN
                                                        : INT64_MAX;
    return PENNON_OK;
}

char *pn_put_digits(char *at, uint64_t number, int width, char padding) {
    int count = 1;
    for (uint64_t bound = 10; count < 20 && number >= bound; bound *= 10) count++;
    for (; padding && width > count; width--) *at++ = padding;
    int left = count;
    for (; left >= 2; number /= 100) {
        const unsigned pair = number % 100;
        at[--left] = (char)('0' + pair % 10);
        at[--left] = (char)('0' + pair / 10);
    }
    if (left) *at = (char)('0' + number);
    return at + count;
}

char *pn_put_year(char *at, int64_t year, char padding) {
    if (year < 0 || year > 9999) *at++ = year < 0 ? '-' : '+';
    return pn_put_digits(at, (uint64_t)llabs(year), 4, padding);
}

static char *put_pair(char *at, char before, unsigned number) {
    if (before) *at++ = before;
    *at++ = (char)('0' + number / 10);
    *at++ = (char)('0' + number % 10);
    return at;
}

char *pn_put_fraction(char *at, int32_t nanosecond) {
    if (nanosecond == 0) return at;
    *at++ = '.';
    at = pn_put_digits(at, (uint64_t)nanosecond, PN_NANO_DIGITS, '0');
    return at - (nanosecond % 1000000 == 0 ? 6 : nanosecond % 1000 == 0 ? 3 : 0);
}

char *pn_put_offset(char *at, int32_t offset, char separator) {
    const unsigned minutes = ((unsigned)abs(offset) + 30) / 60;
    return put_pair(put_pair(at, offset < 0 ? '-' : '+', minutes / 60), separator, minutes % 60);
}

static char *put_date(char *at, int64_t days) {
    const pn_date date = pn_date_from_days(days);
    return put_pair(put_pair(pn_put_year(at, date.year, '0'), '-', date.month), '-', date.day);
}

static char *put_time(char *at, char before, pn_moment moment) {
    at = put_pair(put_pair(at, before, moment.second / 3600), ':', moment.second / 60 % 60);
    return pn_put_fraction(put_pair(at, ':', moment.second % 60), moment.nanosecond);
}

pn_time_label pn_date_label(int64_t days) {
    pn_time_label label;
    *put_date(label.text, days) = '\0';
    return label;
}

pn_time_label pn_time_text(pn_moment moment) {
    pn_time_label label;
    *put_time(label.text, 0, moment) = '\0';
    return label;
}

pn_time_label pn_timestamp_text(pn_moment moment, char separator, const char *suffix) {
    pn_time_label label;
    char *end = put_time(put_date(label.text, moment.days), separator, moment);
    memcpy(end, suffix, strlen(suffix) + 1);
    return label;
}
