/* CAST and TRY_CAST. Fractions are cut off for integers, rounded half away from zero for decimals,
 * and rounded down for times. An integer stands for the ticks of a date or a time. */
#include "expr/functions/cast/cast.h"

#include <math.h>
#include <stdio.h>

#include "base/utf8.h"
#include "expr/eval/lanes.h"

const char pn_unix_time[] = "UTC";

/* Between times, and between times and integers. */
static bool convert_time(pn_number *number, const pn_type *from, const pn_type *to,
                         const pn_cast *cast) {
    pn_wide ticks;
    if (pn_type_family(from) == PN_FAMILY_NUMBER) {
        if (!pn_wide_between(number->digits, INT64_MIN, INT64_MAX)) return false;
        *number = pn_number_from_ticks(number->digits, to);
    } else if (pn_type_family(to) == PN_FAMILY_NUMBER) {
        if (!pn_number_to_ticks(number, from, PN_FLOOR, &ticks)) return false;
        *number = (pn_number){ticks, 0};
    } else if (from->id == PN_TIMESTAMP && to->id != PN_TIMESTAMP) {
        if (!pn_number_rescale(number, 0, PN_FLOOR, &ticks)) return false;
        pn_moment moment =
            pn_moment_of(number, pn_zone_offset(cast->from_zone, (int64_t)ticks.low));
        *number = pn_type_is_date(to)
                      ? pn_number_of((pn_int128)moment.days * PN_DAY, 0)
                      : pn_number_of(moment.second * 1000000000LL + moment.nanosecond, 9);
    } else if (cast->to_zone) {
        *number = pn_seconds_on_clock(*number, cast->to_zone);
    }
    return true;
}

/* The same on ticks, for a kernel. */
static bool convert_ticks(const pn_term *term, const int64_t *args, int64_t *out) {
    const pn_cast *cast = term->data;
    const pn_type *from = &term->args[0]->type, *to = &term->type;
    if (pn_is_integer(from->id))
        return !__builtin_mul_overflow(args[0], to->id == PN_DATE32 ? PN_DAY : 1, out);
    if (pn_is_integer(to->id)) {
        *out = from->id == PN_DATE32 ? args[0] / PN_DAY : args[0];
        return true;
    }
    pn_moment moment = pn_clock_at(args[0], pn_unit_of(from), cast->from_zone).moment;
    if (pn_type_is_date(to)) moment.second = moment.nanosecond = 0;
    if (from->id == PN_TIMESTAMP && (to->id == PN_TIME32 || to->id == PN_TIME64)) moment.days = 0;
    return pn_ticks_on_clock(moment, cast->to_zone, pn_unit_of(to), out);
}

static bool change_unit(const pn_term *term, const int64_t *args, int64_t *out) {
    const pn_time_unit from = term->args[0]->type.unit, to = term->type.unit;
    if (to >= from) return !__builtin_mul_overflow(args[0], pn_ticks_per_second(to - from), out);
    *out = pn_ticks_to_seconds(args[0], from - to);
    return true;
}

/* Rounds a number or a float to an exact type; false if it does not fit. */
static bool fit_exact(pn_value *value, const pn_type *from, const pn_type *to) {
    if (value->kind == PN_VALUE_FLOAT) {
        if (!isfinite(value->real)) return false;
        bool is_single = from->id != PN_FLOAT64 && fabs(value->real) < 0x1p24;
        *value = pn_value_number(is_single ? pn_number_from_double(value->real, true)
                                           : pn_number_from_double_whole(value->real));
    }
    pn_rounding rounding = pn_is_integer(to->id)   ? PN_TRUNCATE
                           : pn_is_decimal(to->id) ? PN_HALF_AWAY
                                                   : PN_FLOOR;
    pn_wide ticks, low, high;
    pn_type_bounds(to, &low, &high);
    if (!pn_number_to_ticks(&value->number, to, rounding, &ticks) ||
        pn_wide_compare(ticks, low) < 0 || pn_wide_compare(ticks, high) > 0)
        return false;
    if (to->id == PN_DATE64 && !pn_type_is_whole(from))
        ticks = pn_wide_of((pn_int128)ticks.low -
                           pn_floor_remainder((int64_t)ticks.low, PN_DAY * 1000));
    value->number = pn_number_from_ticks(ticks, to);
    return !pn_is_decimal(to->id) || pn_wide_fits(ticks, to->precision);
}

