/* Chunks and blocks, which differ only in where some encodings keep their parts. */
#include "encoding/decode.h"

#include "encoding/bitpack.h"
#include "encoding/plain.h"
#include "encoding/rle.h"
#include "encoding/variable.h"

void pn_decoder_init(pn_decoder *decoder, pn_memory *memory) {
    *decoder = (pn_decoder){.inflated.memory = memory};
}

void pn_decoder_release(pn_decoder *decoder) {
    pn_inflater_release(&decoder->inflater);
    pn_buffer_release(&decoder->inflated);
}

bool pn_is_plain(const pn_encoding *encoding, const pn_array *array) {
    switch (encoding->kind) {
    case PN_ENCODING_FLAT: return encoding->bits && encoding->bits == pn_plain_width(array) * 8;
    case PN_ENCODING_FIXED_SIZE_LIST:
        return array->layout == PN_LAYOUT_FIXED_LIST && encoding->items == array->width &&
               !encoding->has_validity && pn_plain_width(array) &&
               pn_is_plain(encoding->inner, &array->children[0]);
    case PN_ENCODING_PACKED_STRUCT:
        if (array->layout != PN_LAYOUT_STRUCT || encoding->field_count != array->child_count)
            return false;
        for (size_t i = 0; i < array->child_count; i++) {
            if (encoding->fields[i].bits != pn_plain_width(&array->children[i]) * 8) return false;
        }
        return encoding->inner->kind == PN_ENCODING_FLAT && pn_is_plain(encoding->inner, array);
    default: return false;
    }
}

pennon_status pn_mark_null_items(pn_array *items, const uint8_t *validity, pn_rows rows,
                                 pennon_error *error) {
    const size_t end = rows.first + rows.count;
    if (pn_bitmap_find(validity, rows.first, end, false) == end) return PENNON_OK;
    return pn_array_mark_nulls(items, validity, rows, error);
}

static pennon_status too_short(const pn_encoding *encoding, pennon_error *error) {
    return pn_corrupt(error, "values in the %s encoding are cut short",
                      pn_encoding_name(encoding->kind));
}

static pennon_status decode_flat(const pn_encoding *encoding, pn_bytes bytes, size_t count,
                                 pn_rows rows, pn_array *to, pennon_error *error) {
    if (encoding->kind == PN_ENCODING_FLAT && encoding->bits == 1 && to->layout == PN_LAYOUT_BITS) {
        if (bytes.size < pn_bitmap_size(count)) return too_short(encoding, error);
        return pn_array_append_bits(to, bytes.data, rows, error);
    }
    if (!pn_is_plain(encoding, to)) return pn_misfit(encoding, error);
    size_t width = pn_plain_width(to);
    if (bytes.size < pn_times(count, width)) return too_short(encoding, error);
    return pn_plain_append(to, bytes.data, width, rows, error);
}

/* Byte j of value i is at j * count + i. */
PN_INLINE void join_streams(const uint8_t *restrict streams, size_t width, size_t count,
                            pn_rows rows, uint8_t *restrict out) {
    for (size_t i = 0; i < rows.count; i++) {
        for (size_t j = 0; j < width; j++)
            out[i * width + j] = streams[j * count + pn_rows_at(rows, i)];
    }
}

static pennon_status write_words(const pn_encoding *encoding, pn_chunk_values chunk, pn_rows rows,
                                 uint8_t *out, pennon_error *error) {
    size_t width = encoding->bits / 8;
    pn_bytes bytes = chunk.buffers[0];
    pn_runs runs;
    switch (encoding->kind) {
    case PN_ENCODING_INLINE_BITPACKING: return pn_unpack_inline(bytes, width, rows, out, error);
    case PN_ENCODING_OUT_OF_LINE_BITPACKING:
        return pn_unpack_out_of_line(bytes, width, encoding->packed_bits, chunk.count, rows, out,
                                     error);
    case PN_ENCODING_RLE:
        PN_TRY(chunk.buffer_count == 1
                   ? pn_runs_of_block(bytes, width, &runs, error)
                   : pn_runs_of_chunk(bytes, chunk.buffers[1], width, &runs, error));
        return pn_runs_expand(&runs, rows, out, error);
    default:
        if (bytes.size != chunk.count * width) return too_short(encoding, error);
        if (width == 4) join_streams(bytes.data, 4, chunk.count, rows, out);
        if (width != 4) join_streams(bytes.data, width, chunk.count, rows, out);
        return PENNON_OK;
    }
}

