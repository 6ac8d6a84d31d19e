/* Reading a time in a pattern. The fields are gathered by their letters, and then made one time. */
#include <strings.h>

#include "expr/time/pattern.h"

typedef struct fields {
    uint64_t found; /* a bit for each letter, from A */
    int64_t values['z' - 'A' + 1];
    pn_bytes zone; /* from its name on */
} fields;

static bool has(const fields *f, char letter) { return f->found >> (letter - 'A') & 1; }
static int64_t get(const fields *f, char letter) {
    return has(f, letter) ? f->values[letter - 'A'] : 0;
}

/* A field that comes twice must agree with itself. */
static bool set(fields *f, char letter, int64_t value) {
    if (has(f, letter)) return get(f, letter) == value;
    f->found |= 1ULL << (letter - 'A');
    f->values[letter - 'A'] = value;
    return true;
}

/* Three letters, and for a long name perhaps the rest. */
static bool take_name(pn_bytes *text, const char *const *names, int count, bool is_long, int *out) {
    for (*out = 0; *out < count && text->size >= 3; ++*out) {
        const size_t size = strlen(names[*out]);
        if (strncasecmp((const char *)text->data, names[*out], 3) != 0) continue;
        const bool has_rest = is_long && text->size >= size &&
                              strncasecmp((const char *)text->data, names[*out], size) == 0;
        pn_skip(text, has_rest ? size : 3);
        return true;
    }
    return false;
}

static bool take_fraction(pn_bytes *text, pn_pattern_item item, fields *f) {
    if (item.has_point && !pn_take_char(text, '.')) return true;
    int64_t value;
    int digits = pn_take_digits(text, item.width ? item.width : PN_NANO_DIGITS, &value);
    if (digits == 0 || digits < item.width) return false;
    while (item.has_point && !item.width && pn_at_digit(*text)) pn_skip(text, 1);
    /* A bare %f counts nanoseconds. */
    for (; (item.has_point || item.width) && digits < PN_NANO_DIGITS; digits++) value *= 10;
    return set(f, 'f', value);
}

static bool take_number(pn_bytes *text, pn_pattern_item item, fields *f) {
    const char letter = item.letter;
    pn_skip_blanks(text);
    const bool may_have_sign = letter == 'Y' || letter == 'G' || letter == 's';
    const bool negative = may_have_sign && pn_take_char(text, '-');
    const bool has_sign = negative || (may_have_sign && pn_take_char(text, '+'));
    int64_t value;
    if (!pn_take_digits(text, letter == 's' ? 16 : has_sign ? 9 : item.width, &value)) return false;
    if (letter == 'u') return value >= 1 && value <= 7 && set(f, 'w', value % 7);
    return set(f,
               letter == 'e'   ? 'd'
               : letter == 'k' ? 'H'
               : letter == 'l' ? 'I'
                               : letter,
               negative ? -value : value);
}

static bool take_item(pn_bytes *text, pn_pattern_item item, fields *f) {
    int index;
    int32_t offset;
    switch (item.letter) {
    case 0:
        if (item.byte != ' ' && (item.byte < '\t' || item.byte > '\r'))
            return pn_take_char(text, item.byte);
        pn_skip_blanks(text);
        return true;
    case 'b':
    case 'B':
        return take_name(text, pn_month_names, 12, item.letter == 'B', &index) &&
               set(f, 'm', index + 1);
    case 'a':
    case 'A':
        return take_name(text, pn_day_names, 7, item.letter == 'A', &index) && set(f, 'w', index);
    case 'p':
    case 'P':
        return pn_take_word(text, "pm") ? set(f, 'p', 12)
                                        : pn_take_word(text, "am") && set(f, 'p', 0);
    case 'f': return take_fraction(text, item, f);
    case 'z': pn_skip_blanks(text); return pn_take_offset(text, &offset) && set(f, 'z', offset);
    case 'Z':
        f->zone = *text;
        while (text->size && *text->data > ' ') pn_skip(text, 1);
        f->zone.size -= text->size;
        return f->zone.size != 0;
    default: return take_number(text, item, f);
    }
}

