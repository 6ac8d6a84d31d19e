/* Prefetching whole stretches of columns needs no page's metadata, and so takes one round of
 * requests.
 */
#include "file/container.h"

/* A guess at where the bytes of some rows are is widened by this much. */
enum { MARGIN = 64 << 10, ROUNDING = 4 << 10 };

/* Rows are taken to be of even size. Guesses for neighbouring rows meet, whatever the truth is. */
static pn_read guess_part(pn_extent buffer, const pn_page *page, pn_rows rows) {
    uint64_t start = (uint64_t)((pn_uint128)buffer.size * rows.first / page->rows);
    uint64_t end = (uint64_t)((pn_uint128)buffer.size * pn_rows_end(rows) / page->rows);
    uint64_t margin = MARGIN + pn_round_up(buffer.size / 64, ROUNDING);
    start -= pn_min(start, margin);
    return (pn_read){buffer.offset + start, pn_min(end + margin, buffer.size) - start, NULL};
}

/* The items of lists have their own numbering. */
static uint64_t in_column(const pn_column *column, const pn_file *file, uint64_t row) {
    return column->rows == file->rows ? row
                                      : (uint64_t)((pn_uint128)column->rows * row / file->rows);
}

static pennon_status list_column(const pn_file_reader *reader, int32_t index, pn_rows rows,
                                 uint64_t more, pn_buffer *ranges, pennon_error *error) {
    pn_column *column;
    PN_TRY(pn_container_column(reader, index, &column, error));
    const uint64_t first = in_column(column, reader->file, rows.first);
    const uint64_t end = in_column(column, reader->file, pn_rows_end(rows));
    rows = pn_rows_range(first, in_column(column, reader->file, pn_rows_end(rows) + more) - first);
    while (rows.count && rows.first < end) {
        pn_page *page;
        pn_rows here = pn_column_cut(column, &rows, &page);
        for (size_t i = 0; i < page->buffer_count; i++) {
            const pn_read range = guess_part(page->buffers[i], page, here);
            if (range.size) PN_TRY(pn_buffer_append(ranges, &range, sizeof range, error));
        }
    }
    return PENNON_OK;
}

pennon_status pn_file_list_ranges(const pn_file_reader *reader, const pn_selector *selector,
                                  pn_rows rows, uint64_t more, pn_buffer *ranges,
                                  pennon_error *error) {
    if (reader->file->format == PN_FORMAT_0_1) return PENNON_OK;
    if (selector->column != PN_NO_COLUMN)
        PN_TRY(list_column(reader, selector->column, rows, more, ranges, error));
    for (size_t i = 0; i < selector->child_count; i++)
        PN_TRY(pn_file_list_ranges(reader, &selector->children[i], rows, more, ranges, error));
    return PENNON_OK;
}

pennon_status pn_file_find_page(const pn_file_reader *reader, const pn_selector *selector,
                                uint64_t row, pn_page_extent *out, pennon_error *error) {
    enum { USUAL_LEGACY_BATCH = 1024 };
    *out = (pn_page_extent){row, .end_row = pn_round_up(row + 1, USUAL_LEGACY_BATCH)};
    if (reader->file->format == PN_FORMAT_0_1) return PENNON_OK;
    /* In format 2.0 a struct has a column too, which is one empty page. */
    while (selector->child_count &&
           (selector->column == PN_NO_COLUMN ||
            (selector->field->type.id == PN_STRUCT && selector->children->column != PN_NO_COLUMN)))
        selector = selector->children;
    pn_column *column;
    PN_TRY(pn_container_column(reader, selector->column, &column, error));
    if (column->rows != reader->file->rows) return PENNON_OK;
    pn_rows rest = pn_rows_range(row, column->rows - row);
    pn_page *page;
    pn_column_cut(column, &rest, &page);
    *out = (pn_page_extent){page->first_row, .end_row = page->first_row + page->rows};
    for (size_t i = 0; i < page->buffer_count; i++) out->bytes += page->buffers[i].size;
    return PENNON_OK;
}