/* To any type but text and bytes. */
static bool convert(pn_value *value, const pn_type *from, const pn_type *to, const pn_cast *cast) {
    bool from_text = value->kind == PN_VALUE_BYTES;
    if (from_text && !pn_read_text(value->bytes, to, cast->to_zone, value)) return false;
    if (value->kind == PN_VALUE_BOOL) *value = pn_value_integer(value->truth);
    bool has_time = from->id >= PN_DATE32 || to->id >= PN_DATE32;
    if (has_time && !from_text && !convert_time(&value->number, from, to, cast)) return false;
    if (pn_type_is_exact(to)) return fit_exact(value, from, to);
    const double real = pn_value_to_double(value);
    const double rounded = to->id == PN_FLOAT16   ? pn_half_to_float(pn_half_of(real))
                           : to->id == PN_FLOAT32 ? (float)real
                                                  : real;
    *value = to->id == PN_BOOL ? pn_value_bool(real != 0) : pn_value_float(rounded);
    return cast->how != PN_ASSIGN || isfinite(rounded) || !isfinite(real);
}

pennon_status pn_cast_refuse(const pn_call *call, const char *value) {
    const pn_conversion how = ((const pn_cast *)call->term->data)->how;
    const pn_type_label type = pn_type_name(&call->term->type);
    if (how == PN_TRY_CAST) return PENNON_OK;
    if (how != PN_CAST) return pn_invalid(call->error, "%s does not fit %s", value, type.text);
    return pn_invalid(call->error, "%s cannot be cast to %s; TRY_CAST gives null instead", value,
                      type.text);
}

static pennon_status refuse_value(const pn_call *call) {
    const pn_value *value = call->args;
    if (call->term->op == PN_OP_TRY_CAST) return PENNON_OK;
    if (value->kind != PN_VALUE_BYTES)
        return pn_cast_refuse(call, pn_value_text(value, &call->term->args[0]->type).text);
    char quoted[128];
    (void)snprintf(quoted, sizeof quoted, "'%.*s'", (int)pn_min(value->bytes.size, 100),
                   value->bytes.data);
    return pn_cast_refuse(call, quoted);
}

static pennon_status cast_row(pn_call *call) {
    const pn_term *term = call->term;
    if (term->type.id == PN_FLOAT64 && call->args->kind == PN_VALUE_BYTES &&
        pn_read_text(pn_text_arg(call, 0), &term->type, NULL, &call->result))
        return PENNON_OK;
    call->result = call->args[0];
    if (convert(&call->result, &term->args[0]->type, &term->type, term->data)) return PENNON_OK;
    call->result.kind = PN_VALUE_NULL;
    return refuse_value(call);
}

/* Most such text is a few digits. */
static pennon_status text_to_integer_row(pn_call *call) {
    const int64_t most = INT64_MAX >> (64 - 8 * call->out->width);
    pn_bytes text = pn_text_arg(call, 0);
    const bool is_negative = pn_take_char(&text, '-');
    int64_t size;
    if (!pn_take_digits(&text, 18, &size) || text.size || size > most) return cast_row(call);
    return pn_call_return(call, pn_value_integer(is_negative ? -size : size));
}

/* Between text and bytes. */
static pennon_status relabel_row(pn_call *call) {
    const pn_type *to = &call->term->type;
    const pn_bytes bytes = pn_text_arg(call, 0);
    const bool fits = to->id == PN_FIXED_BINARY
                          ? bytes.size == to->size
                          : !pn_is_string(to->id) || pn_is_string(call->term->args[0]->type.id) ||
                                pn_is_utf8(bytes);
    return fits ? pn_call_return(call, call->args[0]) : refuse_value(call);
}

static bool can_cast(const pn_type *from, const pn_type *to) {
    pn_family source = pn_type_family(from), target = pn_type_family(to);
    if (source >= PN_FAMILY_LIST) return false;
    if (source == PN_FAMILY_NULL || source == PN_FAMILY_TEXT || target == PN_FAMILY_TEXT ||
        source == target)
        return true;
    if (source == PN_FAMILY_BYTES || target == PN_FAMILY_BYTES) return false;
    if (source <= PN_FAMILY_NUMBER && target <= PN_FAMILY_NUMBER) return true;
    if (source == PN_FAMILY_NUMBER) return pn_type_is_whole(from);
    if (target == PN_FAMILY_NUMBER) return pn_type_is_whole(to);
    return from->id == PN_TIMESTAMP && target == PN_FAMILY_TIME;
}

pennon_status pn_cast_impossible(const pn_binder *b, const pn_type *from, const pn_type *to) {
    const pn_family source = pn_type_family(from), target = pn_type_family(to);
    (void)pn_invalid(b->error, "%s cannot be cast to %s", pn_type_name(from).text,
                     pn_type_name(to).text);
    const bool lance_might = source < PN_FAMILY_LIST || target == PN_FAMILY_TEXT;
    if (!lance_might) return PENNON_INVALID_ARGUMENT;
    return pn_unsupported(b->error, PENNON_REASON_FILTER, "%s", b->error ? b->error->message : "");
}

