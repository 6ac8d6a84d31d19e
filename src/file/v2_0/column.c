#include "file/v2_0/column.h"

#include "file/v2_0/page.h"

/* A page of lists, and the array that they go to. */
typedef struct lists {
    const pn_v2_0_source *source;
    pn_array *out;
} lists;

static pennon_status append_items(void *user, pn_rows items, pennon_error *error) {
    const lists *to = user;
    items.first += to->source->page->first_item;
    return pn_v2_0_read(to->source->reader, to->source->selector->children, items,
                        to->out->children, error);
}

/* Before pylance 0.14 a string was stored as a list, with its bytes in the next column. */
static pennon_status append_bytes(void *user, pn_rows items, pennon_error *error) {
    const lists *to = user;
    pn_selector selector = *to->source->selector;
    selector.column++;
    items.first += to->source->page->first_item;
    pn_array bytes = {
        .layout = PN_LAYOUT_FIXED, .width = 1, .limit = to->out->limit, .values = to->out->values};
    pennon_status status = pn_v2_0_read(to->source->reader, &selector, items, &bytes, error);
    to->out->values = bytes.values;
    pn_buffer_release(&bytes.validity);
    return status;
}

static pennon_status append_lists(const pn_v2_0_source *source, pn_rows rows, pn_array *out,
                                  pennon_error *error) {
    if (out->layout != PN_LAYOUT_LIST && out->layout != PN_LAYOUT_BYTES)
        return pn_v2_0_page_read(source, rows, out, error); /* which names the mismatch */
    pn_flat_offsets offsets;
    PN_TRY(pn_v2_0_page_offsets(source, &offsets, error));
    size_t first = out->length;
    PN_TRY(pn_flat_append_lists(source->reader, &offsets, rows, out,
                                out->layout == PN_LAYOUT_LIST ? append_items : append_bytes,
                                &(lists){source, out}, error));
    return pn_array_check_text(out, first, error);
}

static pennon_status append_structs(const pn_file_reader *reader, const pn_selector *selector,
                                    pn_rows rows, pn_array *out, pennon_error *error) {
    for (size_t i = 0; i < selector->child_count; i++)
        PN_TRY(pn_v2_0_read(reader, &selector->children[i], rows, &out->children[i], error));
    return pn_array_grow(out, rows.count, error);
}

pennon_status pn_v2_0_read(const pn_file_reader *reader, const pn_selector *selector, pn_rows rows,
                           pn_array *out, pennon_error *error) {
    bool is_struct = out->layout == PN_LAYOUT_STRUCT;
    if (is_struct && selector->column == PN_NO_COLUMN)
        return append_structs(reader, selector, rows, out, error);
    pn_column *column;
    PN_TRY(pn_container_column_with(reader, selector->column, rows, &column, error));
    while (rows.count) {
        pn_page *page;
        pn_rows rest = rows, part = pn_column_cut(column, &rows, &page);
        pn_v2_0_source source = {.reader = reader, .selector = selector};
        PN_TRY(pn_v2_0_page_open(&source, column, page, out, error));
        pn_v2_0_kind kind = source.page->encoding->kind;
        if (is_struct && kind == PN_V2_0_STRUCT)
            return append_structs(reader, selector, rest, out, error);
        PN_TRY(kind == PN_V2_0_LIST ? append_lists(&source, part, out, error)
                                    : pn_v2_0_page_read(&source, part, out, error));
    }
    return PENNON_OK;
}

pennon_status pn_v2_0_read_coded(const pn_file_reader *reader, const pn_selector *selector,
                                 pn_rows rows, const pn_array *model, pn_coded *out,
                                 pennon_error *error) {
    *out = (pn_coded){0};
    if (model->layout != PN_LAYOUT_BYTES) return PENNON_OK;
    pn_column *column;
    pn_page *page;
    PN_TRY(pn_container_column_with(reader, selector->column, rows, &column, error));
    pn_rows part = pn_column_cut(column, &rows, &page);
    if (rows.count) return PENNON_OK;
    pn_v2_0_source source = {.reader = reader, .selector = selector};
    PN_TRY(pn_v2_0_page_open(&source, column, page, model, error));
    pn_dictionary *dictionary = source.page->base.dictionary;
    if (!dictionary || !pn_array_same_layout(model, &dictionary->values)) return PENNON_OK;

    bool has_nulls;
    PN_TRY(pn_v2_0_page_codes(&source, part, &has_nulls, error));
    const uint32_t *codes = (const uint32_t *)reader->work->codes.values.data;
    *out = (pn_coded){&dictionary->values, dictionary, .codes = codes};
    return PENNON_OK;
}
