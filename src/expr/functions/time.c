/* The functions on dates and times. Their fields are those on the clock of the value's zone. */
#include <time.h>

#include "expr/calendar.h"
#include "expr/functions/function.h"

typedef enum time_part {
    YEAR,
    QUARTER,
    MONTH,
    WEEK,
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    MILLISECOND,
    MICROSECOND,
    NANOSECOND,
    DAY_OF_WEEK, /* these three cannot be truncated to */
    DAY_OF_YEAR,
    EPOCH
} time_part;

static const char *const PARTS[] = {"year",       "quarter", "month",  "week",        "day",
                                    "hour",       "minute",  "second", "millisecond", "microsecond",
                                    "nanosecond", "dow",     "doy",    "epoch"};

/* From HOUR to NANOSECOND. */
static int64_t nanoseconds_in(time_part part) {
    static const int64_t sizes[] = {3600000000000, 60000000000, 1000000000, 1000000, 1000, 1};
    return sizes[part - HOUR];
}

typedef struct part_choice {
    time_part part;
    int32_t offset; /* of the zone */
} part_choice;

static int64_t days_since_monday(int64_t days) { return ((days + 3) % 7 + 7) % 7; }

static int64_t days_into_year(int64_t days) {
    return days - pn_date_to_days((pn_date){pn_date_from_days(days).year, 1, 1});
}

static int64_t nanosecond_of_day(pn_moment moment) {
    return moment.second * nanoseconds_in(SECOND) + moment.nanosecond;
}

static int64_t part_of(pn_moment moment, time_part part) {
    switch (part) {
    case YEAR: return pn_date_from_days(moment.days).year;
    case QUARTER: return (pn_date_from_days(moment.days).month + 2) / 3;
    case MONTH: return pn_date_from_days(moment.days).month;
    case WEEK: /* by ISO 8601 a week belongs to the year of its Thursday */
        return days_into_year(moment.days - days_since_monday(moment.days) + 3) / 7 + 1;
    case DAY: return pn_date_from_days(moment.days).day;
    case HOUR: return moment.second / 3600;
    case MINUTE: return moment.second / 60 % 60;
    case DAY_OF_WEEK: return (days_since_monday(moment.days) + 1) % 7;
    case DAY_OF_YEAR: return days_into_year(moment.days) + 1;
    default: return nanosecond_of_day(moment) % nanoseconds_in(MINUTE) / nanoseconds_in(part);
    }
}

static pennon_status date_part_row(pn_call *call) {
    const part_choice *choice = call->term->data;
    const pn_number *seconds = &call->args[1].number;
    if (choice->part == EPOCH)
        return pn_call_return(call, pn_value_float(pn_number_to_double(seconds)));
    return pn_call_return(
        call, pn_value_integer(part_of(pn_moment_of(seconds, choice->offset), choice->part)));
}

/* The same from stored ticks, in 64 bits. */
static bool date_part_kernel(const pn_term *term, const pn_array *const *args, pn_array *out) {
    const part_choice *choice = term->data;
    const pn_type *type = &term->args[1]->type;
    const int64_t per_second = pn_ticks_per_second(type->unit), per_day = PN_DAY * per_second;
    for (size_t i = 0; i < out->length; i++) {
        pn_moment moment = {0};
        if (type->id == PN_DATE32) {
            moment.days = ((const int32_t *)args[1]->values.data)[i];
        } else {
            int64_t ticks = ((const int64_t *)args[1]->values.data)[i];
            if (__builtin_add_overflow(ticks, choice->offset * per_second, &ticks)) return false;
            int64_t rest = ticks % per_day;
            moment.days = ticks / per_day - (rest < 0);
            if (rest < 0) rest += per_day;
            moment.second = (int32_t)(rest / per_second);
            moment.nanosecond =
                (int32_t)(rest % per_second * (nanoseconds_in(SECOND) / per_second));
        }
        ((int64_t *)out->values.data)[i] = part_of(moment, choice->part);
    }
    return true;
}

static int64_t first_day_of(int64_t days, time_part part) {
    if (part >= DAY) return days;
    if (part == WEEK) return days - days_since_monday(days);
    pn_date date = pn_date_from_days(days);
    int month = part == YEAR ? 1 : part == QUARTER ? (date.month - 1) / 3 * 3 + 1 : date.month;
    return pn_date_to_days((pn_date){date.year, month, 1});
}

static pennon_status date_trunc_row(pn_call *call) {
    const part_choice *choice = call->term->data;
    pn_moment moment = pn_moment_of(&call->args[1].number, choice->offset);
    int64_t time = choice->part < HOUR ? 0 : nanosecond_of_day(moment);
    if (time) time -= time % nanoseconds_in(choice->part);
    pn_int128 midnight =
        (pn_int128)first_day_of(moment.days, choice->part) * PN_DAY - choice->offset;
    return pn_call_return(
        call, pn_value_number(pn_number_of(midnight * nanoseconds_in(SECOND) + time, 9)));
}

