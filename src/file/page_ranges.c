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

static pennon_status list_column(const pn_file_reader *reader, int32_t index, pn_rows rows,
                                 pn_buffer *ranges, pennon_error *error) {
    pn_column *column;
    PN_TRY(pn_container_column(reader, index, &column, error));
    if (column->rows !=
        reader->file->rows) { /* the items of lists, which have their own numbering */
        uint64_t first = (uint64_t)((pn_uint128)column->rows * rows.first / reader->file->rows);
        uint64_t end =
            (uint64_t)((pn_uint128)column->rows * pn_rows_end(rows) / reader->file->rows);
        rows = pn_rows_range(first, end - first);
    }
    while (rows.count) {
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
                                  pn_rows rows, pn_buffer *ranges, pennon_error *error) {
    if (reader->file->format == PN_FORMAT_0_1) return PENNON_OK;
    if (selector->column != PN_NO_COLUMN)
        PN_TRY(list_column(reader, selector->column, rows, ranges, error));
    for (size_t i = 0; i < selector->child_count; i++)
        PN_TRY(pn_file_list_ranges(reader, &selector->children[i], rows, ranges, error));
    return PENNON_OK;
}
