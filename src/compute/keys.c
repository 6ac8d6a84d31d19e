#include "compute/keys.h"

#include <math.h>

#include "arrow/convert.h"

static const pn_type *values_of(const pn_type *type) {
    return type->id == PN_DICTIONARY ? &type->children[0].type : type;
}

static bool is_number(pn_type_id id) { return pn_is_integer(id) || pn_is_float(id); }
static bool is_bytes(pn_type_id id) { return pn_is_binary(id) || id == PN_FIXED_BINARY; }

bool pn_can_be_key(const pn_type *type) { return values_of(type)->id < PN_LIST; }

bool pn_key_is_word(const pn_type *type) { return values_of(type)->id <= PN_FLOAT64; }

bool pn_keys_compare(const pn_type *given, const pn_type *stored) {
    const pn_field from = {.name = "", .type = *values_of(given)};
    const pn_field to = {.name = "", .nullable = true, .type = *values_of(stored)};
    if (from.type.id == PN_NULL || to.type.id == PN_NULL) return pn_can_be_key(given);
    if (is_number(to.type.id)) return is_number(from.type.id);
    if (is_bytes(to.type.id)) return is_bytes(from.type.id);
    pn_mismatches found = {0};
    pn_convert_check(&from, &to, &found);
    return pn_mismatches_report(&found, NULL) == PENNON_OK;
}

static pennon_status convert(pn_array *array, const pn_field *given, pn_type type,
                             pennon_error *error) {
    const pn_field to = {.name = given->name, .nullable = true, .type = type};
    return pn_convert(array, given, &to, error);
}

/* For types that no lossless conversion widens: `array` is BITS, or FIXED with 32-bit values. */
static pennon_status widen(pn_array *array, pennon_error *error) {
    pn_buffer wide = {.memory = array->values.memory};
    PN_TRY(pn_buffer_reset(&wide, array->length * sizeof(int64_t), error));
    const uint8_t *narrow = array->values.data;
    for (size_t row = 0; row < array->length; row++)
        ((int64_t *)wide.data)[row] = array->layout == PN_LAYOUT_BITS
                                          ? pn_bit(narrow, row)
                                          : (int32_t)pn_uint_at(narrow, sizeof(int32_t), row);
    pn_buffer_release(&array->values);
    array->values = wide;
    array->layout = PN_LAYOUT_FIXED;
    array->width = sizeof(int64_t);
    return PENNON_OK;
}

static pn_type_id widest(pn_type_id number) {
    return pn_is_signed(number) ? PN_INT64 : pn_is_unsigned(number) ? PN_UINT64 : PN_FLOAT64;
}

typedef union number {
    int64_t as_signed;
    uint64_t as_unsigned;
    double as_float;
} number;

/* Both types are widest ones, and differ unless they are floats. False if `to` lacks the value. */
static bool recast(number *value, pn_type_id from, pn_type_id to) {
    if (from != PN_FLOAT64 && to != PN_FLOAT64) return value->as_signed >= 0;
    if (from != PN_FLOAT64) {
        pn_int128 whole = from == PN_INT64 ? (pn_int128)value->as_signed : value->as_unsigned;
        value->as_float = (double)whole;
        return (pn_int128)value->as_float == whole;
    }
    double real = value->as_float;
    if (to == PN_FLOAT64) { /* as in filters, all NaNs are equal, and so are the zeros */
        value->as_float = isnan(real) ? NAN : real + 0.0;
        return true;
    }
    if (!isfinite(real) || real != trunc(real) || (real < 0 && to == PN_UINT64)) return false;
    value->as_signed = (int64_t)real;
    return true;
}

/* From here on a float stands for several integers, so the one that was meant may be lost. */
static double first_inexact(pn_type_id id) {
    return id == PN_FLOAT64 ? 0x1p53 : id == PN_FLOAT32 ? 0x1p24 : 0x1p11;
}

static pennon_status normalize_numbers(pn_array *array, const pn_field *given, pn_type_id stored,
                                       pennon_error *error) {
    const pn_type_id id = values_of(&given->type)->id, from = widest(id), to = widest(stored);
    PN_TRY(convert(array, given, (pn_type){.id = from}, error));
    if (from == to && to != PN_FLOAT64) return PENNON_OK;
    for (size_t row = 0; row < array->length; row++) {
        if (!pn_array_is_valid(array, row)) continue;
        number value = {.as_unsigned = pn_uint_at(array->values.data, sizeof value, row)};
        if (from == PN_FLOAT64 && to != PN_FLOAT64 && isfinite(value.as_float) &&
            fabs(value.as_float) >= first_inexact(id))
            return pn_invalid(error,
                              "the key %g in '%s' is too large for a %s to tell which integer it "
                              "is; give the column an integer type",
                              value.as_float, given->name, pn_type_id_name(id));
        if (!recast(&value, from, to)) {
            PN_TRY(pn_array_allow_nulls(array, error));
            pn_bit_put(array->validity.data, row, false);
        }
        pn_uint_put(array->values.data, sizeof value, row, value.as_unsigned);
    }
    return PENNON_OK;
}

static pennon_status make_all_null(pn_array *array, bool as_words, pennon_error *error) {
    pn_memory *memory = array->values.memory;
    size_t length = array->length;
    pn_array_release(array);
    *array = pn_array_of_width(as_words ? sizeof(uint64_t) : 1, memory);
    return pn_array_append_nulls(array, length, error);
}

pennon_status pn_keys_normalize(pn_array *array, const pn_field *given, const pn_type *stored,
                                pennon_error *error) {
    const pn_type *from = values_of(&given->type), *to = values_of(stored);
    if (from->id == PN_NULL || to->id == PN_NULL)
        return make_all_null(array, pn_key_is_word(to), error);
    if (is_number(to->id)) return normalize_numbers(array, given, to->id, error);
    PN_TRY(convert(array, given, pn_is_string(to->id) || is_bytes(to->id) ? *from : *to, error));
    return to->id == PN_BOOL ? widen(array, error) : PENNON_OK;
}

int64_t pn_tick_nanos(const pn_type *type) {
    switch (type->id) {
    case PN_TIMESTAMP: return PN_NANOS_PER_SECOND / pn_ticks_per_second(type->unit);
    case PN_DATE32: return 86400LL * PN_NANOS_PER_SECOND;
    case PN_DATE64: return PN_NANOS_PER_SECOND / 1000;
    case PN_NULL: return 1; /* what hosts make of a column without values */
    default: return 0;
    }
}

pennon_status pn_ticks_normalize(pn_array *array, const pn_field *given, pennon_error *error) {
    if (given->type.id == PN_NULL) return make_all_null(array, true, error);
    return given->type.id == PN_DATE32 ? widen(array, error) : PENNON_OK;
}
