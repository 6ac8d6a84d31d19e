/* The functions that make dates and times, and those that make text or numbers of them. */
#include <math.h>
#include <time.h>

#include "expr/eval/lanes.h"
#include "expr/functions/cast/cast.h"
#include "expr/functions/time/arithmetic.h"
#include "expr/time/pattern.h"

static pn_type timestamp(pn_time_unit unit, const char *zone) {
    return (pn_type){.id = PN_TIMESTAMP, .unit = unit, .zone = zone};
}

static const pn_type TIME_OF_DAY = {.id = PN_TIME64, .unit = PN_NANO};

/* The variant is the type. A plan has folded these already. */
static pennon_status prepare_clock(pn_binder *b, pn_term **call) {
    const pn_type_id id = (pn_type_id)pn_variant(*call);
    if (b->now == 0) {
        struct timespec now = {0};
        (void)clock_gettime(CLOCK_REALTIME, &now);
        b->now = now.tv_sec * 1000000 + now.tv_nsec / 1000;
    }
    PN_TRY(pn_term_constant(b, timestamp(PN_MICRO, "UTC"), pn_value_number(pn_number_of(b->now, 6)),
                            call));
    if (id == PN_TIMESTAMP) return pn_term_set_result_type(b, *call, timestamp(PN_NANO, NULL));
    return pn_bind_conversion(b, PN_CAST, *call,
                              id == PN_DATE32 ? &PN_TYPE(PN_DATE32) : &TIME_OF_DAY, call);
}

static pennon_status prepare_interval(pn_binder *b, pn_term **call) {
    pn_bytes text;
    pn_interval interval;
    PN_TRY(pn_literal_argument(b, *call, 0, &text));
    if (pn_interval_parse(text, &interval)) return pn_bind_interval(b, interval, call);
    return pn_invalid(b->error, "'%.100s' is not an interval such as '1 day 2 hours'", text.data);
}

static bool make_date(const pn_term *term, const int64_t *args, int64_t *out) {
    (void)term;
    if (args[0] < INT32_MIN || args[0] > INT32_MAX || !pn_date_is_valid(args[0], args[1], args[2]))
        return false;
    *out = pn_date_to_days((pn_date){args[0], (int)args[1], (int)args[2]}) * PN_DAY;
    return true;
}

static bool make_time(const pn_term *term, const int64_t *args, int64_t *out) {
    (void)term;
    if ((uint64_t)args[0] > 23 || (uint64_t)args[1] > 59 || (uint64_t)args[2] > 59) return false;
    *out = (args[0] * 60 + args[1]) * 60 + args[2];
    return true;
}

/* The variant is the type. */
static pennon_status prepare_make(pn_binder *b, pn_term **call) {
    pn_term *term = *call;
    for (size_t i = 0; i < term->count; i++) {
        if (pn_term_family(term->args[i]) > PN_FAMILY_TEXT)
            return pn_wrong_argument(b, term, i, "an integer");
        PN_TRY(pn_bind_cast(b, PN_CAST, term->args[i], PN_TYPE(PN_INT64), &term->args[i]));
    }
    term->type.id = (pn_type_id)pn_variant(term);
    pn_call_on_integers(term, 0, term->type.id == PN_DATE32 ? make_date : make_time);
    return PENNON_OK;
}

/* The patterns of a call's arguments from the second on; one without items is not constant. */
static pennon_status prepare_patterns(pn_binder *b, pn_term *call, const pn_pattern **out) {
    pn_pattern *patterns;
    PN_TRY(PN_BINDER_NEW(b, call->count, &patterns));
    call->data = *out = patterns;
    for (size_t i = 1; i < call->count; i++) {
        if (!pn_term_holds(call->args[i], PN_VALUE_BYTES)) continue;
        const pn_bytes text = call->args[i]->value.bytes;
        pn_pattern_item *room;
        PN_TRY(PN_BINDER_NEW(b, text.size * PN_MOST_PATTERN_ITEMS_A_BYTE + 1, &room));
        PN_TRY(pn_pattern_parse(text, room, &patterns[i], b->error));
    }
    return PENNON_OK;
}

