#include "expr/value.h"

#include <math.h>

#include "arrow/select.h"
#include "expr/time/calendar.h"

pn_family pn_type_family(const pn_type *type) {
    pn_type_id id = type->id;
    if (id == PN_NULL) return PN_FAMILY_NULL;
    if (id == PN_BOOL) return PN_FAMILY_BOOL;
    if (id <= PN_DECIMAL256) return PN_FAMILY_NUMBER;
    if (id == PN_TIME32 || id == PN_TIME64) return PN_FAMILY_TIME;
    if (id <= PN_TIMESTAMP) return PN_FAMILY_MOMENT;
    if (id == PN_DURATION) return PN_FAMILY_DURATION;
    if (pn_is_string(id)) return PN_FAMILY_TEXT;
    if (id <= PN_LARGE_BINARY) return PN_FAMILY_BYTES;
    if (pn_is_list(id)) return PN_FAMILY_LIST;
    return id == PN_MAP ? PN_FAMILY_MAP : PN_FAMILY_STRUCT;
}

int32_t pn_type_scale(const pn_type *type) {
    if (type->id == PN_DATE64) return 3;
    return type->id >= PN_TIME32 && type->id <= PN_DURATION ? 3 * (int32_t)type->unit : type->scale;
}

void pn_type_bounds(const pn_type *type, pn_wide *low, pn_wide *high) {
    size_t bits = 8 * pn_type_width(type);
    if (bits == 256) {
        *low = (pn_wide){0, PN_INT128_MIN};
        *high = (pn_wide){~(pn_uint128)0, PN_INT128_MAX};
        return;
    }
    bool is_signed = !pn_is_unsigned(type->id);
    pn_int128 most = (pn_int128)(~(pn_uint128)0 >> (128 - bits + is_signed));
    *low = pn_wide_of(is_signed ? -most - 1 : 0);
    *high = pn_wide_of(most);
}

bool pn_number_to_ticks(const pn_number *number, const pn_type *type, pn_rounding rounding,
                        pn_wide *out) {
    if (!pn_number_rescale(number, pn_type_scale(type), rounding, out)) return false;
    if (type->id == PN_DATE32) *out = pn_wide_divide(*out, pn_wide_of(PN_DAY), rounding);
    return true;
}

bool pn_number_store(const pn_number *number, const pn_type *type, pn_wide *out) {
    if (pn_is_signed(type->id) && number->scale == 0) { /* the usual case */
        const pn_int128 most = INT64_MAX >> (64 - (8 << (type->id - PN_INT8)));
        *out = number->digits;
        return pn_wide_between(*out, -most - 1, most);
    }
    if (!pn_number_to_ticks(number, type, PN_FLOOR, out)) return false;
    if (type->key == PN_UINT64) return pn_wide_between(*out, INT64_MIN, UINT64_MAX);
    pn_wide low, high;
    pn_type_bounds(type, &low, &high);
    return pn_wide_compare(*out, low) >= 0 && pn_wide_compare(*out, high) <= 0;
}

pn_number pn_number_from_ticks(pn_wide ticks, const pn_type *type) {
    if (type->id == PN_DATE32) return pn_number_of((pn_int128)ticks.low * PN_DAY, 0);
    return (pn_number){ticks, pn_type_scale(type)};
}

