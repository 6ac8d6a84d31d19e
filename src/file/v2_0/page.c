#include "file/v2_0/page.h"

#include "encoding/plain.h"

static pennon_status mismatch(const pn_v2_0_source *source, const pn_v2_0_encoding *encoding,
                              pennon_error *error) {
    return pn_corrupt(error, "a page's %s encoding does not fit the type %s",
                      pn_v2_0_kind_name(encoding->kind),
                      pn_type_name(&source->selector->field->type).text);
}

typedef struct compressed {
    const pn_file_reader *reader;
    const pn_v2_0_encoding *flat;
} compressed;

static pennon_status inflate(const void *user, pn_buffer *into, pennon_error *error) {
    const compressed *from = user;
    pn_workspace *work = from->reader->work;
    pn_buffer stored = {.memory = work->memory};
    pennon_status status = pn_object_read(from->reader->object, from->flat->buffer.offset,
                                          from->flat->buffer.size, &stored, error);
    if (status == PENNON_OK)
        status = pn_inflate(&work->decoder.inflater, from->flat->codec, pn_buffer_bytes(&stored),
                            into, error);
    pn_buffer_release(&stored);
    return status;
}

static pennon_status flat_of(const pn_v2_0_source *source, const pn_v2_0_encoding *flat,
                             pn_flat *out, pennon_error *error) {
    *out = (pn_flat){.extent = flat->buffer};
    if (!flat->codec || flat->buffer.size == 0) return PENNON_OK;
    const pn_inflated_key key = {(uint64_t)source->selector->field->id << 32 | flat->buffer_index,
                                 source->page->serial};
    pn_bytes bytes;
    PN_TRY(pn_inflated_get(&source->reader->work->inflated, key, inflate,
                           &(compressed){source->reader, flat}, &bytes, error));
    *out = (pn_flat){{0, bytes.size}, bytes.data};
    return PENNON_OK;
}

static pennon_status offsets_of(const pn_v2_0_source *source, const pn_v2_0_encoding *encoding,
                                uint64_t total, pn_flat_offsets *out, pennon_error *error) {
    *out = (pn_flat_offsets){.width = 8, .null_mark = encoding->null_mark, .total = total};
    return flat_of(source, encoding->index, &out->buffer, error);
}

pennon_status pn_v2_0_page_offsets(const pn_v2_0_source *source, pn_flat_offsets *out,
                                   pennon_error *error) {
    const pn_v2_0_encoding *list = source->page->encoding;
    return offsets_of(source, list, list->count, out, error);
}

static pennon_status append_binary(const pn_v2_0_source *source, const pn_v2_0_encoding *binary,
                                   pn_rows rows, pn_array *out, pennon_error *error) {
    pn_flat bytes;
    pn_flat_offsets offsets;
    PN_TRY(flat_of(source, binary->values, &bytes, error));
    PN_TRY(offsets_of(source, binary, bytes.extent.size, &offsets, error));
    return pn_flat_append_strings(source->reader, &offsets, bytes, rows, out, error);
}

static pennon_status append_fsst(const pn_v2_0_source *source, const pn_v2_0_encoding *encoding,
                                 pn_rows rows, pn_array *out, pennon_error *error) {
    const pn_rows all = pn_rows_range(0, rows.count);
    pn_workspace *work = source->reader->work;
    pn_array codes;
    pennon_status status =
        pn_array_init(&codes, &(pn_type){.id = PN_LARGE_BINARY}, work->memory, error);
    pn_array_set_limit(&codes, 2 * out->limit); /* an escape takes two bytes for one */
    if (status == PENNON_OK) status = append_binary(source, encoding->values, rows, &codes, error);
    if (status == PENNON_OK)
        status = pn_fsst_append(out, encoding->fsst, pn_array_strings(&codes), all,
                                work->decoder.search, NULL, error);
    if (status == PENNON_OK && pn_array_has_nulls(&codes))
        status = pn_array_mark_nulls(out, codes.validity.data, all, error);
    pn_array_release(&codes);
    return status;
}

static pennon_status append_strings(const pn_v2_0_source *source, const pn_v2_0_encoding *encoding,
                                    pn_rows rows, pn_array *out, pennon_error *error) {
    size_t first = out->length;
    PN_TRY(encoding->fsst ? append_fsst(source, encoding, rows, out, error)
                          : append_binary(source, encoding, rows, out, error));
    return pn_array_check_text(out, first, error);
}

