/* Taking times apart, and rounding them down. Their fields are those on the clock of their zone. */
#include <math.h>

#include "expr/eval/lanes.h"
#include "expr/functions/time/arithmetic.h"

typedef struct part_choice {
    pn_time_part part;
    pn_time_unit unit;
    const pn_zone *zone;
    int64_t step; /* in ticks, or for date_bin() perhaps in months */
} part_choice;

static int64_t nanosecond_of_day(pn_moment moment) {
    return moment.second * 1000000000LL + moment.nanosecond;
}

static int64_t part_of(pn_moment moment, pn_time_part part) {
    switch (part) {
    case PN_PART_YEAR: return pn_date_from_days(moment.days).year;
    case PN_PART_QUARTER: return (pn_date_from_days(moment.days).month + 2) / 3;
    case PN_PART_MONTH: return pn_date_from_days(moment.days).month;
    case PN_PART_WEEK: return pn_iso_week(moment.days);
    case PN_PART_DAY: return pn_date_from_days(moment.days).day;
    case PN_PART_HOUR: return moment.second / 3600;
    case PN_PART_MINUTE: return moment.second / 60 % 60;
    case PN_PART_SECOND: return moment.second % 60;
    case PN_PART_MILLISECOND: return moment.second % 60 * 1000 + moment.nanosecond / 1000000;
    case PN_PART_MICROSECOND: return moment.second % 60 * 1000000 + moment.nanosecond / 1000;
    case PN_PART_NANOSECOND: return moment.second % 60 * 1000000000LL + moment.nanosecond;
    case PN_PART_DOW: return pn_weekday(moment.days);
    case PN_PART_ISODOW: return pn_weekday(moment.days - 1) + 1;
    case PN_PART_DOY: return pn_day_of_year(moment.days);
    default: return pn_iso_year(moment.days);
    }
}

static bool date_part(const pn_term *term, const int64_t *args, int64_t *out) {
    const part_choice *choice = term->data;
    *out = part_of(pn_clock_at(args[0], choice->unit, choice->zone).moment, choice->part);
    return true;
}

/* How many whole ones it lasts. */
static bool duration_part(const pn_term *term, const int64_t *args, int64_t *out) {
    const part_choice *choice = term->data;
    if (choice->step) {
        *out = args[0] / choice->step;
        return true;
    }
    return !__builtin_mul_overflow(
        args[0], pn_ticks_per_second(PN_NANO - choice->unit) / pn_nanoseconds_in(choice->part),
        out);
}

static pennon_status epoch_row(pn_call *call) {
    return pn_call_return(call, pn_value_float(pn_number_to_double(&call->args[1].number)));
}

/* One division of two exact numbers rounds once. */
static bool epoch_kernel(const pn_term *term, const pn_array *const *args, pn_array *out) {
    const double per_second = (double)pn_ticks_per_second(((const part_choice *)term->data)->unit);
    double *seconds = (double *)out->values.data;
    bool is_exact = true;
    pn_load_doubles(args[1], &term->args[1]->type, 0, out->length, seconds);
    for (size_t i = 0; i < out->length; i++) {
        is_exact &= fabs(seconds[i]) < 0x1p53;
        seconds[i] /= per_second;
    }
    return is_exact;
}

static int64_t first_day_of(int64_t days, pn_time_part part) {
    if (part == PN_PART_DAY) return days;
    if (part == PN_PART_WEEK) return pn_monday_of(days);
    const pn_date date = pn_date_from_days(days);
    const int month = part == PN_PART_YEAR      ? 1
                      : part == PN_PART_QUARTER ? (date.month - 1) / 3 * 3 + 1
                                                : date.month;
    return pn_date_to_days((pn_date){date.year, month, 1});
}

/* An hour that the clock shows twice is two hours, each with its own start. */
static bool date_trunc(const pn_term *term, const int64_t *args, int64_t *out) {
    const part_choice *choice = term->data;
    const pn_moment moment = pn_clock_at(args[0], choice->unit, choice->zone).moment;
    if (choice->part <= PN_PART_DAY)
        return pn_ticks_on_clock((pn_moment){.days = first_day_of(moment.days, choice->part)},
                                 choice->zone, choice->unit, out);
    const int64_t excess = nanosecond_of_day(moment) % pn_nanoseconds_in(choice->part);
    return !__builtin_sub_overflow(args[0], pn_ticks_to_seconds(excess, PN_NANO - choice->unit),
                                   out);
}

