#include "file/v2_1/column.h"

#include "arrow/select.h"
#include "encoding/plain.h"
#include "file/v2_1/page.h"

enum { MANY_ROWS = 256 }; /* fewer are soon copied, and their sizes are hard to guess */

static pennon_status read_field(const pn_file_reader *reader, const pn_selector *selector,
                                pn_rows rows, const pn_path *path, pennon_error *error);

static pennon_status read_leaf(const pn_file_reader *reader, const pn_selector *selector,
                               pn_rows rows, const pn_path *leaf, pennon_error *error) {
    pn_column *column;
    PN_TRY(pn_container_column_with(reader, selector->column, rows, &column, error));
    pn_array *values = leaf->parent ? NULL : pn_plain_leaf(leaf->array);
    if (values && rows.count > 1) /* only a page can bear out the size of one huge row */
        PN_TRY(pn_array_reserve_values(values, pn_times(rows.count, pn_plain_width(leaf->array)),
                                       error));
    for (const size_t all = rows.count; rows.count;) {
        pn_page *page;
        pn_rows here = pn_column_cut(column, &rows, &page);
        if (rows.count && here.count + rows.count == all && all >= MANY_ROWS)
            PN_TRY(pn_page_make_room(reader, page, all, leaf->array, error));
        PN_TRY(pn_page_read(reader, page, here, leaf, error));
    }
    return PENNON_OK;
}

static bool selects_all(const pn_selector *selector) {
    const pn_type *type = &selector->field->type;
    if (type->id != PN_STRUCT) return true;
    if (selector->child_count != type->child_count) return false;
    for (size_t i = 0; i < type->child_count; i++) {
        const pn_selector *child = &selector->children[i];
        if (child->field != &type->children[i] || !selects_all(child)) return false;
    }
    return true;
}

static pennon_status append_selected(pn_array *to, const pn_array *whole,
                                     const pn_selector *selector, pennon_error *error) {
    const pn_rows all = pn_rows_range(0, whole->length);
    if (selects_all(selector)) return pn_array_append(to, whole, all, error);
    for (size_t i = 0; i < selector->child_count; i++) {
        const pn_selector *child = &selector->children[i];
        size_t position = (size_t)(child->field - selector->field->type.children);
        PN_TRY(append_selected(&to->children[i], &whole->children[position], child, error));
    }
    PN_TRY(pn_array_grow(to, all.count, error));
    if (!pn_array_has_nulls(whole)) return PENNON_OK;
    return pn_array_mark_nulls(to, whole->validity.data, all, error);
}

/* A packed struct is one column, so some of its fields are read by reading all. */
static pennon_status read_part_of_packed(const pn_file_reader *reader, const pn_selector *selector,
                                         pn_rows rows, const pn_path *path, pennon_error *error) {
    pn_array whole;
    const pn_path leaf = {.array = &whole, .parent = path->parent};
    pennon_status status =
        pn_array_init(&whole, &selector->field->type, reader->work->memory, error);
    pn_array_set_limit(&whole, path->array->limit);
    if (status == PENNON_OK) status = read_leaf(reader, selector, rows, &leaf, error);
    if (status == PENNON_OK) status = append_selected(path->array, &whole, selector, error);
    pn_array_release(&whole);
    return status;
}

/* The columns below a fixed-size list of structs count each item as a row. */
static pennon_status read_items(const pn_file_reader *reader, const pn_selector *item, pn_rows rows,
                                const pn_path *path, pennon_error *error) {
    const size_t width = path->parent->array->width;
    const uint64_t first = pn_rows_at(rows, 0), span = pn_times(pn_rows_end(rows) - first, width);
    if (width == 0 || pn_times(pn_rows_end(rows), width) > INT64_MAX)
        return pn_unsupported(error, PENNON_REASON_TYPE, "fixed-size lists of %zu structs", width);
    pn_rows items = pn_rows_range(first * width, rows.count * width);
    if (!rows.picks) return read_field(reader, item, items, path, error);
    if (span > UINT32_MAX) return pn_batch_full(error);

    pn_buffer buffer = {.memory = reader->work->memory};
    PN_TRY(pn_buffer_reset(&buffer, items.count * sizeof(uint32_t), error));
    uint32_t *picks = (uint32_t *)buffer.data;
    for (size_t i = 0; i < items.count; i++)
        picks[i] = (uint32_t)((pn_rows_at(rows, i / width) - first) * width + i % width);
    items.picks = picks;
    pennon_status status = read_field(reader, item, items, path, error);
    pn_buffer_release(&buffer);
    return status;
}