/* Each row stands for `repeat` values, as the items of fixed-size lists do. */
static pennon_status append_values(const pn_v2_0_source *source, const pn_v2_0_encoding *encoding,
                                   pn_rows rows, uint64_t repeat, pn_array *out,
                                   pennon_error *error) {
    pn_flat buffer;
    switch (encoding->kind) {
    case PN_V2_0_ALL_NULL: return pn_array_append_nulls(out, pn_times(rows.count, repeat), error);
    case PN_V2_0_FLAT:
        if (out->layout != (encoding->bits == 1 ? PN_LAYOUT_BITS : PN_LAYOUT_FIXED) ||
            (encoding->bits != 1 && encoding->bits != (uint64_t)out->width * 8))
            break;
        PN_TRY(flat_of(source, encoding, &buffer, error));
        return pn_flat_append(source->reader, buffer, rows, repeat, out, error);
    case PN_V2_0_NULLABLE:
        PN_TRY(append_values(source, encoding->values, rows, repeat, out, error));
        PN_TRY(flat_of(source, encoding->index, &buffer, error));
        return pn_flat_mark_nulls(source->reader, buffer, rows, repeat, out, error);
    case PN_V2_0_FIXED_LIST:
        if (out->layout != PN_LAYOUT_FIXED_LIST || out->width != encoding->count) break;
        PN_TRY(append_values(source, encoding->values, rows, pn_times(repeat, out->width),
                             out->children, error));
        return pn_array_grow(out, pn_times(rows.count, repeat), error);
    case PN_V2_0_BINARY:
    case PN_V2_0_FSST:
        if (out->layout != PN_LAYOUT_BYTES || repeat != 1) break;
        return append_strings(source, encoding, rows, out, error);
    default: break;
    }
    return mismatch(source, encoding, error);
}

/* Makes `out` a FIXED array of `rows` of a dictionary page's indices. */
static pennon_status read_indices(const pn_v2_0_source *source, size_t width, pn_rows rows,
                                  pn_array *out, pennon_error *error) {
    *out = pn_array_of_width(width, source->reader->work->memory);
    return append_values(source, source->page->encoding->index, rows, 1, out, error);
}

static pennon_status widen_codes(const pn_array *indices, size_t value_count, pn_buffer *codes,
                                 bool *has_nulls, pennon_error *error) {
    size_t count = indices->length;
    PN_TRY(pn_buffer_reset(codes, count * sizeof(uint32_t), error));
    uint32_t *restrict wide = (uint32_t *)codes->data;
    const uint8_t *restrict narrow = indices->values.data;
    uint8_t least = UINT8_MAX, most = 0;
    for (size_t i = 0; i < count; i++) {
        wide[i] = narrow[i];
        least = narrow[i] < least ? narrow[i] : least;
        most = narrow[i] > most ? narrow[i] : most;
    }
    *has_nulls = least == 0;
    if (most < value_count && !pn_array_has_nulls(indices)) return PENNON_OK;
    return pn_corrupt(error, "an index is outside its page's dictionary");
}

pennon_status pn_v2_0_page_codes(const pn_v2_0_source *source, pn_rows rows, bool *has_nulls,
                                 pennon_error *error) {
    pn_array indices;
    pennon_status status = read_indices(source, 1, rows, &indices, error);
    if (status == PENNON_OK)
        status = widen_codes(&indices, source->page->base.dictionary->values.length,
                             &source->reader->work->codes.values, has_nulls, error);
    pn_array_release(&indices);
    return status;
}

static pennon_status append_dictionary_text(const pn_v2_0_source *source, pn_rows rows,
                                            pn_array *out, pennon_error *error) {
    bool has_nulls;
    PN_TRY(pn_v2_0_page_codes(source, rows, &has_nulls, error));
    const uint32_t *codes = (const uint32_t *)source->reader->work->codes.values.data;
    return pn_array_expand(out, source->page->base.dictionary, codes, rows.count, has_nulls, error);
}

/* Some writers widen a page's keys when its values outnumber those of the field's type. */
static size_t key_width(const pn_v2_0_encoding *index, size_t usual) {
    uint64_t bits = (index->kind == PN_V2_0_NULLABLE ? index->values : index)->bits;
    return bits > usual * 8 && (bits == 16 || bits == 32 || bits == 64) ? bits / 8 : usual;
}

static pennon_status append_dictionary_keys(const pn_v2_0_source *source, pn_rows rows,
                                            pn_array *out, pennon_error *error) {
    pn_array keys;
    size_t width = key_width(source->page->encoding->index, out->width);
    pennon_status status = read_indices(source, width, rows, &keys, error);
    if (status == PENNON_OK)
        status = pn_flat_append_keys(&keys, source->page->base.dictionary, source->page->null_key,
                                     out, error);
    pn_array_release(&keys);
    return status;
}

static pennon_status append_packed_fields(const pn_v2_0_source *source, const pn_array *packed,
                                          pn_array *out, pennon_error *error) {
    const pn_v2_0_encoding *encoding = source->page->encoding;
    const pn_selector *selector = source->selector;
    for (size_t i = 0; i < selector->child_count; i++) {
        size_t place = (size_t)(selector->children[i].field - selector->field->type.children);
        const uint64_t *starts = &encoding->field_starts[place];
        if (starts[1] == starts[0] || pn_plain_width(&out->children[i]) != starts[1] - starts[0])
            return mismatch(source, encoding, error);
        PN_TRY(pn_plain_append(&out->children[i], packed->values.data + starts[0], packed->width,
                               pn_rows_range(0, packed->length), error));
    }
    return pn_array_grow(out, packed->length, error);
}