static pennon_status pattern_argument(pn_call *call, const pn_pattern *prepared, size_t i,
                                      pn_pattern *out) {
    enum { LONGEST_PATTERN = 1 << 20 };
    *out = prepared[i];
    if (out->items) return PENNON_OK;
    const pn_bytes text = pn_text_arg(call, i);
    pn_buffer *room = &call->scratch->work[0];
    if (text.size > LONGEST_PATTERN)
        return pn_unsupported(call->error, PENNON_REASON_LIMIT, "a format has more than 1 MiB");
    PN_TRY(pn_buffer_reset(room, text.size * PN_MOST_PATTERN_ITEMS_A_BYTE * sizeof *out->items,
                           call->error));
    return pn_pattern_parse(text, (pn_pattern_item *)room->data, out, call->error);
}

/* The first format that matches counts. */
static pennon_status read_formatted_row(pn_call *call) {
    const pn_type *type = &call->term->type;
    bool has_tried = false;
    for (size_t i = 1; i < call->term->count && call->args->kind != PN_VALUE_NULL; i++) {
        if (call->args[i].kind == PN_VALUE_NULL) continue;
        pn_pattern pattern;
        pn_clock_time time;
        int64_t ticks;
        has_tried = true;
        PN_TRY(pattern_argument(call, call->term->data, i, &pattern));
        if (!pn_pattern_read(&pattern, pn_text_arg(call, 0), type->id == PN_TIMESTAMP, &time))
            continue;
        if (type->id != PN_TIMESTAMP) time.moment.days = time.offset = 0;
        if (pn_ticks_of(time, type->unit, &ticks))
            return pn_call_return(call, pn_value_number(pn_number_of(ticks, pn_type_scale(type))));
    }
    if (!has_tried) return PENNON_OK;
    const pn_bytes text = pn_text_arg(call, 0);
    return pn_invalid(call->error, "'%.*s' is no %s in the format that %s was given",
                      (int)pn_min(text.size, 100), text.data, pn_type_name(type).text,
                      pn_term_name(call->term));
}

/* Makes *call the time that its text has in its formats. With an offset, that is an instant. */
static pennon_status bind_formatted(pn_binder *b, pn_type type, pn_term **call) {
    pn_term *term = *call;
    const pn_pattern *patterns;
    if (pn_term_family(term->args[0]) != PN_FAMILY_TEXT && term->args[0]->type.id != PN_NULL)
        return pn_wrong_argument(b, term, 0, "text, to be read in a format");
    PN_TRY(prepare_patterns(b, term, &patterns));
    PN_TRY(pn_term_start(b, PN_TERM_CALL, type, term->args, term->count, call));
    bool has_offset = type.id == PN_TIMESTAMP;
    for (size_t i = 1; i < term->count; i++) has_offset &= patterns[i].has_offset;
    if (has_offset) (*call)->type.zone = pn_unix_time;
    (*call)->op = term->op;
    (*call)->function = term->function;
    (*call)->row = read_formatted_row;
    (*call)->data = patterns;
    (*call)->takes_nulls = (*call)->can_fail = true;
    return pn_term_finish(b, *call);
}

/* From text, from a time, or from a number of the unit's ticks. */
static pennon_status bind_timestamp(pn_binder *b, pn_time_unit unit, pn_term **call) {
    pn_term *value = (*call)->args[0];
    if ((*call)->count > 1) return bind_formatted(b, timestamp(unit, NULL), call);
    const bool is_number = pn_term_family(value) == PN_FAMILY_NUMBER;
    if (is_number) PN_TRY(pn_bind_cast(b, PN_CAST, value, PN_TYPE(PN_INT64), &value));
    return pn_bind_cast(b, PN_CAST, value,
                        timestamp(unit, is_number || value->type.zone ? pn_unix_time : NULL), call);
}

/* The variant is the unit. */
static pennon_status prepare_in_unit(pn_binder *b, pn_term **call) {
    const pn_time_unit unit = (pn_time_unit)pn_variant(*call);
    PN_TRY(bind_timestamp(b, unit, call));
    return pn_term_with_result_type(b, call, timestamp(unit, NULL));
}

static pennon_status seconds_row(pn_call *call) {
    const pn_value *value = call->args;
    const pn_type *type = &call->term->args[0]->type;
    const bool is_float = value->kind == PN_VALUE_FLOAT,
               is_single = type->id != PN_FLOAT64 && is_float && fabs(value->real) < 0x1p24;
    pn_number micros = {.scale = 6};
    if (!is_float || isfinite(value->real)) {
        const pn_number seconds =
            is_float ? pn_number_from_double(value->real, is_single) : value->number;
        if (pn_number_rescale(&seconds, micros.scale, PN_HALF_AWAY, &micros.digits) &&
            pn_wide_fits(micros.digits, 18))
            return pn_call_return(call, pn_value_number(micros));
    }
    return pn_invalid(call->error, "%s seconds since 1970 are out of range",
                      pn_value_text(value, type).text);
}

