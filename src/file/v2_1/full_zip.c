/* Full-zip pages: large values, each stored with its own levels, so that one row is one range.
 *
 *   buffer 0   the entries. Each starts with a control word, rep << def_bits | def, of 0, 1, 2 or 4
 *              bytes. With a fixed width, every entry that has a slot goes on with a value, null or
 *              not. Otherwise only entries with a definition level of 0 do, after a length.
 *   buffer 1   with lists or variable widths: where each row starts, and where the last ends. The
 *              width of these offsets follows from the size of the buffer.
 *
 * Given a validity bitmap without nulls, some writers put a zero byte before each value although
 * the layout has no control bits. Only the sizes tell. */
#include "base/wire/protobuf.h"
#include "encoding/plain.h"
#include "file/ranged.h"
#include "file/stored_frame.h"
#include "file/v2_1/page.h"

typedef struct full_zip {
    pn_page_layout layout;
    const pn_encoding *values;
    unsigned rep_bits, def_bits;
    size_t control_size;
    size_t value_size;   /* with a fixed width */
    size_t length_size;  /* otherwise */
    size_t offset_width; /* 0: rows are evenly spaced */
} full_zip;

/* Rows are fetched in blocks of about this size, each decoded before the next. */
static size_t block_size(const pn_file_reader *reader) {
    return pn_most_joined(pn_object_gap(reader->object));
}

static bool is_word_size(uint64_t size) { return size == 1 || size == 2 || size == 4 || size == 8; }

static pennon_status check_spacing(full_zip *page, pennon_error *error) {
    const uint64_t rows = page->layout.page->rows, size = page->layout.page->buffers[0].size;
    if (page->control_size == 0 && size == pn_times(rows, page->value_size + 1))
        page->control_size = 1;
    if (size == pn_times(rows, page->control_size + page->value_size)) return PENNON_OK;
    return pn_corrupt(error, "a full-zip page's size does not match its rows");
}

static pennon_status parse(const pn_file_reader *reader, pn_bytes message, const pn_array *model,
                           pn_page_layout *layout, pennon_error *error) {
    (void)reader, (void)model;
    full_zip *page = (full_zip *)layout;
    pn_proto_field at[PN_FULL_ZIP_VALUES + 1];
    if (!pn_proto_fields(message, at, PN_COUNT(at)) || at[PN_FULL_ZIP_REP_BITS].value > 16 ||
        at[PN_FULL_ZIP_DEF_BITS].value > 16 || at[PN_FULL_ZIP_VALUE_BITS].value % 8 != 0 ||
        at[PN_FULL_ZIP_VALUE_BITS].value > UINT32_MAX ||
        (at[PN_FULL_ZIP_LENGTH_BITS].number &&
         !is_word_size(at[PN_FULL_ZIP_LENGTH_BITS].value / 8)))
        return pn_corrupt(error, "a full-zip layout is malformed");
    PN_TRY(
        pn_layers_parse(message, PN_FULL_ZIP_LAYERS, &layout->base.arena, &layout->layers, error));
    PN_TRY(
        pn_encoding_parse(at[PN_FULL_ZIP_VALUES].bytes, &layout->base.arena, &page->values, error));
    page->rep_bits = (unsigned)at[PN_FULL_ZIP_REP_BITS].value;
    page->def_bits = (unsigned)at[PN_FULL_ZIP_DEF_BITS].value;
    size_t control_bits = page->rep_bits + page->def_bits;
    page->control_size = control_bits > 16 ? 4 : pn_div_up(control_bits, 8);
    page->value_size = at[PN_FULL_ZIP_VALUE_BITS].value / 8;
    page->length_size = at[PN_FULL_ZIP_LENGTH_BITS].value / 8;

    bool is_indexed = page->rep_bits || page->length_size;
    if (!page->rep_bits != !layout->layers.max_rep || layout->page->buffer_count < 1U + is_indexed)
        return pn_corrupt(error, "a full-zip page lacks a part");
    if (!is_indexed) return check_spacing(page, error);
    page->offset_width = layout->page->buffers[1].size / (layout->page->rows + 1);
    if (is_word_size(page->offset_width)) return PENNON_OK;
    return pn_corrupt(error, "a full-zip page's index does not match its rows");
}

static pennon_status reserve_entries(pn_workspace *work, const full_zip *page, size_t most,
                                     pennon_error *error) {
    if (page->rep_bits) PN_TRY(pn_array_reserve_values(&work->levels.rep, most * 2, error));
    if (page->def_bits) PN_TRY(pn_array_reserve_values(&work->levels.def, most * 2, error));
    return pn_buffer_reset(&work->picks, most * sizeof(pn_bytes), error);
}

