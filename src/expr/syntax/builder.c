/* The public calls that build a tree without SQL. */
#include <math.h>
#include <stdio.h>

#include "base/utf8.h"
#include "expr/syntax/tree.h"
#include "expr/time/calendar.h"

static pennon_status refuse_null(const char *what, pennon_expr **out, pennon_error *error) {
    *out = NULL;
    return pn_invalid(error, "%s is NULL", what);
}

pennon_status pennon_expr_column(const char *const *path, size_t count, pennon_expr **out,
                                 pennon_error *error) {
    *out = NULL;
    if (!path || count == 0) return pn_invalid(error, "a column's path needs at least one name");
    for (size_t i = 0; i < count; i++) {
        if (!path[i]) return refuse_null("a name in a column's path", out, error);
    }
    pennon_status status = pn_expr_leaf(PN_OP_COLUMN, pn_bytes_of(path[0]), out, error);
    for (size_t i = 1; status == PENNON_OK && i < count; i++) {
        pennon_expr *parent = *out;
        status = pn_expr_field(parent, pn_bytes_of(path[i]), out, error);
        pennon_expr_close(parent);
    }
    return status;
}

pennon_status pennon_expr_null(pennon_expr **out, pennon_error *error) {
    return pn_expr_leaf(PN_OP_NULL, (pn_bytes){0}, out, error);
}

pennon_status pennon_expr_bool(bool value, pennon_expr **out, pennon_error *error) {
    return pn_expr_leaf(value ? PN_OP_TRUE : PN_OP_FALSE, (pn_bytes){0}, out, error);
}

static pennon_status number_leaf(pn_number number, pennon_expr **out, pennon_error *error) {
    return pn_expr_leaf(PN_OP_NUMBER, pn_bytes_of(pn_number_text(&number).text), out, error);
}

pennon_status pennon_expr_int(int64_t value, pennon_expr **out, pennon_error *error) {
    return number_leaf(pn_number_of(value, 0), out, error);
}

pennon_status pennon_expr_uint(uint64_t value, pennon_expr **out, pennon_error *error) {
    return number_leaf(pn_number_of(value, 0), out, error);
}

pennon_status pennon_expr_double(double value, pennon_expr **out, pennon_error *error) {
    if (!isfinite(value) || (value == 0 && signbit(value))) {
        const char *text = isnan(value) ? "NaN" : value == 0 ? "-0.0" : value < 0 ? "-inf" : "inf";
        return pn_expr_typed((pn_sql_type){.id = PN_FLOAT64}, text, out, error);
    }
    pn_number number = pn_number_from_double_whole(value);
    pn_number_label digits = pn_number_text(&number);
    char text[sizeof digits.text + 2]; /* without a point it would divide as an integer */
    (void)snprintf(text, sizeof text, "%s%s", digits.text, strpbrk(digits.text, ".e") ? "" : ".0");
    return pn_expr_leaf(PN_OP_NUMBER, pn_bytes_of(text), out, error);
}

pennon_status pennon_expr_decimal(const char *digits, pennon_expr **out, pennon_error *error) {
    if (!digits) return refuse_null("the text of a decimal", out, error);
    *out = NULL;
    pn_number number = {0}, written;
    pn_number_form form = pn_number_parse(pn_bytes_of(digits), &written);
    bool valid = form == PN_WHOLE_FORM || form == PN_POINT_FORM;
    if (valid && written.scale > 0) number.scale = written.scale;
    if (!valid || number.scale > PN_MAX_DIGITS ||
        !pn_number_rescale(&written, number.scale, PN_TRUNCATE, &number.digits) ||
        !pn_wide_fits(number.digits, PN_MAX_DIGITS))
        return pn_invalid(error, "'%.100s' is not a decimal of at most %d digits", digits,
                          PN_MAX_DIGITS);
    int32_t precision = number.scale ? number.scale : 1;
    while (!pn_wide_fits(number.digits, precision)) precision++;
    pn_sql_type type = {precision > PN_DIGITS_128 ? PN_DECIMAL256 : PN_DECIMAL128, precision,
                        number.scale};
    return pn_expr_typed(type, pn_number_text(&number).text, out, error);
}

