#include "encoding/encode.h"

#include "encoding/bitpack.h"
#include "encoding/rle.h"
#include "encoding/variable.h"

void pn_encoder_init(pn_encoder *encoder, pn_memory *memory) {
    *encoder = (pn_encoder){.plain.memory = memory, .scratch.memory = memory};
}

void pn_encoder_release(pn_encoder *encoder) {
    pn_deflater_release(&encoder->deflater);
    pn_buffer_release(&encoder->plain);
    pn_buffer_release(&encoder->scratch);
}

size_t pn_chunk_buffer_count(const pn_encoding *encoding) {
    if (encoding->kind == PN_ENCODING_FIXED_SIZE_LIST)
        return encoding->has_validity + pn_chunk_buffer_count(encoding->inner);
    return encoding->kind == PN_ENCODING_RLE ? 2 : 1;
}

static size_t fixed_size(const pn_encoding *encoding, size_t count) {
    switch (encoding->kind) {
    case PN_ENCODING_FLAT: return pn_bitmap_size(count * encoding->bits);
    case PN_ENCODING_PACKED_STRUCT: return fixed_size(encoding->inner, count);
    case PN_ENCODING_FIXED_SIZE_LIST:
        count *= encoding->items;
        return (encoding->has_validity ? pn_bitmap_size(count) : 0) +
               fixed_size(encoding->inner, count);
    default: return 0;
    }
}

size_t pn_encoded_width(const pn_encoding *encoding) { return fixed_size(encoding, 1); }

static pennon_status put_bits(const pn_buffer *bitmap, pn_rows rows, pn_buffer *out,
                              pennon_error *error) {
    const size_t start = out->size;
    PN_TRY(pn_buffer_append_zeros(out, pn_bitmap_size(rows.count), error));
    pn_bitmap_copy(out->data + start, 0, bitmap->data, rows.first, rows.count);
    return PENNON_OK;
}

static const uint8_t *first_of(const pn_array *fixed, pn_rows rows) {
    return fixed->values.data + rows.first * fixed->width;
}

static pn_rows items_of(const pn_array *lists, pn_rows rows) {
    return pn_rows_range(rows.first * lists->width, rows.count * lists->width);
}

static pennon_status put_fixed(const pn_encoding *encoding, const pn_array *from, pn_rows rows,
                               pn_buffer *out, pennon_error *error);

static pennon_status put_struct(const pn_encoding *encoding, const pn_array *from, size_t row,
                                pn_buffer *out, pennon_error *error) {
    for (size_t i = 0; i < encoding->field_count; i++) {
        const pn_packed_field *field = &encoding->fields[i];
        if (field->has_length) {
            const pn_bytes value = pn_array_value(&from->children[i], row);
            PN_TRY(pn_buffer_append(out, &value.size, field->bits / 8, error));
            PN_TRY(pn_buffer_append(out, value.data, value.size, error));
        } else {
            PN_TRY(
                put_fixed(field->encoding, &from->children[i], pn_rows_range(row, 1), out, error));
        }
    }
    return PENNON_OK;
}

/* Values of one width, as they are. The validity of a list's items comes right before them. */
static pennon_status put_fixed(const pn_encoding *encoding, const pn_array *from, pn_rows rows,
                               pn_buffer *out, pennon_error *error) {
    switch (from->layout) {
    case PN_LAYOUT_BITS: return put_bits(&from->values, rows, out, error);
    case PN_LAYOUT_FIXED_LIST:
        if (from->children->layout == PN_LAYOUT_NULL)
            return pn_buffer_append_zeros(out, fixed_size(encoding, rows.count), error);
        if (encoding->has_validity)
            PN_TRY(put_bits(&from->children->validity, items_of(from, rows), out, error));
        return put_fixed(encoding->inner, from->children, items_of(from, rows), out, error);
    case PN_LAYOUT_STRUCT:
        for (size_t i = 0; i < rows.count; i++)
            PN_TRY(put_struct(encoding, from, rows.first + i, out, error));
        return PENNON_OK;
    default: return pn_buffer_append(out, first_of(from, rows), rows.count * from->width, error);
    }
}

PN_INLINE void split_streams(const uint8_t *restrict values, size_t width, size_t count,
                             uint8_t *restrict streams) {
    for (size_t j = 0; j < width; j++) {
        for (size_t i = 0; i < count; i++) streams[j * count + i] = values[i * width + j];
    }
}

static pennon_status put_streams(const uint8_t *values, size_t width, size_t count, pn_buffer *out,
                                 pennon_error *error) {
    PN_TRY(pn_buffer_reserve(out, count * width, error));
    if (width == 4) split_streams(values, 4, count, pn_buffer_end(out));
    if (width == 8) split_streams(values, 8, count, pn_buffer_end(out));
    out->size += count * width;
    return PENNON_OK;
}

