/* Parsing a pattern, and writing a time in it. */
#include "expr/time/pattern.h"

#include <stdlib.h>

const char *const pn_month_names[12] = {"January",   "February", "March",    "April",
                                        "May",       "June",     "July",     "August",
                                        "September", "October",  "November", "December"};
const char *const pn_day_names[7] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                     "Thursday", "Friday", "Saturday"};

static const char *shorthand(uint8_t letter) {
    static const char *const fields['z' + 1] = {
        ['D'] = "%m/%d/%y",    ['x'] = "%m/%d/%y",    ['F'] = "%Y-%m-%d",
        ['v'] = "%e-%b-%Y",    ['R'] = "%H:%M",       ['T'] = "%H:%M:%S",
        ['X'] = "%H:%M:%S",    ['r'] = "%I:%M:%S %p", ['c'] = "%a %b %e %T %Y",
        ['+'] = "%FT%T%.f%:z", ['h'] = "%b",          ['t'] = "\t",
        ['n'] = "\n"};
    return letter <= 'z' ? fields[letter] : NULL;
}

static bool is_among(uint8_t letter, const char *letters) {
    return letter && strchr(letters, letter);
}

/* What follows a %. */
static bool take_field(pn_bytes *text, pn_pattern_item *out) {
    const int mark = text->size && is_among(*text->data, "-_0") ? *text->data : 0;
    int64_t digits;
    pn_skip(text, mark != 0);
    *out = (pn_pattern_item){.has_point = pn_take_char(text, '.')};
    (void)pn_take_digits(text, 1, &digits);
    while (out->colons < 3 && pn_take_char(text, ':')) out->colons++;
    const bool has_hash = pn_take_char(text, '#');
    if (text->size == 0) return false;
    const uint8_t letter = *text->data;
    pn_skip(text, 1);
    out->letter = (char)letter;
    out->padding = mark == '-' ? 0 : mark == '_' || (!mark && is_among(letter, "ekl")) ? ' ' : '0';
    out->width = letter == 'f'              ? (uint8_t)digits
                 : is_among(letter, "YG")   ? 4
                 : letter == 'j'            ? 3
                 : is_among(letter, "wuqs") ? 1
                                            : 2;
    if (letter == 'f' ? digits % 3 : digits || out->has_point) return false;
    if (letter != 'z' && (out->colons || has_hash)) return false;
    return shorthand(letter) || is_among(letter, "%YCyqmbBdeaAwuUWGgVjsHkIlPpMSfZz");
}

static bool add_items(pn_bytes text, pn_pattern_item *room, pn_pattern *out) {
    while (text.size) {
        pn_pattern_item item = {.byte = (char)*text.data};
        pn_skip(&text, 1);
        if (item.byte == '%' && !take_field(&text, &item)) return false;
        if (shorthand((uint8_t)item.letter)) {
            (void)add_items(pn_bytes_of(shorthand((uint8_t)item.letter)), room, out);
            continue;
        }
        if (item.letter == '%') item = (pn_pattern_item){.byte = '%'};
        out->has_date |= is_among((uint8_t)item.letter, "YCyqmbBdeaAwuUWGgVjs");
        out->has_offset |= is_among((uint8_t)item.letter, "Zzs");
        room[out->count++] = item;
    }
    return true;
}

pennon_status pn_pattern_parse(pn_bytes text, pn_pattern_item *room, pn_pattern *out,
                               pennon_error *error) {
    *out = (pn_pattern){.items = room};
    if (add_items(text, room, out)) return PENNON_OK;
    return pn_invalid(error, "'%.*s' is not a format of a time, such as '%%Y-%%m-%%d %%H:%%M:%%S'",
                      (int)pn_min(text.size, 100), text.data);
}

static char *put_name(char *at, const char *name, bool is_short) {
    for (size_t i = 0; name[i] && (i < 3 || !is_short); i++) *at++ = name[i];
    return at;
}

static char *put_nanoseconds(char *at, pn_pattern_item item, int32_t nanosecond) {
    if (item.has_point && item.width == 0) return pn_put_fraction(at, nanosecond);
    if (item.has_point) *at++ = '.';
    return pn_put_digits(at, (uint64_t)nanosecond, PN_NANO_DIGITS, '0') -
           (item.width ? PN_NANO_DIGITS - item.width : 0);
}

static char *put_zone(char *at, pn_pattern_item item, int32_t offset) {
    if (item.colons < 2)
        return pn_put_offset(at, offset, item.colons || item.letter == 'Z' ? ':' : 0);
    at = pn_put_offset(at, offset - offset % 60, ':');
    if (item.colons == 3) return at - 3;
    *at++ = ':';
    return pn_put_digits(at, (uint64_t)abs(offset) % 60, 2, '0');
}

static int64_t number_of(char letter, pn_clock_time time, const pn_date *date) {
    const int64_t days = time.moment.days, second = time.moment.second;
    switch (letter) {
    case 'C': return pn_floor_divide(date->year, 100);
    case 'y': return pn_floor_remainder(date->year, 100);
    case 'g': return pn_floor_remainder(pn_iso_year(days), 100);
    case 'q': return (date->month + 2) / 3;
    case 'm': return date->month;
    case 'd':
    case 'e': return date->day;
    case 'w': return pn_weekday(days);
    case 'u': return pn_weekday(days - 1) + 1;
    case 'U': return (pn_day_of_year(days) + 6 - pn_weekday(days)) / 7;
    case 'W': return (pn_day_of_year(days) + 6 - pn_weekday(days - 1)) / 7;
    case 'V': return pn_iso_week(days);
    case 'j': return pn_day_of_year(days);
    case 's': return (int64_t)((pn_int128)days * PN_DAY + second - time.offset);
    case 'H':
    case 'k': return second / 3600;
    case 'I':
    case 'l': return (second / 3600 + 11) % 12 + 1;
    case 'M': return second / 60 % 60;
    default: return second % 60;
    }
}

static char *put_field(char *at, pn_pattern_item item, pn_clock_time time, const pn_date *date) {
    const bool is_pm = time.moment.second >= PN_DAY / 2;
    switch (item.letter) {
    case 'Y': return pn_put_year(at, date->year, item.padding);
    case 'G': return pn_put_year(at, pn_iso_year(time.moment.days), item.padding);
    case 'b':
    case 'B': return put_name(at, pn_month_names[date->month - 1], item.letter == 'b');
    case 'a':
    case 'A': return put_name(at, pn_day_names[pn_weekday(time.moment.days)], item.letter == 'a');
    case 'p': return put_name(at, is_pm ? "PM" : "AM", false);
    case 'P': return put_name(at, is_pm ? "pm" : "am", false);
    case 'f': return put_nanoseconds(at, item, time.moment.nanosecond);
    case 'z':
    case 'Z': return put_zone(at, item, time.offset);
    default: break;
    }
    const int64_t number = number_of(item.letter, time, date);
    if (number < 0) *at++ = '-';
    return pn_put_digits(at, number < 0 ? -(uint64_t)number : (uint64_t)number, item.width,
                         item.padding);
}

char *pn_pattern_write(const pn_pattern *pattern, pn_clock_time time, char *at) {
    const pn_date date = pn_date_from_days(time.moment.days);
    for (const pn_pattern_item *item = pattern->items; item < pattern->items + pattern->count;
         item++) {
        *at = item->byte;
        at = item->letter ? put_field(at, *item, time, &date) : at + 1;
    }
    return at;
}