/* Two digits without a century are from 1970 to 2069. */
static bool find_year(const fields *f, char whole, char last_digits, int64_t *out) {
    const int64_t within = get(f, last_digits), century = has(f, 'C')   ? get(f, 'C')
                                                          : within < 70 ? 20
                                                                        : 19;
    *out = has(f, whole) ? get(f, whole) : century * 100 + within;
    return has(f, whole) || has(f, last_digits);
}

static bool find_day_by_week(const fields *f, int64_t *days) {
    int64_t year;
    if (has(f, 'V') && find_year(f, 'G', 'g', &year)) {
        *days = pn_monday_of(pn_date_to_days((pn_date){year, 1, 4})) + 7 * (get(f, 'V') - 1) +
                (get(f, 'w') + 6) % 7;
        return pn_iso_year(*days) == year;
    }
    if (!find_year(f, 'Y', 'y', &year) || (!has(f, 'U') && !has(f, 'W'))) return false;
    const int64_t first = pn_date_to_days((pn_date){year, 1, 1}), starts_on = !has(f, 'U');
    const int64_t week_one = first + (starts_on - pn_weekday(first) + 7) % 7;
    *days = week_one + 7 * (get(f, starts_on ? 'W' : 'U') - 1) + (get(f, 'w') - starts_on + 7) % 7;
    return pn_date_from_days(*days).year == year;
}

static bool find_day(const fields *f, int64_t *days) {
    int64_t year;
    const bool has_year = find_year(f, 'Y', 'y', &year);
    if (has_year && has(f, 'm') && has(f, 'd')) {
        if (!pn_date_is_valid(year, get(f, 'm'), get(f, 'd'))) return false;
        *days = pn_date_to_days((pn_date){year, (int)get(f, 'm'), (int)get(f, 'd')});
    } else if (has_year && has(f, 'j')) {
        *days = pn_date_to_days((pn_date){year, 1, 1}) + get(f, 'j') - 1;
        if (pn_date_from_days(*days).year != year) return false;
    } else if (!has(f, 'w') || !find_day_by_week(f, days)) {
        return false;
    }
    return !has(f, 'w') || pn_weekday(*days) == get(f, 'w');
}

static bool find_second(const fields *f, int32_t *out) {
    int64_t hour = get(f, 'H');
    if (has(f, 'I')) {
        if (!has(f, 'p') || get(f, 'I') < 1 || get(f, 'I') > 12) return false;
        hour = get(f, 'I') % 12 + get(f, 'p');
    }
    *out = (int32_t)((hour * 60 + get(f, 'M')) * 60 + get(f, 'S'));
    return hour < 24 && get(f, 'M') < 60 && get(f, 'S') < 60 &&
           (!has(f, 'p') || hour / 12 * 12 == get(f, 'p'));
}

bool pn_pattern_read(const pn_pattern *pattern, pn_bytes text, bool needs_date,
                     pn_clock_time *out) {
    fields f;
    f.found = 0;
    f.zone = (pn_bytes){0};
    for (size_t i = 0; i < pattern->count; i++) {
        if (!take_item(&text, pattern->items[i], &f)) return false;
    }
    *out = (pn_clock_time){.moment.nanosecond = (int32_t)get(&f, 'f'),
                           .offset = (int32_t)get(&f, 'z')};
    pn_moment *moment = &out->moment;
    if (text.size) return false;
    if (has(&f, 's')) {
        *moment = pn_moment_at(get(&f, 's'), moment->nanosecond, out->offset);
        return true;
    }
    if ((needs_date && !find_day(&f, &moment->days)) || !find_second(&f, &moment->second))
        return false;
    return !f.zone.size || has(&f, 'z') ||
           (pn_take_zone(&f.zone, moment->days, moment->second, &out->offset) && !f.zone.size);
}