/* To a multiple of the step after args[1], which is 0 if there is none. */
static bool floor_ticks(const pn_term *term, const int64_t *args, int64_t *out) {
    const part_choice *choice = term->data;
    int64_t since;
    return !__builtin_sub_overflow(args[0], args[1], &since) &&
           !__builtin_sub_overflow(args[0], pn_floor_remainder(since, choice->step), out);
}

static pennon_status choose_part(pn_binder *b, pn_term *call, pn_time_part last,
                                 part_choice **out) {
    const pn_type *type = &call->args[1]->type;
    pn_bytes name;
    pn_time_part part;
    PN_TRY(pn_literal_argument(b, call, 0, &name));
    if (!pn_time_part_find(name, &part) || part < PN_PART_YEAR || part > last)
        return pn_invalid(
            b->error,
            "'%.40s' is not a part of a time; the parts are year, quarter, month, week, "
            "day, hour, minute, second, millisecond, microsecond, nanosecond%s",
            name.data, last == PN_PART_EPOCH ? ", dow, isodow, doy, isoyear, epoch" : "");
    const pn_family family = pn_type_family(type);
    const pn_time_part longest = family == PN_FAMILY_TIME ? PN_PART_HOUR : PN_PART_WEEK;
    if (family != PN_FAMILY_MOMENT && part != PN_PART_EPOCH &&
        (part < longest || part > PN_PART_NANOSECOND ||
         (family == PN_FAMILY_DURATION && last != PN_PART_EPOCH)))
        return pn_wrong_argument(b, call, 1, "a date or a timestamp");
    PN_TRY(PN_BINDER_NEW(b, 1, out));
    call->data = *out;
    **out = (part_choice){part, .unit = pn_unit_of(type)};
    if (part >= PN_PART_WEEK && part <= PN_PART_NANOSECOND)
        (*out)->step = pn_ticks_to_seconds(pn_nanoseconds_in(part), PN_NANO - (*out)->unit);
    const bool is_same_in_every_zone =
        part == PN_PART_EPOCH || (part > PN_PART_SECOND && last != PN_PART_EPOCH);
    return is_same_in_every_zone ? PENNON_OK : pn_zone_find(type->zone, &(*out)->zone, b->error);
}

static pennon_status prepare_date_part(pn_binder *b, pn_term **call) {
    pn_term *term = *call;
    part_choice *choice = NULL;
    PN_TRY(choose_part(b, term, PN_PART_EPOCH, &choice));
    if (choice->part == PN_PART_EPOCH || choice->part == PN_PART_NANOSECOND)
        term->result_type = NULL;
    if (choice->part == PN_PART_EPOCH) {
        term->type.id = PN_FLOAT64;
        term->kernel = epoch_kernel;
        return PENNON_OK;
    }
    const bool of_duration = term->args[1]->type.id == PN_DURATION;
    term->can_fail = of_duration && !choice->step;
    pn_call_on_integers(term, 1, of_duration ? duration_part : date_part);
    return PENNON_OK;
}

static pennon_status compare_with_new_year(pn_binder *b, pn_op op, pn_term *time, int64_t year,
                                           pn_term **out) {
    const pn_value day = pn_value_integer(pn_date_to_days((pn_date){year, 1, 1}) * PN_DAY);
    PN_TRY(pn_term_constant(b, PN_TYPE(PN_DATE32), day, out));
    return pn_bind_comparison(b, op, time, *out, out);
}

/* Other zones than UTC are left out: a clock that was put back across a midnight splits the year.
 */
pennon_status pn_bind_year_comparison(pn_binder *b, pn_op op, const pn_term *part,
                                      const pn_term *constant, pn_term **out) {
    const part_choice *choice = part->data;
    if (part->on_integers != date_part || choice->part != PN_PART_YEAR || choice->zone ||
        !pn_term_holds(constant, PN_VALUE_NUMBER) || constant->value.number.scale != 0 ||
        !pn_wide_between(constant->value.number.digits, -9999, 9999))
        return PENNON_OK;
    const int64_t year = pn_value_to_index(&constant->value);
    pn_term *time = part->args[0], *ends[2];
    if (op != PN_OP_EQUAL) {
        const bool from_next = op == PN_OP_GREATER || op == PN_OP_LESS_EQUAL;
        const bool is_before = op == PN_OP_LESS || op == PN_OP_LESS_EQUAL;
        return compare_with_new_year(b, is_before ? PN_OP_LESS : PN_OP_GREATER_EQUAL, time,
                                     year + from_next, out);
    }
    PN_TRY(compare_with_new_year(b, PN_OP_GREATER_EQUAL, time, year, &ends[0]));
    PN_TRY(compare_with_new_year(b, PN_OP_LESS, time, year + 1, &ends[1]));
    return pn_bind_connective(b, PN_TERM_AND, ends, 2, out);
}