float pn_half_to_float(uint16_t half) {
    uint32_t exponent = half >> 10 & 31, fraction = half & 1023U;
    uint32_t bits = (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13;
    float size;
    memcpy(&size, &bits, sizeof size);
    if (exponent == 0) size = (float)fraction * 0x1p-24F;
    return half >> 15 ? -size : size;
}

static pn_value fixed_value(const pn_array *array, const pn_type *type, size_t row) {
    const uint8_t *values = array->values.data;
    switch (type->id) {
    case PN_FIXED_BINARY: return pn_value_bytes(pn_array_value(array, row));
    case PN_FLOAT16: return pn_value_float(pn_half_to_float(((const uint16_t *)values)[row]));
    case PN_FLOAT32: return pn_value_float(((const float *)values)[row]);
    case PN_FLOAT64: return pn_value_float(((const double *)values)[row]);
    case PN_DECIMAL256:
        return pn_value_number((pn_number){((const pn_wide *)values)[row], type->scale});
    case PN_DECIMAL128:
        return pn_value_number(pn_number_of(((const pn_int128 *)values)[row], type->scale));
    default: break;
    }
    uint64_t bits = pn_uint_at(values, array->width, row);
    if (pn_is_unsigned(type->id)) return pn_value_integer(bits);
    unsigned spare = 64 - 8 * array->width;
    return pn_value_number(
        pn_number_from_ticks(pn_wide_of((int64_t)(bits << spare) >> spare), type));
}

static pn_value list_value(const pn_array *array, const pn_type *type, size_t first, size_t end) {
    return (pn_value){.kind = PN_VALUE_LIST,
                      .items = {end - first, NULL, array->children, &type->children->type, first}};
}

pn_value pn_value_at(const pn_array *array, const pn_type *type, size_t row) {
    if (!pn_array_is_valid(array, row)) return pn_value_null();
    switch (array->layout) {
    case PN_LAYOUT_BITS: return pn_value_bool(pn_bit(array->values.data, row));
    case PN_LAYOUT_FIXED: return fixed_value(array, type, row);
    case PN_LAYOUT_BYTES: return pn_value_bytes(pn_array_value(array, row));
    case PN_LAYOUT_LIST:
        return list_value(array, type, pn_array_offset(array, row),
                          pn_array_offset(array, row + 1));
    case PN_LAYOUT_FIXED_LIST:
        return list_value(array, type, row * array->width, (row + 1) * array->width);
    case PN_LAYOUT_DICTIONARY:
        return pn_value_at(&array->dictionary->values, type,
                           pn_uint_at(array->values.data, array->width, row));
    default:
        return (pn_value){.kind = PN_VALUE_STRUCT,
                          .items = {array->child_count, NULL, array, type, row}};
    }
}

pn_value pn_value_any_item(const pn_value *value, size_t i) {
    if (value->items.values) return value->items.values[i];
    if (value->kind == PN_VALUE_LIST)
        return pn_value_at(value->items.array, value->items.type, value->items.first + i);
    return pn_value_at(&value->items.array->children[i], &value->items.type->children[i].type,
                       value->items.first);
}

bool pn_has_null_item(const pn_value *list) {
    const pn_array *items = list->items.values ? NULL : list->items.array;
    const size_t count = list->items.count;
    if (items && !items->dictionary && items->layout != PN_LAYOUT_NULL)
        return pn_array_has_nulls(items) &&
               pn_bitmap_count(items->validity.data, list->items.first, count) < count;
    for (size_t i = 0; i < count; i++) {
        if (pn_value_item(list, i).kind == PN_VALUE_NULL) return true;
    }
    return false;
}

uint16_t pn_half_of(double value) {
    uint16_t sign = signbit(value) ? 0x8000 : 0;
    if (!(fabs(value) < 0x1p16)) return sign | (isnan(value) ? 0x7e00 : 0x7c00);
    int exponent = fabs(value) < 0x1p-14 ? -14 : ilogb(value);
    /* A fraction that rounds up carries into the exponent. */
    return sign | (uint16_t)(((exponent + 14) << 10) + lrint(ldexp(fabs(value), 10 - exponent)));
}

pennon_status pn_value_store(const pn_value *value, const pn_type *type, uint8_t *to,
                             pennon_error *error) {
    pn_wide ticks;
    switch (type->id) {
    case PN_FIXED_BINARY: pn_copy(to, value->bytes.data, type->size); break;
    case PN_FLOAT64: memcpy(to, &(double){pn_value_to_double(value)}, 8); break;
    case PN_FLOAT32: memcpy(to, &(float){(float)pn_value_to_double(value)}, 4); break;
    case PN_FLOAT16: pn_store_uint(to, pn_half_of(pn_value_to_double(value)), 2); break;
    default:
        if (!pn_number_store(&value->number, type, &ticks))
            return pn_invalid(error, "overflow: %s does not fit %s",
                              pn_number_text(&value->number).text,
                              type->key ? "64 bits" : pn_type_name(type).text);
        memcpy(to, &ticks, pn_type_width(type));
    }
    return PENNON_OK;
}

static pennon_status append_fixed(pn_array *array, const pn_type *type, const pn_value *value,
                                  pennon_error *error) {
    PN_TRY(pn_array_reserve_values(array, array->width, error));
    uint8_t *to = pn_buffer_end(&array->values);
    if (type->id == PN_INT64 && pn_value_is_int64(value)) {
        pn_store_uint(to, (uint64_t)value->number.digits.low, 8);
    } else {
        PN_TRY(pn_value_store(value, type, to, error));
    }
    array->values.size += array->width;
    return pn_array_grow(array, 1, error);
}

static pennon_status append_items(pn_array *array, const pn_type *type, const pn_value *value,
                                  pennon_error *error) {
    for (size_t i = 0; i < value->items.count; i++) {
        size_t child = value->kind == PN_VALUE_STRUCT ? i : 0;
        pn_value item = pn_value_item(value, i);
        PN_TRY(pn_value_append(&array->children[child], &type->children[child].type, &item, error));
    }
    if (array->layout == PN_LAYOUT_LIST) {
        uint64_t end = array->children->length;
        if (end > pn_array_max_offset(array)) return pn_batch_full(error);
        PN_TRY(pn_buffer_append(&array->offsets, &end, array->width, error));
    }
    return pn_array_grow(array, 1, error);
}

pennon_status pn_value_append(pn_array *array, const pn_type *type, const pn_value *value,
                              pennon_error *error) {
    switch (value->kind) {
    case PN_VALUE_NULL: return pn_array_append_nulls(array, 1, error);
    case PN_VALUE_BOOL:
        PN_TRY(pn_array_reserve_bits(array, 1, error));
        pn_bit_put(array->values.data, array->length, value->truth);
        return pn_array_grow(array, 1, error);
    case PN_VALUE_NUMBER:
    case PN_VALUE_FLOAT: return append_fixed(array, type, value, error);
    case PN_VALUE_BYTES:
        return pn_array_append_value(array, value->bytes.data, value->bytes.size, error);
    default: return append_items(array, type, value, error);
    }
}

static bool has_dictionary(const pn_array *array) {
    for (size_t i = 0; i < array->child_count; i++) {
        if (has_dictionary(&array->children[i])) return true;
    }
    return array->dictionary != NULL;
}

bool pn_is_stored_alike(const pn_array *to, const pn_type *to_type, const pn_array *from,
                        const pn_type *from_type) {
    return pn_array_same_layout(to, from) &&
           (to_type == from_type || pn_type_equal(to_type, from_type)) && !has_dictionary(from);
}

pennon_status pn_values_append(pn_array *to, const pn_type *to_type, const pn_array *from,
                               const pn_type *from_type, pn_rows rows, pennon_error *error) {
    if (pn_is_stored_alike(to, to_type, from, from_type))
        return pn_array_append(to, from, rows, error);
    for (size_t i = 0; i < rows.count; i++) {
        pn_value value = pn_value_at(from, from_type, pn_rows_at(rows, i));
        PN_TRY(pn_value_append(to, to_type, &value, error));
    }
    return PENNON_OK;
}

static int compare_items(const pn_value *a, const pn_value *b) {
    for (size_t i = 0; i < pn_min(a->items.count, b->items.count); i++) {
        pn_value left = pn_value_item(a, i), right = pn_value_item(b, i);
        int order = pn_value_compare(&left, &right);
        if (order) return order;
    }
    return (a->items.count > b->items.count) - (a->items.count < b->items.count);
}

int pn_value_compare(const pn_value *a, const pn_value *b) {
    if (a->kind == PN_VALUE_NULL || b->kind == PN_VALUE_NULL)
        return (a->kind == PN_VALUE_NULL) - (b->kind == PN_VALUE_NULL);
    if (a->kind == PN_VALUE_FLOAT || b->kind == PN_VALUE_FLOAT)
        return pn_double_compare(pn_value_to_double(a), pn_value_to_double(b));
    switch (a->kind) {
    case PN_VALUE_BOOL: return a->truth - b->truth;
    case PN_VALUE_NUMBER: return pn_number_compare(&a->number, &b->number);
    case PN_VALUE_BYTES: return pn_bytes_compare(a->bytes, b->bytes);
    default: return compare_items(a, b);
    }
}