/* Appends the runs' values, and leaves their lengths in encoder->scratch. */
static pennon_status put_run_values(pn_encoder *encoder, const pn_array *from, pn_rows rows,
                                    pn_buffer *out, pennon_error *error) {
    pn_buffer *lengths = &encoder->scratch;
    PN_TRY(pn_buffer_reset(lengths, rows.count, error));
    PN_TRY(pn_buffer_reserve(out, rows.count * from->width, error));
    lengths->size = pn_runs_find(first_of(from, rows), from->width, rows.count, pn_buffer_end(out),
                                 lengths->data);
    out->size += lengths->size * from->width;
    return PENNON_OK;
}

/* The first buffer of a chunk, which for most encodings is the only one. */
static pennon_status put_buffer(pn_encoder *encoder, const pn_encoding *encoding,
                                const pn_array *from, pn_rows rows, pn_buffer *out,
                                pennon_error *error) {

    switch (encoding->kind) {
    case PN_ENCODING_VARIABLE:
    case PN_ENCODING_FSST: return pn_strings_put_chunk(pn_array_strings(from), rows, out, error);
    case PN_ENCODING_INLINE_BITPACKING:
        return pn_pack_inline(first_of(from, rows), from->width, rows.count, out, error);
    case PN_ENCODING_OUT_OF_LINE_BITPACKING:
        return pn_pack_out_of_line(first_of(from, rows), from->width, encoding->packed_bits,
                                   rows.count, out, error);
    case PN_ENCODING_BYTE_STREAM_SPLIT:
        return put_streams(first_of(from, rows), from->width, rows.count, out, error);
    case PN_ENCODING_RLE: return put_run_values(encoder, from, rows, out, error);
    case PN_ENCODING_GENERAL:
        encoder->plain.size = 0;
        PN_TRY(put_buffer(encoder, encoding->inner, from, rows, &encoder->plain, error));
        return pn_deflate(&encoder->deflater, encoding->codec, pn_buffer_bytes(&encoder->plain),
                          out, error);
    default: return put_fixed(encoding, from, rows, out, error);
    }
}

pennon_status pn_encode_chunk(pn_encoder *encoder, const pn_encoding *encoding,
                              const pn_array *from, pn_rows rows, pn_buffer *out, size_t *sizes,
                              pennon_error *error) {
    for (; encoding->kind == PN_ENCODING_FIXED_SIZE_LIST; encoding = encoding->inner) {
        rows = items_of(from, rows);
        from = from->children;
        if (!encoding->has_validity) continue;
        *sizes++ = pn_bitmap_size(rows.count);
        PN_TRY(put_bits(&from->validity, rows, out, error));
        PN_TRY(pn_chunk_pad(out, error));
    }
    const size_t start = out->size;
    PN_TRY(put_buffer(encoder, encoding, from, rows, out, error));
    sizes[0] = out->size - start;
    PN_TRY(pn_chunk_pad(out, error));
    if (encoding->kind != PN_ENCODING_RLE) return PENNON_OK;
    sizes[1] = encoder->scratch.size;
    PN_TRY(pn_buffer_append(out, encoder->scratch.data, encoder->scratch.size, error));
    return pn_chunk_pad(out, error);
}

static pennon_status put_run_block(pn_encoder *encoder, const pn_array *from, pn_rows rows,
                                   pn_buffer *out, pennon_error *error) {
    const size_t start = out->size;
    PN_TRY(pn_buffer_append_zeros(out, sizeof(uint64_t), error));
    PN_TRY(put_run_values(encoder, from, rows, out, error));
    pn_store_uint(out->data + start, encoder->scratch.size * from->width, sizeof(uint64_t));
    return pn_buffer_append(out, encoder->scratch.data, encoder->scratch.size, error);
}

pennon_status pn_encode_block(pn_encoder *encoder, const pn_encoding *encoding,
                              const pn_array *from, pn_rows rows, pn_buffer *out,
                              pennon_error *error) {
    switch (encoding->kind) {
    case PN_ENCODING_VARIABLE:
        return pn_strings_put_block(pn_array_strings(from), rows, out, error);
    case PN_ENCODING_RLE: return put_run_block(encoder, from, rows, out, error);
    case PN_ENCODING_GENERAL:
        encoder->plain.size = 0;
        PN_TRY(pn_encode_block(encoder, encoding->inner, from, rows, &encoder->plain, error));
        return pn_deflate(&encoder->deflater, encoding->codec, pn_buffer_bytes(&encoder->plain),
                          out, error);
    default: return put_buffer(encoder, encoding, from, rows, out, error);
    }
}

pennon_status pn_encode_value(pn_encoder *encoder, const pn_encoding *encoding,
                              const pn_array *from, size_t row, pn_buffer *out,
                              pennon_error *error) {
    if (from->layout != PN_LAYOUT_BYTES)
        return put_fixed(encoding, from, pn_rows_range(row, 1), out, error);
    const pn_bytes value = pn_array_value(from, row);
    if (encoding->kind != PN_ENCODING_GENERAL)
        return pn_buffer_append(out, value.data, value.size, error);
    return pn_deflate(&encoder->deflater, encoding->codec, value, out, error);
}
