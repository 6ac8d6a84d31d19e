#include "file/v2_1/page.h"

#include "arrow/select.h"
#include "base/wire/protobuf.h"
#include "encoding/kernels.h"

static const pn_page_reader *const READERS[] = {
    [PN_PAGE_MINI_BLOCK] = &pn_mini_block_reader,
    [PN_PAGE_CONSTANT] = &pn_constant_reader,
    [PN_PAGE_FULL_ZIP] = &pn_full_zip_reader,
};

static pennon_status choose_layout(pn_bytes message, pn_proto_field *choice, pennon_error *error) {
    pn_cursor in = pn_cursor_over(message);
    if (!pn_proto_next(&in, choice) || in.left) return pn_corrupt(error, "a layout is malformed");
    if (choice->number <= PN_PAGE_BLOB) return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_ENCODING, "page layout %" PRIu64 "%s is not read",
                          choice->number, choice->number == 5 ? " (sparse)" : "");
}

static pennon_status parse_page(const pn_file_reader *reader, const pn_page *page,
                                const pn_array *model, pn_page_layout **out, pennon_error *error) {
    pn_proto_field outer, choice, blob[PN_BLOB_PAGE_LAYOUT + 1];
    PN_TRY(choose_layout(page->encoding, &outer, error));
    choice = outer;
    if (outer.number == PN_PAGE_BLOB && pn_proto_fields(outer.bytes, blob, PN_COUNT(blob)))
        PN_TRY(choose_layout(blob[PN_BLOB_PAGE_LAYOUT].bytes, &choice, error));
    if (choice.number == PN_PAGE_BLOB) return pn_corrupt(error, "a blob layout is malformed");

    pn_page_layout *layout = *out = pn_parsed_create(reader, READERS[choice.number]->size);
    if (!layout) return pn_out_of_memory(error);
    layout->kind = (pn_page_kind)choice.number;
    layout->page = page;
    if (outer.number == PN_PAGE_BLOB)
        PN_TRY(pn_layers_parse(outer.bytes, PN_BLOB_PAGE_LAYERS, &layout->base.arena,
                               &layout->blob_layers, error));
    return READERS[layout->kind]->parse(reader, choice.bytes, model, layout, error);
}

static bool laid_out_alike(const pn_array *a, const pn_array *b) {
    if (!pn_array_same_layout(a, b) || a->child_count != b->child_count || a->dictionary ||
        b->dictionary)
        return false;
    for (size_t i = 0; i < a->child_count; i++) {
        if (!laid_out_alike(&a->children[i], &b->children[i])) return false;
    }
    return true;
}

pennon_status pn_page_load(const pn_file_reader *reader, pn_page *page, const pn_array *model,
                           const pn_page_layout **out, pennon_error *error) {
    pn_page_layout *layout = (pn_page_layout *)atomic_load(&page->parsed);
    if (!layout) {
        pennon_status status = parse_page(reader, page, model, &layout, error);
        if (status != PENNON_OK) {
            pn_parsed_discard(reader, (pn_parsed *)layout);
            return status;
        }
        layout = pn_parsed_publish(reader, &page->parsed, &layout->base);
    }
    /* A damaged manifest can give one column to two fields. */
    const pn_dictionary *dictionary = layout->base.dictionary;
    if (dictionary && dictionary->values.length && !laid_out_alike(&dictionary->values, model))
        return pn_corrupt(error, "a page's dictionary does not fit the column's type");
    *out = layout;
    return PENNON_OK;
}

pennon_status pn_page_read_codes(const pn_file_reader *reader, const pn_page_layout *layout,
                                 pn_rows rows, pennon_error *error) {
    pn_workspace *work = reader->work;
    pn_levels_clear(&work->levels);
    pn_array_clear(&work->codes);
    PN_TRY(READERS[layout->kind]->read(reader, layout, rows, &work->codes, error));

    uint32_t *codes = (uint32_t *)work->codes.values.data;
    const size_t count = work->codes.length, size = layout->base.dictionary->values.length;
    if (size == 0 || count == 0 || pn_decoders()->largest(codes, count) < size) return PENNON_OK;

    /* The codes of null slots mean nothing. */
    size_t slots;
    const uint8_t *validity;
    PN_TRY(pn_levels_slots(work, &layout->layers, &work->levels, &slots, error));
    PN_TRY(pn_levels_validity(work, &layout->layers, &validity, error));
    for (size_t i = 0; i < count; i++) {
        if (codes[i] < size) continue;
        if (!validity || slots != count || pn_bit(validity, i))
            return pn_corrupt(error, "a code points past the end of its dictionary");
        codes[i] = 0;
    }
    return PENNON_OK;
}

/* Checks the text in the rows from `first` on. */
static pennon_status check_text(const pn_array *array, size_t first, pennon_error *error) {
    if (array->layout == PN_LAYOUT_FIXED_LIST) first *= array->width;
    if (array->layout == PN_LAYOUT_LIST) first = pn_array_offset(array, first);
    for (size_t i = 0; i < array->child_count; i++)
        PN_TRY(check_text(&array->children[i], first, error));
    return pn_array_check_text(array, first, error);
}