static const pn_type NANOSECONDS = {.id = PN_TIMESTAMP, .unit = PN_NANO};

static void give_same_time(pn_term *call, const pn_term *time) {
    call->type = time->type;
    call->result_type = pn_type_is_date(&time->type) ? &NANOSECONDS : time->result_type;
}

static pennon_status prepare_date_trunc(pn_binder *b, pn_term **call) {
    pn_term *term = *call;
    part_choice *choice = NULL;
    PN_TRY(choose_part(b, term, PN_PART_NANOSECOND, &choice));
    give_same_time(term, term->args[1]);
    if (choice->step == 0) choice->step = 1;
    pn_call_on_integers(term, 1,
                        !choice->zone && choice->part >= PN_PART_DAY ? floor_ticks : date_trunc);
    return PENNON_OK;
}

static bool floor_months(const pn_term *term, const int64_t *args, int64_t *out) {
    const part_choice *choice = term->data;
    pn_clock_time start = pn_clock_at(args[1], choice->unit, NULL);
    const int64_t origin_day = start.moment.days;
    const pn_date origin = pn_date_from_days(origin_day),
                  date = pn_date_from_days(pn_clock_at(args[0], choice->unit, NULL).moment.days);
    int64_t months = (date.year - origin.year) * 12 + date.month - origin.month;
    for (months -= pn_floor_remainder(months, choice->step);; months -= choice->step) {
        start.moment.days = pn_add_months(origin_day, months);
        if (!pn_ticks_of(start, choice->unit, out)) return false;
        if (*out <= args[0]) return true;
    }
}

/* As in Lance, bins are counted in UTC whatever the zone. */
static pennon_status prepare_date_bin(pn_binder *b, pn_term **call) {
    pn_term *term = *call, **time = &term->args[1];
    pn_interval step;
    if (!pn_interval_of(term->args[0], &step))
        return pn_wrong_argument(b, term, 0, "a literal interval");
    if ((*time)->type.id == PN_DURATION)
        return pn_wrong_argument(b, term, 1, "a date or a timestamp");
    pn_type type = (*time)->type;
    give_same_time(term, *time);
    type.unit = pn_max(pn_unit_of(&type), pn_interval_unit(&step));
    type.id = pn_type_family(&type) == PN_FAMILY_MOMENT ? PN_TIMESTAMP
              : type.unit > PN_MILLI                    ? PN_TIME64
                                                        : PN_TIME32;
    term->type = type;
    if (type.zone && !term->result_type)
        PN_TRY(pn_term_set_result_type(
            b, term, (pn_type){PN_TIMESTAMP, .unit = PN_NANO, .zone = type.zone}));
    for (size_t i = 1; i < term->count; i++)
        PN_TRY(pn_bind_conversion(b, PN_IMPLICIT, term->args[i], &type, &term->args[i]));

    part_choice *choice;
    PN_TRY(PN_BINDER_NEW(b, 1, &choice));
    term->data = choice;
    choice->unit = type.unit;
    choice->step = step.months;
    const bool fits = step.months ? !step.days && !step.nanoseconds && type.id == PN_TIMESTAMP
                                  : pn_interval_shift(&step, 0, type.unit, NULL, &choice->step);
    if (!fits || choice->step <= 0)
        return pn_invalid(b->error,
                          "date_bin needs a positive interval, of months alone or without any");
    pn_call_on_integers(term, 1, step.months ? floor_months : floor_ticks);
    return PENNON_OK;
}

const pn_function pn_time_part_functions[] = {
    {"date_part", "tm", PN_GIVES_INT32, epoch_row, prepare_date_part, .aliases = "datepart"},
    {"date_trunc", "tm", .prepare = prepare_date_trunc, .aliases = "datetrunc", .can_fail = true},
    {"date_bin", "vm|m", .prepare = prepare_date_bin, .can_fail = true},
    {0},
};
