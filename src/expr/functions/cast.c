/* CAST and TRY_CAST. Fractions are cut off for integers, rounded half away from zero for decimals,
 * and rounded down for times. An integer stands for the ticks of a date or a time. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "expr/calendar.h"
#include "expr/eval/lanes.h"
#include "expr/functions/function.h"

pennon_status pn_require_offset(pn_binder *b, const pn_type *type, const char *what, int32_t *out) {
    if (pn_zone_offset(type->zone, out)) return PENNON_OK;
    return pn_unsupported(b->error, PENNON_REASON_FILTER,
                          "%s of a time in the zone %s needs a time-zone database, which Pennon "
                          "does not have; compare the column with times that have an offset",
                          what, type->zone);
}

/* As in Lance: 1.0, 0.001, 1e16, 1.5e-7. */
static pn_number_label float_text(double value, bool is_single) {
    pn_number_label label;
    const char *sign = signbit(value) && !isnan(value) ? "-" : "";
    if (!isfinite(value)) {
        (void)snprintf(label.text, sizeof label.text, "%s%s", sign, isnan(value) ? "NaN" : "inf");
        return label;
    }
    pn_number number = pn_number_from_double(fabs(value), is_single);
    int fraction = (int)strlen(pn_number_text(&(pn_number){number.digits, 0}).text) - 1;
    int exponent = fraction - number.scale;
    if (exponent >= -5 && exponent < 16) {
        (void)snprintf(label.text, sizeof label.text, "%s%.40s%s", sign,
                       pn_number_text(&number).text, number.scale > 0 ? "" : ".0");
    } else {
        (void)snprintf(label.text, sizeof label.text, "%s%.40se%d", sign,
                       pn_number_text(&(pn_number){number.digits, fraction}).text, exponent);
    }
    return label;
}

static pn_time_label time_text(const pn_number *seconds, const pn_type *type) {
    int32_t offset;
    if (!pn_zone_offset(type->zone, &offset)) offset = 0;
    pn_moment moment = pn_moment_of(seconds, offset);
    if (pn_type_is_date(type)) return pn_date_text(moment.days);
    if (type->id != PN_TIMESTAMP) return pn_time_text(moment);
    char suffix[24] = "Z";
    if (offset)
        (void)snprintf(suffix, sizeof suffix, "%c%02d:%02d", offset < 0 ? '-' : '+',
                       abs(offset) / 3600, abs(offset) / 60 % 60);
    return pn_timestamp_text(moment, 'T', type->zone ? suffix : "");
}

/* Any value but text and bytes. */
static pn_number_label value_text(const pn_value *value, const pn_type *type) {
    pn_family family = pn_type_family(type);
    if (pn_is_float(type->id)) return float_text(pn_value_to_double(value), type->id != PN_FLOAT64);
    if (family == PN_FAMILY_NUMBER || family == PN_FAMILY_DURATION)
        return pn_number_text(&value->number);
    pn_number_label label;
    (void)snprintf(label.text, sizeof label.text, "%s",
                   family != PN_FAMILY_BOOL ? time_text(&value->number, type).text
                   : value->truth           ? "true"
                                            : "false");
    return label;
}

static pn_bytes without_spaces(pn_bytes text) {
    while (text.size && text.data[text.size - 1] == ' ') text.size--;
    for (; text.size && text.data[0] == ' '; text.size--) text.data++;
    return text;
}

static bool read_truth(pn_bytes text, pn_value *out) {
    static const char *const words[] = {"false", "true", "f", "t", "no",  "yes",
                                        "n",     "y",    "0", "1", "off", "on"};
    for (size_t i = 0; i < PN_COUNT(words); i++) {
        *out = pn_value_bool(i % 2);
        if (pn_is_word(text, words[i])) return true;
    }
    return false;
}

static bool read_float(pn_bytes text, pn_value *out) {
    bool negative = text.size && text.data[0] == '-';
    size_t sign_size = negative || (text.size && text.data[0] == '+');
    pn_bytes word = {text.data + sign_size, text.size - sign_size};
    pn_number number;
    double size;
    if (pn_is_word(word, "nan")) {
        size = NAN;
    } else if (pn_is_word(word, "inf") || pn_is_word(word, "infinity")) {
        size = INFINITY;
    } else if (pn_number_parse(text, &number) != PN_NOT_A_NUMBER) {
        size = fabs(pn_number_to_double(&number));
    } else {
        return false;
    }
    *out = pn_value_float(negative ? -size : size);
    return true;
}

