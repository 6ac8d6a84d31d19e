/* Values that were each compressed alone.
 *
 *   fixed-size list          a bit per item if it has validity, padded to a byte; then the items
 *   variable packed struct   its fields in turn, those of variable width after their length */
#include "encoding/decode.h"

#include "base/cursor.h"
#include "encoding/plain.h"

static pennon_status wrong_size(const pn_encoding *encoding, pennon_error *error) {
    return pn_corrupt(error, "a value in the %s encoding has the wrong size",
                      pn_encoding_name(encoding->kind));
}

/* The constant encoding says that the innermost items are null. Early writers let it stand for the
 * fixed-size lists around them too, whose own nulls are recorded further out. */
static pennon_status append_null_items(size_t count, pn_array *to, pennon_error *error) {
    if (to->layout != PN_LAYOUT_FIXED_LIST) return pn_array_append_nulls(to, count, error);
    PN_TRY(append_null_items(pn_times(count, to->width), to->children, error));
    return pn_array_grow(to, count, error);
}

/* Appends the `count` rows of `to` that make up one stored value. */
static pennon_status append_fixed(const pn_encoding *encoding, pn_cursor *in, size_t count,
                                  pn_array *to, pennon_error *error) {
    if (encoding->kind == PN_ENCODING_CONSTANT) return append_null_items(count, to, error);
    bool is_bits =
        encoding->kind == PN_ENCODING_FLAT && encoding->bits == 1 && to->layout == PN_LAYOUT_BITS;
    if (is_bits || pn_is_plain(encoding, to)) {
        size_t width = pn_plain_width(to);
        pn_bytes bytes =
            pn_cursor_bytes(in, is_bits ? pn_bitmap_size(count) : pn_times(count, width));
        if (in->overrun) return wrong_size(encoding, error);
        if (is_bits) return pn_array_append_bits(to, bytes.data, pn_rows_range(0, count), error);
        return pn_plain_append(to, bytes.data, width, pn_rows_range(0, count), error);
    }
    if (encoding->kind != PN_ENCODING_FIXED_SIZE_LIST || to->layout != PN_LAYOUT_FIXED_LIST ||
        encoding->items != to->width)
        return pn_misfit(encoding, error);

    size_t items = pn_times(count, to->width);
    pn_bytes validity = pn_cursor_bytes(in, encoding->has_validity ? pn_bitmap_size(items) : 0);
    if (in->overrun) return wrong_size(encoding, error);
    PN_TRY(append_fixed(encoding->inner, in, items, &to->children[0], error));
    if (validity.size)
        PN_TRY(pn_mark_null_items(&to->children[0], validity.data, pn_rows_range(0, items), error));
    return pn_array_grow(to, count, error);
}

static pennon_status decode_fixed(const pn_encoding *encoding, const pn_bytes *values, size_t count,
                                  pn_array *to, pennon_error *error) {
    for (size_t i = 0; i < count; i++) {
        pn_cursor in = pn_cursor_over(values[i]);
        PN_TRY(values[i].data ? append_fixed(encoding, &in, 1, to, error)
                              : pn_array_append_nulls(to, 1, error));
        if (in.left) return wrong_size(encoding, error);
    }
    return PENNON_OK;
}

static pennon_status append_bytes(pn_decoder *decoder, const pn_encoding *encoding,
                                  const pn_bytes *values, size_t count, pn_array *to,
                                  pennon_error *error) {
    PN_TRY(pn_array_reserve_offsets(to, count, error));
    for (size_t i = 0; i < count; i++) {
        if (encoding->kind == PN_ENCODING_GENERAL) {
            PN_TRY(pn_inflate(&decoder->inflater, encoding->codec, values[i], &to->values, error));
            PN_TRY(pn_array_reserve_values(to, 0, error));
        } else {
            PN_TRY(pn_array_reserve_values(to, values[i].size, error));
            PN_TRY(pn_buffer_append(&to->values, values[i].data, values[i].size, error));
        }
        pn_uint_put(pn_buffer_end(&to->offsets), to->width, i, to->values.size);
    }
    to->offsets.size += count * to->width;
    return pn_array_grow(to, count, error);
}

static pennon_status decode_bytes(pn_decoder *decoder, const pn_encoding *encoding,
                                  const pn_bytes *values, size_t count, pn_array *to,
                                  pennon_error *error) {
    const pn_encoding *plain = encoding->kind == PN_ENCODING_GENERAL ? encoding->inner : encoding;
    if (to->layout != PN_LAYOUT_BYTES || (plain->kind != PN_ENCODING_VARIABLE && !plain->fsst))
        return pn_misfit(encoding, error);
    if (!plain->fsst) return append_bytes(decoder, encoding, values, count, to, error);

    pn_array codes;
    pennon_status status =
        pn_array_init(&codes, &(pn_type){.id = PN_LARGE_BINARY}, decoder->inflated.memory, error);
    if (status == PENNON_OK) status = append_bytes(decoder, encoding, values, count, &codes, error);
    if (status == PENNON_OK)
        status = pn_fsst_append(to, plain->fsst, pn_array_strings(&codes), pn_rows_range(0, count),
                                decoder->search, NULL, error);
    pn_array_release(&codes);
    return status;
}

/* Moves the next field of each of `rests` to `parts`. */
static bool cut_field(const pn_packed_field *field, pn_bytes *rests, size_t count,
                      pn_bytes *parts) {
    for (size_t i = 0; i < count; i++) {
        parts[i] = (pn_bytes){0};
        if (!rests[i].data) continue;
        pn_cursor in = pn_cursor_over(rests[i]);
        size_t size = field->bits / 8;
        parts[i] = pn_cursor_bytes(&in, field->has_length ? pn_cursor_uint(&in, size) : size);
        if (in.overrun) return false;
        rests[i] = pn_cursor_rest(&in);
    }
    return true;
}

static pennon_status decode_structs(pn_decoder *decoder, const pn_encoding *encoding,
                                    pn_bytes *values, size_t count, pn_array *to,
                                    pennon_error *error) {
    if (to->layout != PN_LAYOUT_STRUCT || to->child_count != encoding->field_count)
        return pn_misfit(encoding, error);
    pn_buffer buffer = {.memory = decoder->inflated.memory};
    pennon_status status = pn_buffer_reset(&buffer, count * sizeof(pn_bytes), error);
    pn_bytes *parts = (pn_bytes *)buffer.data;
    for (size_t f = 0; status == PENNON_OK && f < encoding->field_count; f++) {
        const pn_packed_field *field = &encoding->fields[f];
        status =
            cut_field(field, values, count, parts)
                ? pn_decode_each(decoder, field->encoding, parts, count, &to->children[f], error)
                : wrong_size(encoding, error);
    }
    pn_buffer_release(&buffer);
    return status == PENNON_OK ? pn_array_grow(to, count, error) : status;
}

pennon_status pn_decode_each(pn_decoder *decoder, const pn_encoding *encoding, pn_bytes *values,
                             size_t count, pn_array *to, pennon_error *error) {
    switch (encoding->kind) {
    case PN_ENCODING_VARIABLE:
    case PN_ENCODING_FSST:
    case PN_ENCODING_GENERAL: return decode_bytes(decoder, encoding, values, count, to, error);
    case PN_ENCODING_VARIABLE_PACKED_STRUCT:
        return decode_structs(decoder, encoding, values, count, to, error);
    case PN_ENCODING_CONSTANT: return append_null_items(count, to, error);
    default: return decode_fixed(encoding, values, count, to, error);
    }
}
