/* Constant pages: every value that is not null is the same one, or there is none.
 *
 *   the value   in the layout if it is short and of fixed width; else in a first buffer, as a u32
 *               count of Arrow buffers, a u32 size for each, and the buffers of a one-row array
 *   then        no buffers, or those of the repetition and of the definition levels. An empty one
 *               means none; levels are plain u16 unless the layout names an encoding
 *
 * The value becomes a dictionary of one entry. A page without one has an empty dictionary. */
#include "base/wire/protobuf.h"
#include "encoding/plain.h"
#include "file/ranged.h"
#include "file/v2_1/page.h"

typedef struct constant {
    pn_page_layout layout;
    pn_extent plain_def; /* definition levels that are read in place, one per row; or else */
    pn_levels levels;    /* all levels, decoded; its buffers are in the arena */
    const uint32_t *row_starts;
} constant;

/* The bytes of a scalar's value. */
static bool scalar_bytes(pn_bytes scalar, const pn_array *model, pn_bytes *out) {
    pn_cursor in = pn_cursor_over(scalar);
    bool has_offsets = model->layout == PN_LAYOUT_BYTES;
    if (pn_cursor_u32le(&in) != 1U + has_offsets) return false;
    uint32_t offsets_size = has_offsets ? pn_cursor_u32le(&in) : 0;
    uint32_t size = pn_cursor_u32le(&in);
    pn_bytes offsets = pn_cursor_bytes(&in, offsets_size);
    *out = pn_cursor_bytes(&in, size);
    if (in.overrun || !has_offsets) return !in.overrun;

    /* JSON that was left as text has narrower offsets than its column's type. */
    size_t width = offsets.size == 8 ? 4 : model->width;
    if (offsets.size < 2 * width) return false;
    uint64_t start = pn_uint_at(offsets.data, width, 0), end = pn_uint_at(offsets.data, width, 1);
    if (start > end || end > size) return false;
    *out = (pn_bytes){out->data + start, end - start};
    return true;
}

static pennon_status set_value(pn_array *values, pn_bytes value, pennon_error *error) {
    if (values->layout == PN_LAYOUT_BYTES) {
        PN_TRY(pn_array_append_value(values, value.data, value.size, error));
        return pn_array_check_text(values, 0, error);
    }
    if (values->layout == PN_LAYOUT_BITS && value.size == 1)
        return pn_array_append_bits(values, value.data, pn_rows_range(0, 1), error);
    if (value.size == 0 || value.size != pn_plain_width(values))
        return pn_corrupt(error, "a page's constant does not fit the column's type");
    return pn_plain_append(values, value.data, value.size, pn_rows_range(0, 1), error);
}

static pennon_status load_value(const pn_file_reader *reader, pn_extent buffer, pn_array *values,
                                pennon_error *error) {
    pn_buffer *stored = &reader->work->stored;
    pn_bytes value;
    PN_TRY(pn_fetch_part(reader, buffer, 0, buffer.size, stored, error));
    if (!scalar_bytes(pn_buffer_bytes(stored), values, &value))
        return pn_corrupt(error, "a page's constant is malformed");
    return set_value(values, value, error);
}

static pennon_status keep(pn_arena *arena, const pn_buffer *buffer, const void **out,
                          pennon_error *error) {
    void *copy = pn_arena_alloc(arena, buffer->size + PN_SLACK, 1);
    if (!copy) return pn_out_of_memory(error);
    pn_copy(copy, buffer->data, buffer->size);
    *out = copy;
    return PENNON_OK;
}

static pennon_status load_levels(const pn_file_reader *reader, pn_arena *arena, pn_extent buffer,
                                 pn_proto_field compression, uint64_t count, pn_array *out,
                                 pennon_error *error) {
    static const pn_encoding plain = {.kind = PN_ENCODING_FLAT, .bits = 16};
    if (buffer.size == 0) return PENNON_OK;
    const pn_encoding *encoding = &plain;
    if (compression.number) PN_TRY(pn_encoding_parse(compression.bytes, arena, &encoding, error));
    if (!compression.number) count = buffer.size / 2;
    if (count > INT32_MAX) return pn_corrupt(error, "a page claims %" PRIu64 " levels", count);

    pn_workspace *work = reader->work;
    pn_array *decoded = &work->chunk_levels.def;
    pn_array_clear(decoded);
    PN_TRY(pn_fetch_part(reader, buffer, 0, buffer.size, &work->stored, error));
    PN_TRY(pn_decode_block(&work->decoder, encoding, pn_buffer_bytes(&work->stored), count,
                           pn_rows_range(0, count), decoded, error));
    const void *kept;
    PN_TRY(keep(arena, &decoded->values, &kept, error));
    *out = (pn_array){.length = count, .values.data = (uint8_t *)kept};
    return PENNON_OK;
}

