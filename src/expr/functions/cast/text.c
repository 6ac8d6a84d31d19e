/* Values as text, and text as values. */
#include <math.h>
#include <stdlib.h>

#include "base/shortest.h"
#include "expr/functions/cast/cast.h"

static char *put_word(char *at, const char *word) {
    while (*word) *at++ = *word++;
    return at;
}

static char *put_run(char *at, const char *digits, int count) {
    pn_copy_short((uint8_t *)at, (const uint8_t *)digits, (size_t)count);
    return at + count;
}

static char *put_zeros(char *at, int count) {
    for (; count > 0; count--) *at++ = '0';
    return at;
}

/* As in Lance: 1.0, 0.001, 1e16, 1.5e-7. */
static char *put_float(char *at, double value, bool is_single) {
    if (isnan(value)) return put_word(at, "NaN");
    if (signbit(value)) *at++ = '-';
    if (isinf(value)) return put_word(at, "inf");
    const pn_decimal number = pn_shortest(value, is_single);
    char digits[40];
    const int count = (int)(pn_put_digits(digits, number.digits, 0, 0) - digits);
    const int exponent = count - 1 + number.exponent;
    const bool is_plain = exponent >= -5 && exponent < 16;
    const int point = is_plain ? exponent + 1 : 1, before = point < 0       ? 0
                                                            : point < count ? point
                                                                            : count;
    at = put_zeros(put_run(at, digits, before), point < 1 ? 1 : point - before);
    if (is_plain || count > 1) *at++ = '.';
    at = put_run(put_zeros(at, before == count ? is_plain : -point), digits + before,
                 count - before);
    if (is_plain) return at;
    return pn_put_digits(put_word(at, exponent < 0 ? "e-" : "e"), (uint64_t)abs(exponent), 0, 0);
}

static char *put_time(char *at, const pn_number *seconds, const pn_type *type,
                      const pn_zone *zone) {
    const pn_clock_time time = pn_clock_of(seconds, zone);
    if (pn_type_is_date(type)) return put_word(at, pn_date_label(time.moment.days).text);
    if (type->id != PN_TIMESTAMP) return put_word(at, pn_time_text(time.moment).text);
    at = put_word(at, pn_timestamp_text(time.moment, 'T', "").text);
    if (!type->zone || type->zone == pn_unix_time) return at;
    return time.offset ? pn_put_offset(at, time.offset, ':') : put_word(at, "Z");
}

/* There is room for a pn_number_label. */
static char *put_value(char *at, const pn_value *value, const pn_type *type, const pn_zone *zone) {
    if (type->id == PN_BOOL) return put_word(at, value->truth ? "true" : "false");
    if (pn_is_float(type->id))
        return put_float(at, pn_value_to_double(value), type->id != PN_FLOAT64);
    if (type->id >= PN_DATE32 && type->id <= PN_TIMESTAMP)
        return put_time(at, &value->number, type, zone);
    if (!pn_value_is_int64(value)) return put_word(at, pn_number_text(&value->number).text);
    const uint64_t bits = (uint64_t)value->number.digits.low;
    if ((int64_t)bits < 0) *at++ = '-';
    return pn_put_digits(at, (int64_t)bits < 0 ? -bits : bits, 0, 0);
}

pn_number_label pn_value_text(const pn_value *value, const pn_type *type) {
    pn_number_label label;
    *put_value(label.text, value, type, NULL) = '\0';
    return label;
}

pennon_status pn_cast_to_text_row(pn_call *call) {
    const pn_cast *cast = call->term->data;
    uint8_t *room;
    PN_TRY(pn_call_extend_text(call, sizeof(pn_number_label), &room));
    return pn_call_end_text(call,
                            (uint8_t *)put_value((char *)room, call->args,
                                                 &call->term->args[0]->type, cast->from_zone));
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

/* Up to 15 digits and a power of ten are exact, so that one division rounds as reading does. */
static bool read_short_float(pn_bytes text, double *out) {
    const bool negative = pn_take_char(&text, '-');
    int64_t whole, fraction = 0, scale = 1;
    const int digits = pn_take_digits(&text, 15, &whole);
    for (int places = pn_take_char(&text, '.') ? pn_take_digits(&text, 15 - digits, &fraction) : 0;
         places; places--)
        scale *= 10;
    *out = (double)(whole * scale + fraction) / (double)(negative ? -scale : scale);
    return digits && text.size == 0;
}

static bool read_float(pn_bytes text, pn_value *out) {
    out->kind = PN_VALUE_FLOAT;
    if (read_short_float(text, &out->real)) return true;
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

static bool read_moment(pn_bytes text, const pn_zone *zone, pn_number *out) {
    pn_parsed_time time;
    if (!pn_parse_timestamp(text, &time)) return false;
    *out = zone && !time.has_offset ? pn_seconds_on_clock(time.seconds, zone) : time.seconds;
    return true;
}

bool pn_read_text(pn_bytes text, const pn_type *to, const pn_zone *zone, pn_value *out) {
    text = without_spaces(text);
    if (to->id == PN_BOOL) return read_truth(text, out);
    if (pn_is_float(to->id)) return read_float(text, out);
    out->kind = PN_VALUE_NUMBER;
    if (pn_type_family(to) == PN_FAMILY_TIME) return pn_parse_time(text, &out->number);
    if (pn_type_family(to) == PN_FAMILY_MOMENT) return read_moment(text, zone, &out->number);
    pn_number_form form = pn_number_parse(text, &out->number);
    return pn_is_integer(to->id) ? form == PN_WHOLE_FORM : form != PN_NOT_A_NUMBER;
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
    (*out)->row = text_as_number_row;
    (*out)->can_fail = true;
    return pn_term_finish(b, *out);
}
