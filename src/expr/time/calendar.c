#include "expr/time/calendar.h"

#include "expr/syntax/tree.h"

int pn_days_in_month(int64_t year, int month) {
    static const uint8_t days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month - 1] + (month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

bool pn_date_is_valid(int64_t year, int64_t month, int64_t day) {
    return month >= 1 && month <= 12 && day >= 1 && day <= pn_days_in_month(year, (int)month);
}

int pn_day_of_year(int64_t days) {
    return (int)(days - pn_date_to_days((pn_date){pn_date_from_days(days).year, 1, 1})) + 1;
}

int64_t pn_add_months(int64_t days, int64_t months) {
    const pn_date date = pn_date_from_days(days);
    const int64_t total = date.year * 12 + date.month - 1 + months,
                  year = pn_floor_divide(total, 12);
    const int month = (int)(total - year * 12) + 1, last = pn_days_in_month(year, month);
    return pn_date_to_days((pn_date){year, month, date.day < last ? date.day : last});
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

bool pn_time_part_find(pn_bytes name, pn_time_part *out) {
    static const char *const names[][5] = {
        [PN_PART_CENTURY] = {"century", "centuries", "cent", "c"},
        [PN_PART_DECADE] = {"decade", "dec"},
        [PN_PART_YEAR] = {"year", "yr", "y"},
        [PN_PART_QUARTER] = {"quarter", "qtr"},
        [PN_PART_MONTH] = {"month", "mon"},
        [PN_PART_WEEK] = {"week", "w"},
        [PN_PART_DAY] = {"day", "d"},
        [PN_PART_HOUR] = {"hour", "hr", "h"},
        [PN_PART_MINUTE] = {"minute", "min", "m"},
        [PN_PART_SECOND] = {"second", "sec", "s"},
        [PN_PART_MILLISECOND] = {"millisecond", "msecond", "msec", "ms"},
        [PN_PART_MICROSECOND] = {"microsecond", "usecond", "usec", "us"},
        [PN_PART_NANOSECOND] = {"nanosecond", "ns"},
        [PN_PART_DOW] = {"dow"},
        [PN_PART_ISODOW] = {"isodow"},
        [PN_PART_DOY] = {"doy"},
        [PN_PART_ISOYEAR] = {"isoyear"},
        [PN_PART_EPOCH] = {"epoch"},
    };
    const bool is_plural = name.size > 3 || (name.size == 3 && (name.data[1] | 0x20) == 'r');
    if (is_plural && (name.data[name.size - 1] | 0x20) == 's' && !pn_is_word(name, "centuries"))
        name.size--;
    for (*out = 0; *out < PN_COUNT(names); ++*out) {
        for (const char *const *word = names[*out]; *word; word++) {
            if (pn_is_word(name, *word)) return true;
        }
    }
    return false;
}

int64_t pn_nanoseconds_in(pn_time_part part) {
    static const int64_t sizes[] = {604800000000000, 86400000000000, 3600000000000, 60000000000,
                                    1000000000,      1000000,        1000,          1};
    return sizes[part - PN_PART_WEEK];
}