/* Text as a value of the family of `to`. */
static bool read_text(pn_bytes text, const pn_type *to, pn_value *out) {
    text = without_spaces(text);
    if (to->id == PN_BOOL) return read_truth(text, out);
    if (pn_is_float(to->id)) return read_float(text, out);
    *out = pn_value_integer(0);
    if (to->id == PN_TIME64) return pn_parse_time(text, &out->number);
    if (pn_type_family(to) == PN_FAMILY_MOMENT) {
        pn_parsed_time time;
        if (!pn_parse_timestamp(text, &time)) return false;
        out->number = time.seconds;
        return true;
    }
    pn_number_form form = pn_number_parse(text, &out->number);
    return pn_is_integer(to->id) ? form == PN_WHOLE_FORM : form != PN_NOT_A_NUMBER;
}

/* Between times, and between times and integers. */
static bool convert_time(pn_number *number, const pn_type *from, const pn_type *to) {
    pn_wide ticks;
    if (pn_type_family(from) == PN_FAMILY_NUMBER) {
        if (!pn_wide_between(number->digits, INT64_MIN, INT64_MAX)) return false;
        *number = pn_number_from_ticks(number->digits, to);
    } else if (pn_type_family(to) == PN_FAMILY_NUMBER) {
        if (!pn_number_to_ticks(number, from, PN_FLOOR, &ticks)) return false;
        *number = (pn_number){ticks, 0};
    } else if (from->id == PN_TIMESTAMP && to->id != PN_TIMESTAMP) {
        int32_t offset;
        (void)pn_zone_offset(from->zone, &offset);
        pn_moment moment = pn_moment_of(number, offset);
        *number = to->id == PN_DATE32
                      ? pn_number_of((pn_int128)moment.days * PN_DAY, 0)
                      : pn_number_of(moment.second * 1000000000LL + moment.nanosecond, 9);
    }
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
    value->number = pn_number_from_ticks(ticks, to);
    return !pn_is_decimal(to->id) || pn_wide_fits(ticks, to->precision);
}

/* To any type but text and bytes. */
static bool convert(pn_value *value, const pn_type *from, const pn_type *to) {
    bool from_text = value->kind == PN_VALUE_BYTES;
    if (from_text && !read_text(value->bytes, to, value)) return false;
    if (value->kind == PN_VALUE_BOOL) *value = pn_value_integer(value->truth);
    bool has_time = from->id >= PN_DATE32 || to->id >= PN_DATE32;
    if (has_time && !from_text && !convert_time(&value->number, from, to)) return false;
    if (pn_type_is_exact(to)) return fit_exact(value, from, to);
    double real = pn_value_to_double(value);
    *value = to->id == PN_BOOL      ? pn_value_bool(real != 0)
             : to->id == PN_FLOAT32 ? pn_value_float((float)real)
                                    : pn_value_float(real);
    return true;
}

static pennon_status refuse_value(const pn_call *call) {
    if (call->term->op == PN_OP_TRY_CAST) return PENNON_OK;
    const pn_value *value = call->args;
    pn_number_label label;
    if (value->kind == PN_VALUE_BYTES) {
        (void)snprintf(label.text, sizeof label.text, "'%.*s'", (int)pn_min(value->bytes.size, 100),
                       value->bytes.data);
    } else {
        label = value_text(value, &call->term->args[0]->type);
    }
    return pn_invalid(call->error, "%s cannot be cast to %s; TRY_CAST gives null instead",
                      label.text, pn_type_name(&call->term->type).text);
}

