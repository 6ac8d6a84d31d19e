#include "encoding/plain.h"

#include "arrow/select.h"

size_t pn_plain_width(const pn_array *array) {
    if (array->layout == PN_LAYOUT_BITS) return 1;
    if (array->layout == PN_LAYOUT_FIXED) return array->width;
    if (array->layout != PN_LAYOUT_FIXED_LIST && array->layout != PN_LAYOUT_STRUCT) return 0;
    size_t width = 0;
    for (size_t i = 0; i < array->child_count; i++) {
        size_t child = pn_plain_width(&array->children[i]);
        if (child == 0) return 0;
        width += child;
    }
    if (array->layout == PN_LAYOUT_FIXED_LIST) width = pn_times(width, array->width);
    return width <= UINT32_MAX ? width : 0;
}

pn_array *pn_plain_leaf(pn_array *array) {
    while (array->layout == PN_LAYOUT_FIXED_LIST) array = &array->children[0];
    return array->layout == PN_LAYOUT_FIXED ? array : NULL;
}

pennon_status pn_plain_grow(pn_array *array, size_t rows, pennon_error *error) {
    if (array->layout == PN_LAYOUT_FIXED_LIST) {
        PN_TRY(pn_plain_grow(&array->children[0], rows * array->width, error));
    } else {
        array->values.size += rows * array->width;
    }
    return pn_array_grow(array, rows, error);
}

pennon_status pn_plain_reserve_columns(pn_array *batch, size_t rows, pennon_error *error) {
    for (size_t i = 0; i < batch->child_count; i++) {
        pn_array *column = &batch->children[i], *leaf = pn_plain_leaf(column);
        if (leaf)
            PN_TRY(pn_array_reserve_values(leaf, pn_times(rows, pn_plain_width(column)), error));
    }
    return PENNON_OK;
}

static pennon_status append_to_leaf(pn_array *to, pn_array *leaf, const uint8_t *values,
                                    size_t stride, pn_rows rows, pennon_error *error) {
    size_t width = pn_plain_width(to);
    PN_TRY(pn_array_reserve_values(leaf, pn_times(rows.count, width), error));
    uint8_t *out = pn_buffer_end(&leaf->values);
    if (stride == width) pn_gather(out, values, width, rows);
    for (size_t i = 0; stride != width && i < rows.count; i++)
        memcpy(out + i * width, values + pn_rows_at(rows, i) * stride, width);
    return pn_plain_grow(to, rows.count, error);
}

pennon_status pn_plain_append(pn_array *to, const uint8_t *values, size_t stride, pn_rows rows,
                              pennon_error *error) {
    pn_array *leaf = pn_plain_leaf(to);
    if (leaf) return append_to_leaf(to, leaf, values, stride, rows, error);

    if (to->layout == PN_LAYOUT_BITS) {
        PN_TRY(pn_array_reserve_bits(to, rows.count, error));
        for (size_t i = 0; i < rows.count; i++)
            pn_bit_put(to->values.data, to->length + i, values[pn_rows_at(rows, i) * stride] != 0);
    } else if (to->layout == PN_LAYOUT_FIXED_LIST) {
        size_t item_width = pn_plain_width(&to->children[0]);
        for (size_t i = 0; i < rows.count; i++)
            PN_TRY(pn_plain_append(&to->children[0], values + pn_rows_at(rows, i) * stride,
                                   item_width, pn_rows_range(0, to->width), error));
    } else {
        for (size_t i = 0; i < to->child_count; values += pn_plain_width(&to->children[i++]))
            PN_TRY(pn_plain_append(&to->children[i], values, stride, rows, error));
    }
    return pn_array_grow(to, rows.count, error);
}