static pennon_status index_rows(pn_workspace *work, constant *page, pennon_error *error) {
    pn_page_layout *layout = &page->layout;
    pn_levels *levels = &page->levels;
    levels->count = pn_max(levels->rep.length, levels->def.length);
    size_t rows = levels->count ? levels->count : layout->page->rows;
    if (!levels->rep.length != !layout->layers.max_rep ||
        (levels->def.length && levels->rep.length && levels->def.length != levels->rep.length))
        return pn_corrupt(error, "a constant page's levels do not fit its layers");
    if (levels->rep.length) {
        const void *kept;
        PN_TRY(
            pn_levels_row_starts(work, &layout->layers, levels, &work->row_starts, &rows, error));
        PN_TRY(keep(&layout->base.arena, &work->row_starts, &kept, error));
        page->row_starts = kept;
    }
    if (rows == layout->page->rows) return PENNON_OK;
    return pn_corrupt(error, "a constant page's levels do not add up to its rows");
}

static pennon_status parse(const pn_file_reader *reader, pn_bytes message, const pn_array *model,
                           pn_page_layout *layout, pennon_error *error) {
    constant *page = (constant *)layout;
    pn_arena *arena = &layout->base.arena;
    const pn_extent *buffers = layout->page->buffers;
    const size_t value_buffers = layout->page->buffer_count % 2;
    pn_proto_field at[PN_CONSTANT_PAGE_DEF_COUNT + 1];
    if (!pn_proto_fields(message, at, PN_COUNT(at)) || layout->page->buffer_count > 3 ||
        (value_buffers && at[PN_CONSTANT_PAGE_VALUE].number))
        return pn_corrupt(error, "a constant layout is malformed");
    PN_TRY(pn_layers_parse(message, PN_CONSTANT_PAGE_LAYERS, arena, &layout->layers, error));
    PN_TRY(pn_dictionary_create(model, &layout->base.dictionary, error));
    pn_array *value = &layout->base.dictionary->values;
    if (at[PN_CONSTANT_PAGE_VALUE].number)
        PN_TRY(set_value(value, at[PN_CONSTANT_PAGE_VALUE].bytes, error));
    if (value_buffers) PN_TRY(load_value(reader, buffers[0], value, error));

    if (layout->page->buffer_count >= 2) {
        pn_extent rep = buffers[value_buffers], def = buffers[value_buffers + 1];
        if (rep.size == 0 && !at[PN_CONSTANT_PAGE_DEF].number) {
            page->plain_def = def;
        } else {
            PN_TRY(load_levels(reader, arena, rep, at[PN_CONSTANT_PAGE_REP],
                               at[PN_CONSTANT_PAGE_REP_COUNT].value, &page->levels.rep, error));
            PN_TRY(load_levels(reader, arena, def, at[PN_CONSTANT_PAGE_DEF],
                               at[PN_CONSTANT_PAGE_DEF_COUNT].value, &page->levels.def, error));
        }
    }
    return index_rows(reader->work, page, error);
}

static pennon_status read_levels(const pn_file_reader *reader, const constant *page, pn_rows rows,
                                 pennon_error *error) {
    pn_workspace *work = reader->work;
    if (page->plain_def.size) {
        pn_array *def = &work->levels.def;
        PN_TRY(pn_array_reserve_values(def, rows.count * 2, error));
        PN_TRY(pn_read_strided(reader, page->plain_def, 2, 2, rows, pn_buffer_end(&def->values),
                               error));
        PN_TRY(pn_plain_grow(def, rows.count, error));
    }
    if (!page->row_starts) return pn_levels_append(work, &page->levels, rows, error);

    size_t step = rows.picks ? 1 : rows.count;
    for (size_t i = 0; i < rows.count; i += step) {
        const uint32_t *start = &page->row_starts[pn_rows_at(rows, i)];
        PN_TRY(pn_levels_append(work, &page->levels, pn_rows_range(*start, start[step] - *start),
                                error));
    }
    return PENNON_OK;
}

static pennon_status read_rows(const pn_file_reader *reader, const pn_page_layout *layout,
                               pn_rows rows, pn_array *codes, pennon_error *error) {
    pn_workspace *work = reader->work;
    size_t slots;
    PN_TRY(read_levels(reader, (const constant *)layout, rows, error));
    PN_TRY(pn_levels_slots(work, &layout->layers, &work->levels, &slots, error));
    PN_TRY(pn_buffer_append_zeros(&codes->values, slots * codes->width, error));
    return pn_array_grow(codes, slots, error);
}

const pn_page_reader pn_constant_reader = {sizeof(constant), parse, read_rows};