/* Takes up to `most` entries: their levels go to work->levels and their values to work->picks. */
static pennon_status unzip(pn_workspace *work, const full_zip *page, size_t control_size,
                           pn_cursor *in, size_t most, size_t *value_count, pennon_error *error) {
    PN_TRY(reserve_entries(work, page, most, error));
    pn_levels *levels = &work->levels;
    pn_bytes *values = (pn_bytes *)work->picks.data;
    const uint16_t visible = page->layout.layers.layer[0].visible;
    size_t count = 0;
    for (*value_count = 0; count < most && in->left; count++) {
        uint64_t control = control_size ? pn_cursor_uint(in, control_size) : 0;
        uint64_t def = control & ((1U << page->def_bits) - 1);
        if (page->rep_bits)
            pn_uint_put(pn_buffer_end(&levels->rep.values), 2, count, control >> page->def_bits);
        if (page->def_bits) pn_uint_put(pn_buffer_end(&levels->def.values), 2, count, def);
        if (def > visible) continue;
        if (!page->length_size) {
            values[(*value_count)++] = pn_cursor_bytes(in, page->value_size);
        } else {
            values[(*value_count)++] =
                def ? (pn_bytes){0} : pn_cursor_bytes(in, pn_cursor_uint(in, page->length_size));
        }
    }
    if (in->overrun) return pn_corrupt(error, "a full-zip value runs past the end of its row");
    levels->count += count;
    if (page->rep_bits) PN_TRY(pn_plain_grow(&levels->rep, count, error));
    return page->def_bits ? pn_plain_grow(&levels->def, count, error) : PENNON_OK;
}

/* Decodes the whole rows in work->zipped, whose entries start with `control_size` bytes. */
static pennon_status decode_block(pn_workspace *work, const full_zip *page, size_t control_size,
                                  pn_array *to, pennon_error *error) {
    enum { ENTRIES_AT_ONCE = 1024 };
    for (pn_cursor in = pn_cursor_over(pn_buffer_bytes(&work->zipped)); in.left;) {
        size_t count;
        PN_TRY(
            unzip(work, page, control_size, &in, pn_min(ENTRIES_AT_ONCE, in.left), &count, error));
        PN_TRY(pn_decode_each(&work->decoder, page->values, (pn_bytes *)work->picks.data, count, to,
                              error));
    }
    return PENNON_OK;
}

static pennon_status read_spaced(const pn_file_reader *reader, const full_zip *page, pn_rows rows,
                                 pn_array *to, pennon_error *error) {
    pn_workspace *work = reader->work;
    const pn_extent entries = page->layout.page->buffers[0];
    const size_t stride = page->control_size + page->value_size;
    if (stride == 0 && page->values->kind == PN_ENCODING_CONSTANT) {
        work->levels.count += rows.count;
        return pn_decode_each(&work->decoder, page->values, NULL, rows.count, to, error);
    }
    if (stride == 0) return pn_misfit(page->values, error);
    const size_t block_rows = pn_div_up(block_size(reader), stride);

    pn_array *leaf = pn_plain_leaf(to);
    if (leaf && pn_plain_width(to) <= stride)
        PN_TRY(pn_array_reserve_values(leaf, pn_times(rows.count, pn_plain_width(to)), error));
    if (leaf && pn_is_plain(page->values, to) && stride == pn_plain_width(to) &&
        page->control_size == 0) {
        PN_TRY(pn_read_strided(reader, entries, stride, stride, rows, pn_buffer_end(&leaf->values),
                               error));
        work->levels.count += rows.count;
        return pn_plain_grow(to, rows.count, error);
    }
    PN_TRY(pn_prefetch_strided(reader, entries, stride, stride, rows, error));
    for (size_t done = 0, count; done < rows.count; done += count) {
        count = pn_min(rows.count - done, block_rows);
        PN_TRY(pn_buffer_reset(&work->zipped, count * stride, error));
        PN_TRY(pn_read_strided(reader, entries, stride, stride, pn_rows_slice(rows, done, count),
                               work->zipped.data, error));
        PN_TRY(decode_block(work, page, page->control_size, to, error));
    }
    return PENNON_OK;
}

/* Puts the extent of each row into work->visits. */
static pennon_status locate_rows(const pn_file_reader *reader, const full_zip *page, pn_rows rows,
                                 pennon_error *error) {
    pn_workspace *work = reader->work;
    const pn_extent *buffers = page->layout.page->buffers;
    const size_t width = page->offset_width, step = rows.picks ? 2 : 1;
    PN_TRY(pn_buffer_reset(&work->visits, rows.count * sizeof(pn_extent), error));
    PN_TRY(pn_buffer_reset(&work->zipped, (rows.count * step + 1) * width, error));
    uint8_t *offsets = work->zipped.data;
    PN_TRY(rows.picks ? pn_read_strided(reader, buffers[1], width, 2 * width, rows, offsets, error)
                      : pn_read_part(reader, buffers[1], rows.first * width,
                                     (rows.count + 1) * width, offsets, error));
    pn_extent *extents = (pn_extent *)work->visits.data;
    for (size_t i = 0; i < rows.count; i++) {
        uint64_t start = pn_uint_at(offsets, width, i * step);
        uint64_t end = pn_uint_at(offsets, width, i * step + 1);
        if (start >= end || end > buffers[0].size)
            return pn_corrupt(error, "a full-zip page's index is out of order");
        extents[i] = (pn_extent){start, end - start};
    }
    return PENNON_OK;
}