/* A blob of size 0 at a position other than 0 is null, and bits 16 to 31 of that are its level. */
static pennon_status define_blobs(pn_levels *levels, const pn_array *descriptions, size_t first,
                                  pennon_error *error) {
    const pn_array *parts = descriptions->children;
    if (descriptions->child_count != 2 || parts[0].layout != PN_LAYOUT_FIXED ||
        parts[1].layout != PN_LAYOUT_FIXED || parts[0].width != 8 || parts[1].width != 8)
        return pn_corrupt(error, "a page of blobs does not fit the column's type");
    pn_levels_clear(levels);
    for (size_t row = first; row < descriptions->length; row++, levels->count++) {
        bool has_bytes = pn_uint_at(parts[1].values.data, 8, row) != 0;
        uint16_t def = has_bytes ? 0 : (uint16_t)(pn_uint_at(parts[0].values.data, 8, row) >> 16);
        PN_TRY(pn_array_append_value(&levels->def, &def, sizeof def, error));
    }
    return PENNON_OK;
}

static pennon_status read_plain(const pn_file_reader *reader, const pn_page_layout *layout,
                                pn_rows rows, pn_array *to, pennon_error *error) {
    pn_workspace *work = reader->work;
    const size_t first = to->length, size = to->values.size;
    pn_levels_clear(&work->levels);
    work->decoder.ascii_bytes = 0;
    PN_TRY(READERS[layout->kind]->read(reader, layout, rows, to, error));
    if (to->is_text && work->decoder.ascii_bytes == to->values.size - size) return PENNON_OK;
    return check_text(to, first, error);
}

/* For a dictionary field whose page has none, the values themselves serve as one. */
static pennon_status read_as_keys(const pn_file_reader *reader, const pn_page_layout *layout,
                                  pn_rows rows, pn_dictionary *values, pn_array *to,
                                  pennon_error *error) {
    pn_buffer *buffer = &reader->work->picks;
    pn_array_set_limit(&values->values, to->limit);
    PN_TRY(read_plain(reader, layout, rows, &values->values, error));
    PN_TRY(pn_buffer_reset(buffer, values->values.length * sizeof(uint32_t), error));
    uint32_t *codes = (uint32_t *)buffer->data;
    for (size_t i = 0; i < values->values.length; i++) codes[i] = (uint32_t)i;
    return pn_array_append_codes(to, values, codes, values->values.length, error);
}

static pennon_status read_coded(const pn_file_reader *reader, const pn_page_layout *layout,
                                pn_rows rows, pn_array *to, pennon_error *error) {
    PN_TRY(pn_page_read_codes(reader, layout, rows, error));
    pn_dictionary *dictionary = layout->base.dictionary;
    const pn_array *codes = &reader->work->codes;
    const pn_rows entries = {0, codes->length, (const uint32_t *)codes->values.data};
    if (to->layout == PN_LAYOUT_STRUCT && to->child_count == 0)
        return pn_array_grow(to, entries.count, error);
    if (dictionary->values.length == 0) return pn_array_append_nulls(to, entries.count, error);
    if (to->dictionary)
        return pn_array_append_codes(to, dictionary, entries.picks, entries.count, error);
    return pn_array_expand(to, dictionary, entries.picks, entries.count, true, error);
}

static pennon_status read_slots(const pn_file_reader *reader, const pn_page_layout *layout,
                                pn_rows rows, pn_array *to, pennon_error *error) {
    if (layout->base.dictionary) return read_coded(reader, layout, rows, to, error);
    if (!to->dictionary) return read_plain(reader, layout, rows, to, error);
    pn_dictionary *values;
    PN_TRY(pn_dictionary_create(&to->dictionary->values, &values, error));
    pennon_status status = read_as_keys(reader, layout, rows, values, to, error);
    pn_dictionary_release(values);
    return status;
}

static pennon_status reserve_guess(pn_buffer *buffer, size_t count, size_t size, size_t limit,
                                   pennon_error *error) {
    return pn_buffer_reserve(
        buffer, pn_min(pn_times(count, size), pn_min(limit, PN_MOST_GUESSED_BYTES)), error);
}

pennon_status pn_page_make_room(const pn_file_reader *reader, pn_page *page, size_t rows,
                                pn_array *to, pennon_error *error) {
    if (to->layout != PN_LAYOUT_FIXED && to->layout != PN_LAYOUT_BYTES) return PENNON_OK;
    const pn_page_layout *layout;
    PN_TRY(pn_page_load(reader, page, to, &layout, error));
    size_t slots = pn_times(rows, layout->slots) / pn_max(page->rows, 1);
    if (layout->layers.max_rep) slots += slots / 16;
    if (to->layout == PN_LAYOUT_FIXED)
        return reserve_guess(&to->values, slots, to->width, to->limit, error);
    PN_TRY(reserve_guess(&to->offsets, slots, to->width, to->limit, error));
    const pn_dictionary *dictionary = layout->base.dictionary;
    if (!dictionary || !dictionary->padded) return PENNON_OK;
    return reserve_guess(&to->values, slots, dictionary->longest, to->limit, error);
}

pennon_status pn_page_read(const pn_file_reader *reader, pn_page *page, pn_rows rows,
                           const pn_path *leaf, pennon_error *error) {
    pn_array *to = leaf->array;
    const pn_page_layout *layout;
    PN_TRY(
        pn_page_load(reader, page, to->dictionary ? &to->dictionary->values : to, &layout, error));
    size_t first = to->length;
    PN_TRY(read_slots(reader, layout, rows, to, error));

    const pn_layers *layers = &layout->layers;
    if (layout->blob_layers.count) {
        layers = &layout->blob_layers;
        PN_TRY(define_blobs(&reader->work->levels, to, first, error));
    }
    /* Without any value, the slots are null whatever their levels say. */
    pn_path own = *leaf;
    own.is_filled = layout->base.dictionary && layout->base.dictionary->values.length == 0 &&
                    (to->layout != PN_LAYOUT_STRUCT || to->child_count != 0);
    return pn_unravel(reader->work, layers, &own, to->length - first, error);
}
