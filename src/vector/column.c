#include "vector/column.h"

static bool element_of(const pn_field *item, pn_element *out) {
    switch (item->type.id) {
    case PN_FLOAT32: *out = PN_ELEMENT_FLOAT32; return true;
    case PN_FLOAT16: *out = PN_ELEMENT_FLOAT16; return true;
    case PN_FLOAT64: *out = PN_ELEMENT_FLOAT64; return true;
    case PN_INT8: *out = PN_ELEMENT_INT8; return true;
    case PN_UINT8: *out = PN_ELEMENT_UINT8; return true;
    case PN_FIXED_BINARY:
        *out = PN_ELEMENT_BFLOAT16;
        return item->type.size == 2 && pn_field_is_extension(item, "lance.bfloat16");
    default: return false;
    }
}

static bool is_vector(const pn_type *type, pn_element *element) {
    if (!pn_is_list(type->id) || (type->id == PN_FIXED_LIST && type->size == 0)) return false;
    return element_of(&type->children[0], element);
}

pennon_status pn_vector_column_of(const pn_field *field, pn_vector_column *out,
                                  pennon_error *error) {
    while (field->type.id == PN_STRUCT && field->type.child_count == 1)
        field = &field->type.children[0];
    const pn_type *type = &field->type;
    *out = (pn_vector_column){.name = field->name, .dimension = type->size};
    if (is_vector(type, &out->element)) return PENNON_OK;
    if (pn_is_list(type->id) && is_vector(&type->children[0].type, &out->element)) {
        out->dimension = type->children[0].type.size;
        out->is_multi = true;
        return PENNON_OK;
    }
    return pn_invalid(error,
                      "column '%s' holds %s, not vectors; a vector column is a list or a "
                      "fixed-size list of float16, bfloat16, float32, float64, int8 or uint8",
                      field->name, pn_type_name(type).text);
}

static const pn_array *lists_in(const pn_array *array) {
    while (array->layout == PN_LAYOUT_STRUCT) array = &array->children[0];
    return array;
}

static uint64_t first_part(const pn_array *lists, size_t row) {
    return lists->layout == PN_LAYOUT_LIST ? pn_array_offset(lists, row) : row * lists->width;
}

size_t pn_vector_length(const pn_array *array, size_t row) {
    const pn_array *lists = lists_in(array);
    return first_part(lists, row + 1) - first_part(lists, row);
}

pn_array *pn_multivector_items(pn_array *array) { return lists_in(array)->children; }

static bool has_nulls_at_any_level(const pn_array *array) {
    while (!pn_array_has_nulls(array) && array->child_count) array = &array->children[0];
    return pn_array_has_nulls(array);
}

bool pn_vector_is_null(const pn_array *array, size_t row) {
    while (pn_array_is_valid(array, row) && array->layout == PN_LAYOUT_STRUCT)
        array = &array->children[0];
    return !pn_array_is_valid(array, row);
}

pennon_status pn_vectors_pack(const pn_vector_column *column, size_t dimension, pn_array *array,
                              uint32_t *rows, pn_vectors *out, pennon_error *error) {
    const pn_array *lists = lists_in(array);
    pn_array *parts = &lists->children[0];
    uint8_t *data = parts->values.data;
    *out = (pn_vectors){.data = data, .count = array->length};
    if (lists->layout == PN_LAYOUT_FIXED_LIST && lists->width == dimension &&
        !has_nulls_at_any_level(array))
        return PENNON_OK;

    size_t count = 0;
    for (size_t row = 0; row < array->length; row++) {
        if (pn_vector_is_null(array, row)) continue;
        uint64_t first = first_part(lists, row);
        uint64_t length = first_part(lists, row + 1) - first;
        if (length != dimension)
            return pn_invalid(error,
                              "the query has %zu numbers, but column '%s' holds a vector of "
                              "%" PRIu64 "; every vector searched must have the query's length",
                              dimension, column->name, length);
        if (pn_array_has_nulls(parts) &&
            pn_bitmap_count(parts->validity.data, first, length) != length)
            continue;
        if (first != count * length)
            memmove(data + count * length * parts->width, data + first * parts->width,
                    length * parts->width);
        rows[count++] = (uint32_t)row;
    }
    if (count < array->length) *out = (pn_vectors){data, count, rows};
    return PENNON_OK;
}