/* Seconds since 1970. A fraction is rounded to microseconds. */
static pennon_status bind_seconds(pn_binder *b, pn_term *value, pn_term **out) {
    const bool whole = pn_type_is_whole(&value->type);
    const pn_type type = timestamp(whole ? PN_SECOND : PN_MICRO, "UTC");
    if (whole) return pn_bind_conversion(b, PN_CAST, value, &type, out);
    PN_TRY(pn_term_start(b, PN_TERM_CALL, type, &value, 1, out));
    (*out)->op = PN_OP_CAST;
    (*out)->row = seconds_row;
    (*out)->can_fail = true;
    if (value->type.id >= PN_FLOAT64) (*out)->kernel = pn_rescale_kernel;
    return pn_term_finish(b, *out);
}

/* It keeps the unit that holds the most years, until it leaves as a result. */
static pennon_status prepare_to_timestamp(pn_binder *b, pn_term **call) {
    pn_term **value = &(*call)->args[0];
    if ((*call)->count == 1) PN_TRY(pn_adapt(b, value, &PN_TYPE(PN_TIMESTAMP)));
    const pn_type *type = &(*value)->type;
    if ((*call)->count == 1 && type->id == PN_TIMESTAMP) {
        *call = *value;
    } else if ((*call)->count == 1 && pn_type_family(type) == PN_FAMILY_NUMBER) {
        PN_TRY(bind_seconds(b, *value, call));
    } else {
        PN_TRY(bind_timestamp(b, pn_type_is_date(type) ? PN_SECOND : PN_NANO, call));
    }
    return pn_term_with_result_type(b, call, timestamp(PN_NANO, NULL));
}

static pennon_status prepare_to_unixtime(pn_binder *b, pn_term **call) {
    PN_TRY(bind_timestamp(b, PN_SECOND, call));
    return pn_bind_cast(b, PN_CAST, *call, PN_TYPE(PN_INT64), call);
}

static pennon_status prepare_to_date(pn_binder *b, pn_term **call) {
    pn_term *value = (*call)->args[0];
    if ((*call)->count > 1) {
        PN_TRY(bind_formatted(b, timestamp(PN_SECOND, NULL), call));
        value = *call;
    }
    if (pn_term_family(value) == PN_FAMILY_NUMBER)
        PN_TRY(pn_bind_cast(b, PN_CAST, value, PN_TYPE(PN_INT64), &value));
    return pn_bind_cast(b, PN_CAST, value, PN_TYPE(PN_DATE32), call);
}

static pennon_status prepare_to_time(pn_binder *b, pn_term **call) {
    if ((*call)->count > 1) return bind_formatted(b, TIME_OF_DAY, call);
    return pn_bind_cast(b, PN_CAST, (*call)->args[0], TIME_OF_DAY, call);
}

/* Casts the first argument to a timestamp in the zone that the second names. */
static pennon_status bind_in_zone(pn_binder *b, pn_time_unit unit, pn_term **call) {
    pn_bytes name;
    const pn_zone *zone;
    PN_TRY(pn_literal_argument(b, *call, 1, &name));
    PN_TRY(pn_zone_find_bytes(name, &zone, b->error));
    return pn_bind_cast(b, PN_CAST, (*call)->args[0],
                        timestamp(unit, name.size ? (const char *)name.data : "UTC"), call);
}

static pennon_status prepare_from_unixtime(pn_binder *b, pn_term **call) {
    return (*call)->count == 1 ? prepare_in_unit(b, call) : bind_in_zone(b, PN_SECOND, call);
}

static pennon_status prepare_at_time_zone(pn_binder *b, pn_term **call) {
    if (pn_term_family((*call)->args[0]) != PN_FAMILY_MOMENT)
        return pn_wrong_argument(b, *call, 0, "a date or a timestamp");
    PN_TRY(bind_in_zone(b, pn_unit_of(&(*call)->args[0]->type), call));
    return pn_term_with_result_type(b, call, timestamp(PN_NANO, (*call)->type.zone));
}