static bool always_fits(pn_conversion how, const pn_type *from, const pn_type *to) {
    const pn_family source = pn_type_family(from);
    if (pn_is_binary(to->id)) return true;
    if (pn_is_string(to->id)) return source != PN_FAMILY_BYTES;
    if (how == PN_ASSIGN && (to->id == PN_FLOAT16 || to->id == PN_FLOAT32)) return false;
    return source <= PN_FAMILY_NUMBER && !pn_type_is_exact(to);
}

pennon_status pn_cast_start(pn_binder *b, pn_conversion how, pn_term *value, const pn_type *type,
                            pn_term **out) {
    const pn_type *from = &value->type;
    pn_cast *cast;
    PN_TRY(PN_BINDER_NEW(b, 1, &cast));
    cast->how = how;
    if (type->id != PN_TIMESTAMP && !pn_is_integer(type->id))
        PN_TRY(pn_zone_find(from->zone, &cast->from_zone, b->error));
    if (!from->zone && pn_type_family(from) != PN_FAMILY_NUMBER)
        PN_TRY(pn_zone_find(type->zone, &cast->to_zone, b->error));
    PN_TRY(pn_term_start(b, PN_TERM_CALL, *type, &value, 1, out));
    (*out)->op = how == PN_TRY_CAST ? PN_OP_TRY_CAST : PN_OP_CAST;
    (*out)->data = cast;
    (*out)->can_fail = how != PN_TRY_CAST && !always_fits(how, from, type);
    return PENNON_OK;
}

static void choose_loops(pn_term *cast) {
    const pn_type *from = &cast->args[0]->type, *to = &cast->type;
    if (pn_type_is_jsonb(from) && pn_is_string(to->id)) {
        cast->row = pn_json_text_row;
    } else if (to->id >= PN_FIXED_BINARY) {
        cast->row = from->id >= PN_FIXED_BINARY ? relabel_row : pn_cast_to_text_row;
    } else {
        const bool has_time = from->id >= PN_DATE32 || to->id >= PN_DATE32;
        cast->row = pn_is_string(from->id) && pn_is_signed(to->id) ? text_to_integer_row : cast_row;
        cast->on_integers = convert_ticks;
        const pn_cast *zones = cast->data;
        const bool is_plain = from->id == PN_TIMESTAMP && to->id == PN_TIMESTAMP && !zones->to_zone;
        if (is_plain) cast->on_integers = change_unit;
        cast->kernel = pn_cast_kernel(cast);
        if (!cast->kernel && has_time && !pn_is_decimal(to->id))
            cast->kernel = pn_integers_kernel(cast);
    }
}

pennon_status pn_bind_conversion(pn_binder *b, pn_conversion how, pn_term *value,
                                 const pn_type *type, pn_term **out) {
    const pn_type *from = &value->type;
    *out = value;
    if (pn_term_holds(value, PN_VALUE_NULL) &&
        (from->id == PN_NULL || pn_type_family(from) == pn_type_family(type)))
        return pn_term_constant(b, *type, pn_value_null(), out);
    if (!pn_term_is_constant(value) && pn_type_equal(from, type)) return PENNON_OK;
    if (type->id >= PN_LIST) return pn_bind_nested_conversion(b, how, value, type, out);
    if (type->id == PN_NULL || !can_cast(from, type)) return pn_cast_impossible(b, from, type);
    PN_TRY(pn_cast_start(b, how, value, type, out));
    choose_loops(*out);
    return pn_term_finish(b, *out);
}

/* A cast that changes no value is left out, so that what follows sees the stored column. */
static bool changes_nothing(const pn_term *value, const pn_type *to) {
    const pn_type *from = &value->type;
    if (pn_term_is_constant(value)) return false;
    if (pn_is_integer(from->id) && pn_is_integer(to->id) && to->id != PN_UINT64)
        return from->id == to->id || (pn_type_width(from) < pn_type_width(to) &&
                                      (pn_is_signed(to->id) || pn_is_unsigned(from->id)));
    return pn_type_equal(from, to) || (pn_is_string(from->id) && pn_is_string(to->id));
}

static bool is_instant(const pn_term *constant) {
    pn_parsed_time time;
    return constant->type.zone ||
           (pn_term_holds(constant, PN_VALUE_BYTES) &&
            pn_parse_timestamp(constant->value.bytes, &time) && time.has_offset);
}

pennon_status pn_bind_cast(pn_binder *b, pn_conversion how, pn_term *value, pn_type type,
                           pn_term **out) {
    *out = value;
    if (changes_nothing(value, &type)) return pn_term_with_result_type(b, out, type);
    if (type.id != PN_TIMESTAMP || type.zone || !pn_term_is_constant(value) || !is_instant(value))
        return pn_bind_conversion(b, how, value, &type, out);

    /* A literal with an offset is an instant, and stays one. */
    const pn_type instant = {.id = PN_TIMESTAMP, .unit = type.unit, .zone = "UTC"};
    PN_TRY(pn_bind_conversion(b, how, value, &instant, out));
    return pn_term_with_result_type(b, out, type);
}