static pennon_status cast_row(pn_call *call) {
    const pn_type *from = &call->term->args[0]->type, *to = &call->term->type;
    pn_value value = call->args[0];
    if (to->id == PN_STRING && value.kind != PN_VALUE_BYTES)
        return pn_call_add_text(call, pn_bytes_of(value_text(&value, from).text));
    bool fits = to->id == PN_BINARY ||
                (to->id == PN_STRING ? pn_is_utf8(value.bytes) : convert(&value, from, to));
    return fits ? pn_call_return(call, value) : refuse_value(call);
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

/* A cast that changes no value is left out, so that what follows sees the stored column. */
static bool changes_nothing(const pn_term *value, const pn_type *to) {
    const pn_type *from = &value->type;
    if (pn_term_is_constant(value)) return false;
    if (pn_is_integer(from->id) && pn_is_integer(to->id) && to->id != PN_UINT64)
        return from->id == to->id || (pn_type_width(from) < pn_type_width(to) &&
                                      (pn_is_signed(to->id) || pn_is_unsigned(from->id)));
    return pn_type_equal(from, to) || (pn_is_string(from->id) && to->id == PN_STRING);
}

pennon_status pn_bind_cast(pn_binder *b, pn_op op, pn_term *value, pn_type type, pn_term **out) {
    const pn_type *from = &value->type;
    pn_family family = pn_type_family(from);
    if (!can_cast(from, &type))
        return pn_invalid(b->error, "%s cannot be cast to %s", pn_type_name(from).text,
                          pn_type_name(&type).text);
    *out = value;
    if (changes_nothing(value, &type)) return PENNON_OK;
    int32_t offset;
    if (type.id != PN_TIMESTAMP && !pn_is_integer(type.id))
        PN_TRY(pn_require_offset(b, from, "a cast", &offset));

    /* A literal with an offset is an instant, and stays one. */
    pn_parsed_time time;
    if (type.id == PN_TIMESTAMP && pn_term_is_constant(value) &&
        (from->zone ||
         (pn_term_holds(value, PN_VALUE_BYTES) &&
          pn_parse_timestamp(without_spaces(value->value.bytes), &time) && time.has_offset)))
        type.zone = "UTC";

    PN_TRY(pn_term_start(b, PN_TERM_CALL, type, &value, 1, out));
    bool always_fits = type.id == PN_BINARY ||
                       (type.id == PN_STRING && family != PN_FAMILY_BYTES) ||
                       (family <= PN_FAMILY_NUMBER && !pn_type_is_exact(&type));
    (*out)->op = op;
    (*out)->function = cast_row;
    (*out)->kernel = pn_cast_kernel(*out);
    (*out)->can_fail = op == PN_OP_CAST && !always_fits;
    return pn_term_finish(b, *out);
}

bool pn_text_meets_integers(const pn_term *text, const pn_term *other) {
    return !pn_term_is_constant(text) && !pn_term_is_constant(other) &&
           pn_is_string(text->type.id) && pn_type_is_whole(&other->type);
}

/* In tenths. Any fraction becomes a half, and any number beyond the integers' digits the largest.
 */
static pennon_status text_as_number_row(pn_call *call) {
    const pn_bytes text = call->args[0].bytes;
    pn_number number;
    const pn_number_form form = pn_number_parse(without_spaces(text), &number);
    if (form == PN_NOT_A_NUMBER)
        return pn_invalid(call->error,
                          "'%.*s' is not a number, so it cannot be compared with an integer; use "
                          "TRY_CAST on the text, or CAST the integer to string",
                          (int)pn_min(text.size, 100), text.data);
    pn_wide below, above, tenths, least, most;
    pn_type_bounds(&call->term->type, &least, &most);
    if (!pn_number_rescale(&number, 0, PN_FLOOR, &below) ||
        !pn_number_rescale(&number, 0, PN_CEILING, &above) || !pn_wide_add(below, above, &tenths) ||
        !pn_wide_multiply(tenths, pn_wide_of(5), &tenths) || !pn_wide_fits(tenths, PN_DIGITS_128))
        tenths = pn_wide_sign(number.digits) < 0 ? least : most;
    return pn_call_return(call, pn_value_number((pn_number){tenths, 1}));
}

pennon_status pn_bind_text_as_number(pn_binder *b, pn_term *text, pn_term **out) {
    PN_TRY(pn_term_start(b, PN_TERM_CALL, pn_decimal_type(PN_DIGITS_128 - 1, 1), &text, 1, out));
    (*out)->op = PN_OP_CAST;
    (*out)->function = text_as_number_row;
    (*out)->can_fail = true;
    return pn_term_finish(b, *out);
}
