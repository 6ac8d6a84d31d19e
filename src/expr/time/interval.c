#include "expr/time/interval.h"

enum { BILLION = 1000000000 };

#define ADD_TO(total, amount) (!__builtin_add_overflow(*(total), amount, total))

/* The amount is in billionths of the unit. What is left of one unit goes to the next smaller. */
static bool add_amount(pn_interval *sum, pn_int128 amount, pn_time_part unit) {
    static const int32_t months[] = {1200, 120, 12, 3, 1};
    if (unit <= PN_PART_MONTH) {
        amount *= months[unit];
        if (!ADD_TO(&sum->months, amount / BILLION)) return false;
        if (unit != PN_PART_MONTH) return true;
        return add_amount(sum, amount % BILLION * 30, PN_PART_DAY);
    }
    if (unit == PN_PART_WEEK) return add_amount(sum, amount * 7, PN_PART_DAY);
    if (unit == PN_PART_DAY) {
        if (!ADD_TO(&sum->days, amount / BILLION)) return false;
        amount %= BILLION;
    }
    return !__builtin_mul_overflow(amount, pn_nanoseconds_in(unit), &amount) &&
           ADD_TO(&sum->nanoseconds, amount / BILLION);
}

static bool take_amount(pn_bytes *text, pn_int128 *out) {
    const pn_int128 most = (pn_int128)INT64_MAX * BILLION;
    pn_bytes digits = *text;
    if (!pn_take_char(text, '-')) (void)pn_take_char(text, '+');
    while (pn_at_digit(*text) || (text->size && *text->data == '.')) pn_skip(text, 1);
    digits.size -= text->size;
    pn_number number;
    pn_wide billionths;
    if (pn_number_parse(digits, &number) == PN_NOT_A_NUMBER ||
        !pn_number_rescale(&number, PN_NANO_DIGITS, PN_TRUNCATE, &billionths))
        return false;
    *out = (pn_int128)billionths.low;
    return pn_wide_between(billionths, -most, most);
}

bool pn_interval_parse(pn_bytes text, pn_interval *out) {
    *out = (pn_interval){0};
    do {
        pn_int128 amount;
        pn_time_part unit = PN_PART_SECOND;
        pn_skip_blanks(&text);
        if (!take_amount(&text, &amount)) return false;
        pn_skip_blanks(&text);
        if (text.size &&
            (!pn_time_part_find(pn_take_letters(&text), &unit) || unit > PN_PART_NANOSECOND))
            return false;
        if (!add_amount(out, amount, unit)) return false;
        pn_skip_blanks(&text);
    } while (text.size);
    return true;
}

bool pn_interval_add(pn_interval *sum, const pn_interval *other, int64_t times) {
    return ADD_TO(&sum->months, (pn_int128)other->months * times) &&
           ADD_TO(&sum->days, (pn_int128)other->days * times) &&
           ADD_TO(&sum->nanoseconds, (pn_int128)other->nanoseconds * times);
}

pn_time_unit pn_interval_unit(const pn_interval *interval) {
    pn_time_unit unit = PN_SECOND;
    while (interval->nanoseconds % pn_ticks_per_second(PN_NANO - unit)) unit++;
    return unit;
}

bool pn_interval_shift(const pn_interval *interval, int64_t ticks, pn_time_unit unit,
                       const pn_zone *zone, int64_t *out) {
    pn_int128 shift = pn_ticks_to_seconds(interval->nanoseconds, PN_NANO - unit);
    if (interval->months || (zone && interval->days)) {
        pn_moment moment = pn_clock_at(ticks, unit, zone).moment;
        if (interval->months) moment.days = pn_add_months(moment.days, interval->months);
        moment.days += interval->days;
        if (!pn_ticks_on_clock(moment, zone, unit, &ticks)) return false;
    } else {
        shift += (pn_int128)interval->days * (pn_int128)(PN_DAY * pn_ticks_per_second(unit));
    }
    return !__builtin_add_overflow(ticks, shift, out);
}