static pennon_status find_part(pn_binder *b, const pn_term *call, time_part *out) {
    if (!pn_term_holds(call->args[0], PN_VALUE_BYTES))
        return pn_invalid(b->error, "argument 1 of '%s' must be a literal such as 'year'",
                          pn_op_name(call->op));
    pn_bytes name = call->args[0]->value.bytes;
    if (name.size && (name.data[name.size - 1] | 0x20) == 's') name.size--;
    time_part last = call->op == PN_OP_DATE_TRUNC ? NANOSECOND : EPOCH;
    for (*out = YEAR; *out <= last; ++*out) {
        if (pn_is_word(name, PARTS[*out])) return PENNON_OK;
    }
    return pn_invalid(b->error,
                      "'%.40s' is not a part of a time; the parts are year, quarter, month, week, "
                      "day, hour, minute, second, millisecond, microsecond, nanosecond%s",
                      (const char *)name.data, last == EPOCH ? ", dow, doy, epoch" : "");
}

static pennon_status prepare_part(pn_binder *b, pn_term **call) {
    pn_term *term = *call;
    part_choice *choice = PN_NEW(b->arena, part_choice, 1);
    if (!choice) return pn_out_of_memory(b->error);
    term->data = choice;
    PN_TRY(find_part(b, term, &choice->part));
    if (pn_is_string(term->args[1]->type.id))
        PN_TRY(pn_bind_function(b, PN_OP_TO_TIMESTAMP, &term->args[1], 1, &term->args[1]));

    const pn_type *type = &term->args[1]->type;
    time_part part = choice->part;
    bool of_clock = (part >= HOUR && part <= NANOSECOND) || part == EPOCH;
    if (pn_type_family(type) != PN_FAMILY_MOMENT &&
        !(pn_type_family(type) == PN_FAMILY_TIME && of_clock) &&
        !(type->id == PN_DURATION && part == EPOCH))
        return pn_wrong_argument(b, term, 1, "a date or a timestamp");
    if (term->op == PN_OP_DATE_TRUNC) term->type = *type;
    if (part == EPOCH) term->type.id = PN_FLOAT64;
    if (term->type.id == PN_INT64 && (type->id == PN_DATE32 || type->id == PN_TIMESTAMP))
        term->kernel = date_part_kernel;
    if (of_clock && part > SECOND && (part == EPOCH || term->op == PN_OP_DATE_TRUNC))
        return PENNON_OK; /* the same in every zone */
    return pn_require_offset(b, type, pn_op_name(term->op), &choice->offset);
}

/* A plan has folded these already. */
static pennon_status prepare_clock(pn_binder *b, pn_term **call) {
    if (b->now == 0) {
        struct timespec now = {0};
        (void)clock_gettime(CLOCK_REALTIME, &now);
        b->now = now.tv_sec * 1000000 + now.tv_nsec / 1000;
    }
    pn_number now = pn_number_of(b->now, 6);
    if ((*call)->op == PN_OP_CURRENT_DATE)
        return pn_term_constant(b, PN_TYPE(PN_DATE32),
                                pn_value_integer(pn_moment_of(&now, 0).days * PN_DAY), call);
    return pn_term_constant(b, (pn_type){.id = PN_TIMESTAMP, .unit = PN_MICRO, .zone = "UTC"},
                            pn_value_number(now), call);
}

static pennon_status from_epoch_row(pn_call *call) { return pn_call_return(call, call->args[0]); }

static pennon_status prepare_to_timestamp(pn_binder *b, pn_term **call) {
    pn_term *term = *call, **value = &term->args[0];
    PN_TRY(pn_adapt(b, value, &PN_TYPE(PN_TIMESTAMP)));
    const pn_type *type = &(*value)->type;
    if (type->id == PN_TIMESTAMP) {
        *call = *value;
        return PENNON_OK;
    }
    if (pn_type_family(type) != PN_FAMILY_NUMBER) {
        pn_type target = {.id = PN_TIMESTAMP, .unit = pn_type_is_date(type) ? PN_SECOND : PN_NANO};
        return pn_bind_cast(b, PN_OP_CAST, *value, target, call);
    }
    /* Seconds since 1970, by way of a decimal that rounds them and bounds them. */
    bool whole = pn_type_is_whole(type);
    term->type = (pn_type){.id = PN_TIMESTAMP, .unit = whole ? PN_SECOND : PN_MICRO, .zone = "UTC"};
    return pn_bind_cast(b, PN_OP_CAST, *value, pn_decimal_type(whole ? 18 : 12, whole ? 0 : 6),
                        value);
}

static pennon_status prepare_to_date(pn_binder *b, pn_term **call) {
    return pn_bind_cast(b, PN_OP_CAST, (*call)->args[0], PN_TYPE(PN_DATE32), call);
}

const pn_function pn_time_functions[] = {
    {PN_OP_NOW, "", PN_TIMESTAMP, .prepare = prepare_clock},
    {PN_OP_CURRENT_DATE, "", PN_DATE32, .prepare = prepare_clock},
    {PN_OP_DATE_PART, "ta", PN_INT64, date_part_row, .prepare = prepare_part},
    {PN_OP_DATE_TRUNC, "ta", PN_TIMESTAMP, date_trunc_row, prepare_part, .can_fail = true},
    {PN_OP_TO_TIMESTAMP, "a", PN_TIMESTAMP, from_epoch_row, .prepare = prepare_to_timestamp},
    {PN_OP_TO_DATE, "a", PN_DATE32, .prepare = prepare_to_date},
    {0},
};