pennon_status pennon_expr_binary(const void *bytes, size_t size, pennon_expr **out,
                                 pennon_error *error) {
    if (!bytes && size) return refuse_null("the data of a literal", out, error);
    return pn_expr_leaf(PN_OP_BINARY, (pn_bytes){bytes, size}, out, error);
}

pennon_status pennon_expr_string(const char *text, size_t size, pennon_expr **out,
                                 pennon_error *error) {
    if (!text && size) return refuse_null("the data of a literal", out, error);
    pn_bytes bytes = {(const uint8_t *)text, size};
    if (size == 0 || !memchr(text, 0, size) || !pn_is_utf8(bytes))
        return pn_expr_leaf(PN_OP_STRING, bytes, out, error);

    *out = NULL;
    pennon_expr *binary; /* SQL text cannot hold a NUL */
    PN_TRY(pn_expr_leaf(PN_OP_BINARY, bytes, &binary, error));
    pennon_status status =
        pn_expr_cast(PN_OP_CAST, binary, (pn_sql_type){.id = PN_STRING}, out, error);
    pennon_expr_close(binary);
    return status;
}

pennon_status pennon_expr_date(int32_t days, pennon_expr **out, pennon_error *error) {
    return pn_expr_typed((pn_sql_type){.id = PN_DATE32}, pn_date_label(days).text, out, error);
}

static pennon_status to_seconds(int64_t ticks, pennon_time_unit unit, pn_number *out,
                                pennon_error *error) {
    if ((unsigned)unit > PENNON_NANOSECONDS || unit % 3 != 0)
        return pn_invalid(error, "%d is not a pennon_time_unit", (int)unit);
    *out = pn_number_of(ticks, (int32_t)unit);
    return PENNON_OK;
}

pennon_status pennon_expr_timestamp(int64_t ticks, pennon_time_unit unit, bool is_instant,
                                    pennon_expr **out, pennon_error *error) {
    *out = NULL;
    pn_number seconds;
    PN_TRY(to_seconds(ticks, unit, &seconds, error));
    pn_time_label label = pn_timestamp_text(pn_moment_of(&seconds, 0), ' ', is_instant ? "Z" : "");
    return pn_expr_typed((pn_sql_type){PN_TIMESTAMP, 0, seconds.scale}, label.text, out, error);
}

pennon_status pennon_expr_time(int64_t ticks, pennon_time_unit unit, pennon_expr **out,
                               pennon_error *error) {
    *out = NULL;
    pn_number seconds;
    PN_TRY(to_seconds(ticks, unit, &seconds, error));
    pn_moment moment = pn_moment_of(&seconds, 0);
    if (moment.days != 0) return pn_invalid(error, "%" PRId64 " ticks are not within a day", ticks);
    return pn_expr_typed((pn_sql_type){PN_TIME64, 0, PN_NANO_DIGITS}, pn_time_text(moment).text,
                         out, error);
}

pennon_status pennon_expr_duration(int64_t ticks, pennon_time_unit unit, pennon_expr **out,
                                   pennon_error *error) {
    *out = NULL;
    pn_number seconds;
    PN_TRY(to_seconds(ticks, unit, &seconds, error));
    return pn_expr_typed((pn_sql_type){PN_DURATION, 0, seconds.scale},
                         pn_number_text(&seconds).text, out, error);
}

pennon_status pennon_expr_call(const char *name, const pennon_expr *const *arguments, size_t count,
                               pennon_expr **out, pennon_error *error) {
    if (!name) return refuse_null("the name of a call", out, error);
    for (size_t i = 0; i < count; i++) {
        if (!arguments || !arguments[i]) return refuse_null("an argument of a call", out, error);
    }
    *out = NULL;
    const pn_function *function;
    PN_TRY(pn_function_find(pn_bytes_of(name), &function, error));
    return pn_expr_apply(function, arguments, count, out, error);
}

pennon_status pennon_expr_cast(const pennon_expr *value, const char *type, bool or_null,
                               pennon_expr **out, pennon_error *error) {
    if (!value || !type) return refuse_null("the value or the type of a cast", out, error);
    *out = NULL;
    pn_sql_type target;
    PN_TRY(pn_sql_type_parse(type, &target, error));
    return pn_expr_cast(or_null ? PN_OP_TRY_CAST : PN_OP_CAST, value, target, out, error);
}