static bool to_local_time(const pn_term *term, const int64_t *args, int64_t *out) {
    const pn_time_unit unit = term->type.unit;
    const int32_t offset = pn_zone_offset(term->data, pn_ticks_to_seconds(args[0], unit));
    return !__builtin_add_overflow(args[0], offset * pn_ticks_per_second(unit), out);
}

static pennon_status prepare_to_local_time(pn_binder *b, pn_term **call) {
    const pn_term *time = (*call)->args[0];
    const pn_zone *zone;
    if (pn_term_family(time) != PN_FAMILY_MOMENT)
        return pn_wrong_argument(b, *call, 0, "a timestamp");
    PN_TRY(pn_zone_find(time->type.zone, &zone, b->error));
    (*call)->data = zone;
    (*call)->type = timestamp(pn_unit_of(&time->type), NULL);
    return pn_term_set_result_type(b, *call, timestamp(pn_unit_of(pn_result_type(time)), NULL));
}

typedef struct formatting {
    const pn_pattern *patterns;
    const pn_zone *zone;
} formatting;

static pennon_status to_char_row(pn_call *call) {
    const formatting *how = call->term->data;
    const pn_type *type = &call->term->args[0]->type;
    pn_pattern pattern;
    uint8_t *room;
    PN_TRY(pattern_argument(call, how->patterns, 1, &pattern));
    if (pattern.has_date && pn_type_family(type) == PN_FAMILY_TIME)
        return pn_invalid(call->error, "a time of day has no date to format");
    PN_TRY(pn_call_extend_text(call, pattern.count * PN_LONGEST_PATTERN_ITEM, &room));
    return pn_call_end_text(
        call, (uint8_t *)pn_pattern_write(&pattern, pn_clock_of(&call->args->number, how->zone),
                                          (char *)room));
}

static pennon_status prepare_to_char(pn_binder *b, pn_term **call) {
    const pn_type *type = &(*call)->args[0]->type;
    if (type->id == PN_DURATION)
        return pn_unsupported(
            b->error, PENNON_REASON_FILTER,
            "to_char of a duration is not supported; CAST gives its seconds as text");
    formatting *how;
    PN_TRY(PN_BINDER_NEW(b, 1, &how));
    PN_TRY(prepare_patterns(b, *call, &how->patterns));
    (*call)->data = how;
    return pn_zone_find(type->zone, &how->zone, b->error);
}

#define CLOCK(type) "", .prepare = prepare_clock, .variant = (type), .is_clock = true
/* A null format is passed over. */
#define FROM_TEXT(how) "a|t*", .prepare = (how), .takes_nulls = true

const pn_function pn_time_functions[] = {
    {"now", CLOCK(PN_TIMESTAMP), .aliases = "current_timestamp"},
    {"current_date", CLOCK(PN_DATE32), .aliases = "today"},
    {"current_time", CLOCK(PN_TIME64)},
    {"interval", "t", .prepare = prepare_interval},
    {"make_date", "aaa", .prepare = prepare_make, .variant = PN_DATE32, .can_fail = true},
    {"make_time", "aaa", .prepare = prepare_make, .variant = PN_TIME32, .can_fail = true},
    {"to_date", FROM_TEXT(prepare_to_date)},
    {"to_time", FROM_TEXT(prepare_to_time)},
    {"to_timestamp", FROM_TEXT(prepare_to_timestamp)},
    {"to_timestamp_seconds", FROM_TEXT(prepare_in_unit), .variant = PN_SECOND},
    {"to_timestamp_millis", FROM_TEXT(prepare_in_unit), .variant = PN_MILLI},
    {"to_timestamp_micros", FROM_TEXT(prepare_in_unit), .variant = PN_MICRO},
    {"to_timestamp_nanos", FROM_TEXT(prepare_in_unit), .variant = PN_NANO},
    {"to_unixtime", FROM_TEXT(prepare_to_unixtime)},
    {"from_unixtime", "i|t", .prepare = prepare_from_unixtime, .variant = PN_SECOND},
    {"at_time_zone", "mt", .prepare = prepare_at_time_zone},
    {"to_local_time", "m", .prepare = prepare_to_local_time, .on_integers = to_local_time,
     .can_fail = true},
    {"to_char", "ms", PN_GIVES_STRING, to_char_row, prepare_to_char, .aliases = "date_format",
     .can_fail = true},
    {0},
};