/* Without control bits a row is one length and its bytes, so any row shows a byte before them. */
static bool is_padded(const full_zip *page, const uint8_t *row, size_t size) {
    const size_t width = page->length_size;
    return page->control_size == 0 && size > width && row[0] == 0 &&
           pn_load(row, width) != size - width && pn_load(row + 1, width) == size - width - 1;
}

/* The size from which a row is worth a look at its head, to see if it can be read in place. */
static uint64_t least_stored(const pn_file_reader *reader, const full_zip *page,
                             const pn_array *to) {
    const pn_encoding *values = page->values;
    const bool may_be_stored =
        pn_object_gap(reader->object) < PN_REMOTE_GAP && page->length_size && !page->rep_bits &&
        to->layout == PN_LAYOUT_BYTES && values->kind == PN_ENCODING_GENERAL &&
        values->codec == PN_CODEC_ZSTD && values->inner->kind == PN_ENCODING_VARIABLE;
    return may_be_stored ? block_size(reader) : UINT64_MAX;
}

static pennon_status read_stored(const pn_file_reader *reader, const full_zip *page, pn_extent row,
                                 pn_array *to, bool *was_read, pennon_error *error) {
    const pn_extent entries = page->layout.page->buffers[0];
    uint8_t head[sizeof(uint32_t) + sizeof(uint64_t) + PN_FRAME_HEAD];
    PN_TRY(pn_read_part(reader, entries, row.offset, sizeof head, head, error));
    const size_t before = page->control_size + page->length_size;
    const pn_extent value = {row.offset + before, row.size - before};
    if (pn_load(head, page->control_size) != 0 ||
        pn_load(head + page->control_size, page->length_size) != value.size)
        return PENNON_OK;
    PN_TRY(pn_read_stored_frame(reader, entries, value,
                                (pn_bytes){head + before, sizeof head - before}, to, was_read,
                                error));
    if (!*was_read) return PENNON_OK;
    pn_levels *levels = &reader->work->levels;
    levels->count++;
    return page->def_bits ? pn_array_append_value(&levels->def, &(uint16_t){0}, 2, error)
                          : PENNON_OK;
}

/* Reads `count` rows that take `size` bytes together. */
static pennon_status read_block(const pn_file_reader *reader, const full_zip *page,
                                const pn_extent *rows, size_t count, size_t size, pn_array *to,
                                pennon_error *error) {
    pn_workspace *work = reader->work;
    PN_TRY(pn_buffer_reset(&work->zipped, size, error));
    PN_TRY(pn_read_parts(reader, page->layout.page->buffers[0], rows, count, work->zipped.data,
                         error));
    size_t padding = is_padded(page, work->zipped.data, rows[0].size);
    return decode_block(work, page, page->control_size + padding, to, error);
}

static pennon_status read_indexed(const pn_file_reader *reader, const full_zip *page, pn_rows rows,
                                  pn_array *to, pennon_error *error) {
    PN_TRY(locate_rows(reader, page, rows, error));
    const pn_extent *extents = (const pn_extent *)reader->work->visits.data;
    uint64_t left = 0;
    for (size_t i = 0; i < rows.count; i++) left += extents[i].size;
    if (rows.count > 1 && left > pn_times(to->limit, 2)) return pn_batch_full(error);
    if (rows.picks)
        PN_TRY(
            pn_prefetch_parts(reader, page->layout.page->buffers[0], extents, rows.count, error));
    const uint64_t block = block_size(reader), large = least_stored(reader, page, to);
    /* So that a large first value is not moved when room is made for the rest. */
    if (rows.count > 1 && extents[0].size >= large)
        PN_TRY(pn_buffer_reserve(&to->values, pn_min(left + left / 8, to->limit), error));

    for (size_t done = 0, count; done < rows.count; done += count) {
        size_t size = extents[done].size, before = to->values.size;
        for (count = 1; done + count < rows.count && size < block; count++) {
            if (extents[done + count].size >= large) break;
            size += extents[done + count].size;
        }
        bool was_read = false;
        if (extents[done].size >= large)
            PN_TRY(read_stored(reader, page, extents[done], to, &was_read, error));
        if (!was_read) PN_TRY(read_block(reader, page, extents + done, count, size, to, error));
        left -= size;
        if (done == 0 && left && size >= block) {
            /* Room for the rest, if it expands as this block did. */
            uint64_t expected = pn_times(to->values.size - before, left + left / 8) / size;
            PN_TRY(pn_buffer_reserve(&to->values, pn_min(expected, to->limit), error));
        }
    }
    return PENNON_OK;
}

static pennon_status read_rows(const pn_file_reader *reader, const pn_page_layout *layout,
                               pn_rows rows, pn_array *values, pennon_error *error) {
    const full_zip *page = (const full_zip *)layout;
    return (page->offset_width ? read_indexed : read_spaced)(reader, page, rows, values, error);
}

const pn_page_reader pn_full_zip_reader = {sizeof(full_zip), parse, read_rows};