/* Refuses a count that the bytes cannot stand for, before any memory is taken for it. */
static pennon_status check_count(const pn_encoding *encoding, pn_chunk_values chunk, pn_rows rows,
                                 pn_array *leaf, pennon_error *error) {
    const size_t width = encoding->bits / 8, size = chunk.buffers[0].size;
    if (encoding->kind == PN_ENCODING_OUT_OF_LINE_BITPACKING && encoding->packed_bits == 0)
        return pn_array_count_blanks(leaf, pn_times(rows.count, width), error);
    /* Nothing is denser than a block of zeros, which is one word. */
    return rows.count <= size / width * PN_BLOCK_VALUES ? PENNON_OK : too_short(encoding, error);
}

static pennon_status decode_words(const pn_encoding *encoding, pn_chunk_values chunk, pn_rows rows,
                                  pn_array *to, pennon_error *error) {
    pn_array *leaf = pn_plain_leaf(to);
    if (!leaf || pn_plain_width(to) * 8 != encoding->bits) return pn_misfit(encoding, error);
    PN_TRY(check_count(encoding, chunk, rows, leaf, error));
    PN_TRY(pn_array_reserve_values(leaf, pn_times(rows.count, encoding->bits / 8), error));
    PN_TRY(write_words(encoding, chunk, rows, pn_buffer_end(&leaf->values), error));
    return pn_plain_grow(to, rows.count, error);
}

static pennon_status decode_strings(pn_decoder *decoder, const pn_encoding *encoding,
                                    pn_strings strings, pn_rows rows, pn_array *to,
                                    pennon_error *error) {
    if (to->layout != PN_LAYOUT_BYTES) return pn_misfit(encoding, error);
    if (!encoding->fsst) return pn_array_append_strings(to, strings, rows, error);
    return pn_fsst_append(to, encoding->fsst, strings, rows, decoder->search, &decoder->ascii_bytes,
                          error);
}

/* The items' validity, if any, is a buffer of its own ahead of theirs. */
static pennon_status decode_lists(pn_decoder *decoder, const pn_encoding *encoding,
                                  pn_chunk_values chunk, pn_rows rows, pn_array *to,
                                  pennon_error *error) {
    if (to->layout != PN_LAYOUT_FIXED_LIST || to->width != encoding->items ||
        encoding->inner->kind == PN_ENCODING_GENERAL)
        return pn_misfit(encoding, error);
    pn_chunk_values items = {pn_times(chunk.count, to->width),
                             chunk.buffer_count - encoding->has_validity,
                             chunk.buffers + encoding->has_validity};
    if (items.count > UINT32_MAX ||
        (encoding->has_validity && chunk.buffers[0].size < pn_bitmap_size(items.count)))
        return too_short(encoding, error);

    size_t step = rows.picks ? 1 : rows.count;
    for (size_t i = 0; i < rows.count; i += step) {
        pn_rows wanted = pn_rows_range(pn_rows_at(rows, i) * to->width, step * to->width);
        PN_TRY(pn_decode_chunk(decoder, encoding->inner, items, wanted, &to->children[0], error));
        if (encoding->has_validity)
            PN_TRY(pn_mark_null_items(&to->children[0], chunk.buffers[0].data, wanted, error));
    }
    return pn_array_grow(to, rows.count, error);
}

static pennon_status inflate(pn_decoder *decoder, const pn_encoding *encoding, pn_bytes *bytes,
                             pennon_error *error) {
    if (encoding->inner->kind == PN_ENCODING_GENERAL) return pn_misfit(encoding, error);
    decoder->inflated.size = 0;
    PN_TRY(pn_inflate(&decoder->inflater, encoding->codec, *bytes, &decoder->inflated, error));
    *bytes = pn_buffer_bytes(&decoder->inflated);
    return PENNON_OK;
}

/* LZ4 is so fast that a copy of its output would show, so a whole chunk goes straight to its place.
 * Its frame must start with the size that those values have. */
static bool inflates_in_place(const pn_encoding *encoding, pn_chunk_values chunk, pn_rows rows,
                              pn_array *to) {
    const pn_bytes framed = chunk.buffers[0];
    return encoding->codec == PN_CODEC_LZ4 && rows.count == chunk.count && pn_plain_leaf(to) &&
           pn_is_plain(encoding->inner, to) && framed.size >= 4 &&
           pn_load(framed.data, 4) == pn_times(chunk.count, pn_plain_width(to));
}

