#include "parse/time.h"

#include <strings.h>
#include <time.h>

enum { NANOSECONDS = 1000000000 };

/* A mistake sticks, so one check follows the whole text. */
typedef struct scanner {
    const char *at;
    bool failed;
} scanner;

static bool skip(scanner *in, const char *one_of) {
    if (!is_one_of(*in->at, one_of)) return false;
    in->at++;
    return true;
}

static int read_field(scanner *in, int digits, int least, int most) {
    int number = 0;
    for (; digits > 0 && is_digit(*in->at); digits--) number = number * 10 + (*in->at++ - '0');
    in->failed |= digits > 0 || number < least || number > most;
    return number;
}

static void read_date(scanner *in, struct tm *out) {
    out->tm_year = read_field(in, 4, 0, 9999) - 1900;
    bool has_hyphens = skip(in, "-");
    out->tm_mon = read_field(in, 2, 1, 12) - 1;
    in->failed |= skip(in, "-") != has_hyphens;
    out->tm_mday = read_field(in, 2, 1, 31);
}

/* Commit times are stored in nanoseconds but listed in microseconds. So that a listed time finds
 * its own version, a time stands for the end of its microsecond unless it has more digits. */
static int64_t read_fraction(scanner *in) {
    if (!skip(in, ".,")) return 999;
    in->failed |= !is_digit(*in->at);
    int64_t nanoseconds = 0, unit = NANOSECONDS;
    for (; is_digit(*in->at); in->at++) nanoseconds += (*in->at - '0') * (unit /= 10);
    return nanoseconds + (unit >= 1000 ? 999 : 0);
}

/* Returns the nanoseconds. */
static int64_t read_clock(scanner *in, struct tm *out) {
    out->tm_hour = read_field(in, 2, 0, 23);
    if (!skip(in, ":") && !is_digit(*in->at)) return 0;
    out->tm_min = read_field(in, 2, 0, 59);
    if (!skip(in, ":") && !is_digit(*in->at)) return 0;
    out->tm_sec = read_field(in, 2, 0, 59);
    return read_fraction(in);
}

/* In seconds east of UTC. */
static int read_offset(scanner *in) {
    while (skip(in, " ")) {
    }
    if (strncasecmp(in->at, "UTC", 3) == 0) in->at += 3;
    int sign = *in->at == '-' ? -1 : 1;
    if (skip(in, "Zz") || !skip(in, "+-")) return 0;
    int minutes = 60 * read_field(in, 2, 0, 23);
    if (skip(in, ":") || is_digit(*in->at)) minutes += read_field(in, 2, 0, 59);
    return sign * minutes * 60;
}

int64_t parse_time(const char *word, const char *label) {
    scanner in = {.at = word + strspn(word, " ")};
    struct tm fields = {0};
    read_date(&in, &fields);
    bool has_clock = skip(&in, "Tt ") && is_digit(*in.at);
    int64_t fraction = has_clock ? read_clock(&in, &fields) : 0;
    /* Straight after a date, -05 is more likely a mistyped hour than an offset. */
    in.failed |= !has_clock && is_one_of(*in.at, "+-");
    int offset = read_offset(&in);
    if (in.failed || in.at[strspn(in.at, " \r\n")])
        wrong_call("%s takes an ISO 8601 time such as 2025-03-01T12:00:00Z, not '%s'", label, word);

    int day = fields.tm_mday;
    int64_t seconds = timegm(&fields) - offset, instant;
    if (fields.tm_mday != day) wrong_call("%s: the month of '%s' has no day %d", label, word, day);
    if (__builtin_mul_overflow(seconds, NANOSECONDS, &instant) ||
        __builtin_add_overflow(instant, fraction, &instant))
        return seconds < 0 ? INT64_MIN : INT64_MAX;
    return instant;
}
