#include "expr/calendar.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "pennon/dataset.h"

enum { DAYS_IN_400_YEARS = 146097, MOST_YEAR_DIGITS = 12, MOST_FRACTION_DIGITS = 18 };

static int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0); }

static bool is_leap(int64_t year) { return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0); }

/* `month` may be 13. */
static int days_before_month(int64_t year, int month) {
    static const int days[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    return days[month - 1] + (month > 2 && is_leap(year));
}

static int64_t first_day(int64_t year) {
    const int64_t leap_days_before_1970 = 477, last = year - 1;
    int64_t leap_days = floor_divide(last, 4) - floor_divide(last, 100) + floor_divide(last, 400);
    return (year - 1970) * 365 + leap_days - leap_days_before_1970;
}

int64_t pn_date_to_days(pn_date date) {
    return first_day(date.year) + days_before_month(date.year, date.month) + date.day - 1;
}

pn_date pn_date_from_days(int64_t days) {
    /* Years of the mean length miss by one at most, and so do months of 32 days. */
    int64_t year = 1970 + floor_divide(days * 400, DAYS_IN_400_YEARS);
    year += (first_day(year + 1) <= days) - (first_day(year) > days);
    int day = (int)(days - first_day(year)), month = day / 32 + 1;
    month += days_before_month(year, month + 1) <= day;
    return (pn_date){year, month, day - days_before_month(year, month) + 1};
}

pn_moment pn_moment_of(const pn_number *seconds, int32_t offset) {
    const int64_t billion = 1000000000, day = PN_DAY * billion;
    pn_wide digits = {0};
    (void)pn_number_rescale(seconds, PN_NANO_DIGITS, PN_FLOOR, &digits);
    pn_int128 nanoseconds = (pn_int128)digits.low + (pn_int128)offset * billion;
    int64_t days = (int64_t)(nanoseconds / day), rest = (int64_t)(nanoseconds % day);
    if (rest < 0) {
        days--;
        rest += day;
    }
    return (pn_moment){days, (int32_t)(rest / billion), (int32_t)(rest % billion)};
}

/* The readers below take what they recognise off the front of `text`. */

static bool take(pn_bytes *text, char wanted) {
    if (text->size == 0 || text->data[0] != (uint8_t)wanted) return false;
    *text = (pn_bytes){text->data + 1, text->size - 1};
    return true;
}

/* Returns how many digits there were, up to `most`. */
static int take_digits(pn_bytes *text, int most, int64_t *out) {
    int count = 0;
    for (*out = 0; count < most && text->size && *text->data >= '0' && *text->data <= '9';
         count++) {
        *out = *out * 10 + (*text->data++ - '0');
        text->size--;
    }
    return count;
}

static bool at_digit(pn_bytes text) { return text.size && *text.data >= '0' && *text.data <= '9'; }

static void skip_blanks(pn_bytes *text) {
    while (take(text, ' ') || take(text, '\t') || take(text, '\r') || take(text, '\n')) {
    }
}

/* `word` is in lower case, and the text in any. */
static bool take_word(pn_bytes *text, const char *word) {
    size_t size = strlen(word);
    if (text->size < size || strncasecmp((const char *)text->data, word, size) != 0) return false;
    *text = (pn_bytes){text->data + size, text->size - size};
    return true;
}

bool pn_date_is_valid(int64_t year, int64_t month, int64_t day) {
    return month >= 1 && month <= 12 && day >= 1 &&
           day <= days_before_month(year, (int)month + 1) - days_before_month(year, (int)month);
}

/* 2024-03-01 or 20240301. */
static bool take_date(pn_bytes *text, int64_t *days) {
    int64_t year, month, day;
    bool negative = take(text, '-'), has_sign = negative || take(text, '+');
    int digits = take_digits(text, MOST_YEAR_DIGITS, &year);
    if (take(text, '-')) {
        if (digits < 4 || !take_digits(text, 2, &month) || !take(text, '-') ||
            !take_digits(text, 2, &day))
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

/* 09:30:00.5, 9:30, 093000,5 or 09. */
static bool take_time(pn_bytes *text, clock_time *out) {
    int64_t hour, minute = 0, second = 0;
    int digits = take_digits(text, 2, &hour);
    bool colons = take(text, ':');
    if (digits < (colons ? 1 : 2)) return false;
    if ((colons || at_digit(*text)) && take_digits(text, 2, &minute) != 2) return false;
    if (colons ? take(text, ':') : at_digit(*text)) {
        if (take_digits(text, 2, &second) != 2) return false;
        if (take(text, '.') || take(text, ',')) {
            out->fraction_digits = take_digits(text, MOST_FRACTION_DIGITS, &out->fraction);
            if (out->fraction_digits == 0) return false;
        }
    }
    out->seconds = (hour * 60 + minute) * 60 + second;
    return hour < 24 && minute < 60 && second < 60;
}

static bool take_offset(pn_bytes *text, int32_t *out) {
    int64_t hours, minutes;
    *out = 0;
    if (take_word(text, "z")) return true;
    bool is_utc = take_word(text, "utc"), negative = take(text, '-');
    if (!negative && !take(text, '+')) return is_utc;
    if (take_digits(text, 2, &hours) != 2) return false;
    bool colon = take(text, ':');
    int digits = take_digits(text, 2, &minutes);
    *out = (int32_t)((hours * 60 + minutes) * (negative ? -60 : 60));
    return (digits == 2 || (digits == 0 && !colon)) && hours < 24 && minutes < 60;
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
    skip_blanks(&text);
    if (!take_date(&text, &days)) return false;
    out->has_clock = take_word(&text, "t") || (take(&text, ' ') && at_digit(text));
    if (out->has_clock && !take_time(&text, &time)) return false;
    skip_blanks(&text);
    out->has_offset = text.size != 0;
    /* Straight after a date, -05 is more likely a mistyped hour than an offset. */
    if (!out->has_clock && (take(&text, '-') || take(&text, '+'))) return false;
    if (out->has_offset && !take_offset(&text, &offset)) return false;
    skip_blanks(&text);
    out->seconds = seconds_after((pn_int128)days * PN_DAY - offset, time);
    return text.size == 0;
}

bool pn_parse_time(pn_bytes text, pn_number *out) {
    const int64_t hour = 3600, noon = 12 * hour;
    clock_time time = {0};
    if (!memchr(text.data, ':', text.size) || !take_time(&text, &time)) return false;
    skip_blanks(&text);
    bool is_pm = take_word(&text, "pm");
    if (is_pm || take_word(&text, "am")) {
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

pn_time_label pn_date_text(int64_t days) {
    pn_time_label label;
    pn_date date = pn_date_from_days(days);
    const char *sign = date.year < 0 ? "-" : date.year > 9999 ? "+" : "";
    (void)snprintf(label.text, sizeof label.text, "%s%04lld-%02d-%02d", sign, llabs(date.year),
                   date.month, date.day);
    return label;
}

pn_time_label pn_time_text(pn_moment moment) {
    pn_time_label label;
    int size = snprintf(label.text, sizeof label.text, "%02d:%02d:%02d.%09d", moment.second / 3600,
                        moment.second / 60 % 60, moment.second % 60, moment.nanosecond);
    while (memcmp(label.text + size - 3, "000", 3) == 0) size -= 3;
    label.text[size - (moment.nanosecond == 0)] = '\0';
    return label;
}

pn_time_label pn_timestamp_text(pn_moment moment, char separator, const char *suffix) {
    pn_time_label label;
    (void)snprintf(label.text, sizeof label.text, "%.24s%c%.20s%.8s",
                   pn_date_text(moment.days).text, separator, pn_time_text(moment).text, suffix);
    return label;
}

bool pn_zone_offset(const char *zone, int32_t *out) {
    static const char *const utc[] = {"", "UTC", "Etc/UTC", "GMT", "Etc/GMT", "Universal", "Zulu"};
    *out = 0;
    if (!zone) return true;
    for (size_t i = 0; i < PN_COUNT(utc); i++) {
        if (strcasecmp(zone, utc[i]) == 0) return true;
    }
    pn_bytes text = pn_bytes_of(zone);
    return take_offset(&text, out) && text.size == 0;
}
