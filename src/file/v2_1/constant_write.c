/* Writes the layout that constant.c draws. Format 2.1 has it only for pages without a value. */
#include "file/v2_1/page_write.h"

enum { MOST_INLINE_BYTES = 32, MOST_CONSTANT_BYTES = 64 << 10 };

static bool are_strings_equal(const pn_array *strings) {
    const size_t size = pn_array_value(strings, 0).size;
    if (size > MOST_CONSTANT_BYTES || strings->values.size != size * strings->length) return false;
    for (size_t row = 1; row < strings->length; row++) {
        if (pn_array_offset(strings, row) != row * size) return false;
    }
    return memcmp(strings->values.data, strings->values.data + size, strings->values.size - size) ==
           0;
}

/* With levels the other layouts are better, since a reader takes only those that it needs. */
bool pn_is_constant(const pn_page_work *work) {
    const pn_array *values = work->values;
    const uint8_t *bytes = values->values.data;
    if (work->options.format < PN_FORMAT_2_2 || work->dictionary || work->levels->rep.length ||
        work->levels->def.length)
        return false;
    switch (values->layout) {
    case PN_LAYOUT_BITS:
        return pn_bitmap_find(bytes, 0, values->length, !pn_bit(bytes, 0)) == values->length;
    case PN_LAYOUT_FIXED:
        return values->width <= MOST_INLINE_BYTES &&
               memcmp(bytes, bytes + values->width, values->values.size - values->width) == 0;
    case PN_LAYOUT_BYTES: return are_strings_equal(values);
    default: return false;
    }
}

static pennon_status put_value(const pn_array *values, pn_encoded_page *page, pennon_error *error) {
    const uint8_t bit = values->layout == PN_LAYOUT_BITS && pn_bit(values->values.data, 0);
    const pn_bytes value =
        values->layout == PN_LAYOUT_BITS ? (pn_bytes){&bit, 1} : pn_array_value(values, 0);
    if (values->layout != PN_LAYOUT_BYTES) {
        pn_proto_put_bytes(&page->layout, PN_CONSTANT_PAGE_VALUE, value);
        return PENNON_OK;
    }
    pn_buffer *out = &page->buffers[page->buffer_count++];
    const uint32_t header[] = {2, 2 * values->width, (uint32_t)value.size};
    PN_TRY(pn_buffer_append(out, header, sizeof header, error));
    PN_TRY(pn_buffer_append(out, values->offsets.data, header[1], error));
    return pn_buffer_append(out, value.data, value.size, error);
}

static pennon_status put_levels(pn_page_work *work, const pn_array *levels, uint16_t highest,
                                uint32_t encoding_number, uint32_t count_number,
                                pennon_error *error) {
    pn_encoded_page *page = work->out;
    pn_buffer *out = &page->buffers[page->buffer_count++];
    if (levels->length == 0) return PENNON_OK;
    if (work->options.format < PN_FORMAT_2_2)
        return pn_buffer_append(out, levels->values.data, levels->values.size, error);
    const pn_encoding encoding = pn_level_encoding(work, levels, highest);
    pn_encoding_put(&page->layout, encoding_number, &encoding);
    pn_proto_put_uint(&page->layout, count_number, levels->length);
    return pn_encode_block(work->encoder, &encoding, levels, pn_rows_range(0, levels->length), out,
                           error);
}

pennon_status pn_constant_write(pn_page_work *work, pennon_error *error) {
    pn_encoded_page *page = work->out;
    const pn_levels *levels = work->levels;
    const pn_array *values = work->values;
    const bool has_value = work->null_count < values->length && !pn_has_no_fields(values);
    const size_t layout = pn_proto_begin(&page->layout, PN_PAGE_CONSTANT);
    pn_layers_put(&page->layout, PN_CONSTANT_PAGE_LAYERS, &work->layers);
    if (has_value) PN_TRY(put_value(values, page, error));
    /* The nulls of a top-level field go without saying. */
    if (!has_value && work->layers.count > 1) {
        PN_TRY(put_levels(work, &levels->rep, work->layers.max_rep, PN_CONSTANT_PAGE_REP,
                          PN_CONSTANT_PAGE_REP_COUNT, error));
        PN_TRY(put_levels(work, &levels->def, pn_layers_max_def(&work->layers),
                          PN_CONSTANT_PAGE_DEF, PN_CONSTANT_PAGE_DEF_COUNT, error));
    }
    pn_proto_end(&page->layout, layout);
    return PENNON_OK;
}