/* Each leaf records the structure above it. The first one fills it in, and the rest must agree. */
static pennon_status read_children(const pn_file_reader *reader, const pn_selector *selector,
                                   pn_rows rows, const pn_path *path, pennon_error *error) {
    pn_array *array = path->array;
    pn_path filled[PN_MAX_TYPE_DEPTH + 1];
    size_t depth = 0;
    for (const pn_path *step = path; step && selector->child_count > 1;
         step = step->parent, depth++)
        filled[depth] = (pn_path){step->array, true, step->parent ? &filled[depth + 1] : NULL};

    for (size_t i = 0; i < selector->child_count; i++) {
        const pn_path child = {.array = &array->children[i], .parent = i == 0 ? path : filled};
        PN_TRY((array->layout == PN_LAYOUT_FIXED_LIST ? read_items : read_field)(
            reader, &selector->children[i], rows, &child, error));
        uint64_t expected = array->length;
        if (array->layout == PN_LAYOUT_LIST) expected = pn_array_offset(array, array->length);
        if (array->layout == PN_LAYOUT_FIXED_LIST) expected *= array->width;
        if (child.array->length != expected)
            return pn_corrupt(error, "the field '%s' disagrees with its parent on its length",
                              selector->children[i].field->name);
    }
    return PENNON_OK;
}

static pennon_status read_field(const pn_file_reader *reader, const pn_selector *selector,
                                pn_rows rows, const pn_path *path, pennon_error *error) {
    if (selector->column == PN_NO_COLUMN) return read_children(reader, selector, rows, path, error);
    if (selects_all(selector)) return read_leaf(reader, selector, rows, path, error);
    return read_part_of_packed(reader, selector, rows, path, error);
}

pennon_status pn_v2_1_read(const pn_file_reader *reader, const pn_selector *selector, pn_rows rows,
                           pn_array *out, pennon_error *error) {
    size_t before = out->length;
    PN_TRY(read_field(reader, selector, rows, &(pn_path){.array = out}, error));
    if (out->length - before == rows.count) return PENNON_OK;
    return pn_corrupt(error, "%zu rows were read where %zu should be", out->length - before,
                      rows.count);
}

pennon_status pn_v2_1_read_coded(const pn_file_reader *reader, const pn_selector *selector,
                                 pn_rows rows, const pn_array *model, pn_coded *out,
                                 pennon_error *error) {
    pn_workspace *work = reader->work;
    pn_column *column;
    pn_page *page;
    const pn_page_layout *layout;
    PN_TRY(pn_container_column_with(reader, selector->column, rows, &column, error));
    pn_rows here = pn_column_cut(column, &rows, &page);
    if (rows.count) return PENNON_OK;
    PN_TRY(pn_page_load(reader, page, model, &layout, error));
    if (layout->layers.count != 1 || layout->blob_layers.count) return PENNON_OK;

    pn_dictionary *dictionary = layout->base.dictionary;
    if (dictionary && dictionary->values.length) {
        PN_TRY(pn_page_read_codes(reader, layout, here, error));
        *out = (pn_coded){.values = &dictionary->values,
                          .dictionary = dictionary,
                          .codes = (const uint32_t *)work->codes.values.data};
    } else if (!dictionary && layout->kind == PN_PAGE_MINI_BLOCK) {
        bool found;
        pn_levels_clear(&work->levels);
        pn_array_clear(&work->codes);
        PN_TRY(pn_mini_block_runs(reader, layout, here, model, &found, error));
        if (found)
            *out = (pn_coded){.values = &work->run_values,
                              .run_ends = (const uint32_t *)work->codes.values.data};
    }
    return out->values ? pn_levels_validity(work, &layout->layers, &out->validity, error)
                       : PENNON_OK;
}