static pennon_status append_packed(const pn_v2_0_source *source, pn_rows rows, pn_array *out,
                                   pennon_error *error) {
    const pn_v2_0_encoding *encoding = source->page->encoding;
    uint64_t row_size = encoding->field_starts[encoding->field_count];
    if (out->layout != PN_LAYOUT_STRUCT || row_size > INT32_MAX ||
        encoding->field_count != source->selector->field->type.child_count)
        return mismatch(source, encoding, error);

    const pn_flat buffer = {.extent = encoding->buffer};
    pn_array packed = pn_array_of_width(row_size, source->reader->work->memory);
    pennon_status status = pn_flat_append(source->reader, buffer, rows, 1, &packed, error);
    if (status == PENNON_OK) status = append_packed_fields(source, &packed, out, error);
    pn_array_release(&packed);
    return status;
}

pennon_status pn_v2_0_page_read(const pn_v2_0_source *source, pn_rows rows, pn_array *out,
                                pennon_error *error) {
    const pn_v2_0_encoding *encoding = source->page->encoding;
    switch (encoding->kind) {
    case PN_V2_0_DICTIONARY:
        /* A damaged manifest may give the column to two fields. */
        if (!pn_array_same_layout(out->dictionary ? &out->dictionary->values : out,
                                  &source->page->base.dictionary->values))
            return mismatch(source, encoding, error);
        return out->dictionary ? append_dictionary_keys(source, rows, out, error)
                               : append_dictionary_text(source, rows, out, error);
    case PN_V2_0_PACKED: return append_packed(source, rows, out, error);
    default: return append_values(source, encoding, rows, 1, out, error);
    }
}

/* In a text column, index 0 means null and index i means value i - 1. In a dictionary column the
 * indices are the keys, and null rows point at a null value, which the writer adds at the end. */
static pennon_status load_dictionary(const pn_v2_0_source *source, pn_v2_0_page *page,
                                     const pn_array *model, pennon_error *error) {
    const pn_v2_0_encoding *encoding = page->encoding;
    if (model->layout != PN_LAYOUT_BYTES && !model->dictionary)
        return mismatch(source, encoding, error);
    PN_TRY(pn_dictionary_create(model->dictionary ? &model->dictionary->values : model,
                                &page->base.dictionary, error));
    pn_array *values = &page->base.dictionary->values;
    if (!model->dictionary) PN_TRY(pn_array_append_nulls(values, 1, error));
    size_t count = encoding->count;
    if (count == 0) return PENNON_OK;
    if (count / 8 > pn_object_size(source->reader->object)) /* nulls have no buffer to bound them */
        return pn_corrupt(error, "a page's dictionary claims %zu values", count);
    PN_TRY(append_values(source, encoding->values, pn_rows_range(0, count), 1, values, error));
    if (!model->dictionary || pn_array_is_valid(values, count - 1)) return PENNON_OK;
    page->null_key = count - 1;
    return pn_array_keep(values, pn_rows_range(0, count - 1), error);
}

/* Parses a page and publishes it. `previous` is the page before it, if that is parsed. */
static pennon_status parse_page(pn_v2_0_source *source, pn_page *stored,
                                const pn_v2_0_page *previous, const pn_array *model,
                                pennon_error *error) {
    static _Atomic uint64_t serials;
    pn_v2_0_page *page = pn_parsed_create(source->reader, sizeof *page);
    if (!page) return pn_out_of_memory(error);
    page->serial = ++serials;
    page->null_key = UINT64_MAX;
    if (previous && previous->encoding->kind == PN_V2_0_LIST)
        page->first_item = previous->first_item + previous->encoding->count;
    source->page = page;
    pennon_status status = pn_v2_0_parse(stored, &page->base.arena, &page->encoding, error);
    if (status == PENNON_OK && page->encoding->kind == PN_V2_0_DICTIONARY)
        status = load_dictionary(source, page, model, error);
    if (status == PENNON_OK) {
        source->page = pn_parsed_publish(source->reader, &stored->parsed, &page->base);
    } else {
        pn_parsed_discard(source->reader, &page->base);
    }
    return status;
}

static const pn_v2_0_page *parsed_page(pn_page *page) {
    return (const pn_v2_0_page *)atomic_load(&page->parsed);
}

pennon_status pn_v2_0_page_open(pn_v2_0_source *source, pn_column *column, pn_page *page,
                                const pn_array *model, pennon_error *error) {
    source->page = parsed_page(page);
    if (source->page) return PENNON_OK;
    /* Where a list's items start depends on every page before it. */
    pn_page *next = page;
    bool is_list = pn_v2_0_is_list(page);
    while (is_list && next > column->pages && !parsed_page(next - 1)) next--;
    for (; next <= page; next++)
        PN_TRY(parse_page(source, next, next > column->pages ? parsed_page(next - 1) : NULL, model,
                          error));
    return PENNON_OK;
}