static pennon_status inflate_in_place(pn_decoder *decoder, pn_chunk_values chunk, pn_array *to,
                                      pennon_error *error) {
    pn_array *leaf = pn_plain_leaf(to);
    const size_t start = leaf->values.size;
    PN_TRY(pn_inflate(&decoder->inflater, PN_CODEC_LZ4, chunk.buffers[0], &leaf->values, error));
    const bool fits = leaf->values.size <= leaf->limit;
    leaf->values.size = start;
    return fits ? pn_plain_grow(to, chunk.count, error) : pn_batch_full(error);
}

/* Only the first buffer is compressed. */
static pennon_status decode_compressed(pn_decoder *decoder, const pn_encoding *encoding,
                                       pn_chunk_values chunk, pn_rows rows, pn_array *to,
                                       pennon_error *error) {
    if (inflates_in_place(encoding, chunk, rows, to))
        return inflate_in_place(decoder, chunk, to, error);
    pn_bytes buffers[PN_MOST_CHUNK_BUFFERS];
    memcpy(buffers, chunk.buffers, chunk.buffer_count * sizeof *buffers);
    chunk.buffers = buffers;
    PN_TRY(inflate(decoder, encoding, &buffers[0], error));
    return pn_decode_chunk(decoder, encoding->inner, chunk, rows, to, error);
}

pennon_status pn_decode_chunk(pn_decoder *decoder, const pn_encoding *encoding,
                              pn_chunk_values chunk, pn_rows rows, pn_array *to,
                              pennon_error *error) {
    if (rows.count == 0) return PENNON_OK;
    if (encoding->kind == PN_ENCODING_CONSTANT) return pn_array_append_nulls(to, rows.count, error);
    if (chunk.buffer_count == 0) return too_short(encoding, error);
    pn_strings strings;
    switch (encoding->kind) {
    case PN_ENCODING_GENERAL: return decode_compressed(decoder, encoding, chunk, rows, to, error);
    case PN_ENCODING_VARIABLE:
    case PN_ENCODING_FSST:
        PN_TRY(pn_strings_of_chunk(chunk.buffers[0],
                                   (encoding->fsst ? encoding->inner : encoding)->bits / 8,
                                   chunk.count, rows, &strings, error));
        return decode_strings(decoder, encoding, strings, rows, to, error);
    case PN_ENCODING_FIXED_SIZE_LIST:
        if (!pn_is_plain(encoding, to))
            return decode_lists(decoder, encoding, chunk, rows, to, error);
        return decode_flat(encoding, chunk.buffers[0], chunk.count, rows, to, error);
    case PN_ENCODING_FLAT:
    case PN_ENCODING_PACKED_STRUCT:
        return decode_flat(encoding, chunk.buffers[0], chunk.count, rows, to, error);
    case PN_ENCODING_VARIABLE_PACKED_STRUCT: return pn_misfit(encoding, error);
    default: return decode_words(encoding, chunk, rows, to, error);
    }
}

pennon_status pn_decode_block(pn_decoder *decoder, const pn_encoding *encoding, pn_bytes block,
                              size_t count, pn_rows rows, pn_array *to, pennon_error *error) {
    if (rows.count == 0) return PENNON_OK;
    if (encoding->kind == PN_ENCODING_GENERAL) {
        PN_TRY(inflate(decoder, encoding, &block, error));
        encoding = encoding->inner;
    }
    if (encoding->kind != PN_ENCODING_VARIABLE && encoding->kind != PN_ENCODING_FSST)
        return pn_decode_chunk(decoder, encoding, (pn_chunk_values){count, 1, &block}, rows, to,
                               error);
    pn_strings strings;
    PN_TRY(pn_strings_of_block(block, count, rows, &strings, error));
    return decode_strings(decoder, encoding, strings, rows, to, error);
}

/* A chunk of strings has only a few hundred, so the way to the usual encoding is kept short. */
pennon_status pn_decode_levels(pn_decoder *decoder, const pn_encoding *encoding, pn_bytes block,
                               size_t count, pn_array *to, pennon_error *error) {
    enum { WIDTH = sizeof(uint16_t) };
    if (encoding->kind != PN_ENCODING_OUT_OF_LINE_BITPACKING || encoding->bits != WIDTH * 8 ||
        count > block.size * 8)
        return pn_decode_block(decoder, encoding, block, count, pn_rows_range(0, count), to, error);
    PN_TRY(pn_array_reserve_values(to, (count + PN_STRIP_VALUES) * WIDTH, error));
    PN_TRY(pn_unpack_all(block, WIDTH, encoding->packed_bits, count, pn_buffer_end(&to->values),
                         error));
    to->values.size += count * WIDTH;
    return pn_array_grow(to, count, error);
}
