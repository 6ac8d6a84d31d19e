/* It ends the first buffer of a constant or a full-zip page, after the headers that constant.c and
 * full_zip.c draw. */
#include "file/v2_1/lone_value.h"

#include "base/wire/protobuf.h"
#include "file/ranged.h"
#include "file/v2_1/page.h"

enum { CONSTANT_HEADER = 28, FULL_ZIP_HEADER = 8 };

static bool is_plain_full_zip(pn_bytes layout) {
    pn_proto_field at[PN_FULL_ZIP_VALUES + 1], encoding;
    if (!pn_proto_fields(layout, at, PN_COUNT(at))) return false;
    pn_cursor in = pn_cursor_over(at[PN_FULL_ZIP_VALUES].bytes);
    return !at[PN_FULL_ZIP_REP_BITS].value && !at[PN_FULL_ZIP_DEF_BITS].value &&
           at[PN_FULL_ZIP_LENGTH_BITS].value == 64 && pn_proto_next(&in, &encoding) &&
           encoding.number == PN_ENCODING_VARIABLE;
}

/* 0 for any other page. */
static size_t header_size(const pn_page *page) {
    pn_cursor in = pn_cursor_over(page->encoding);
    pn_proto_field layout;
    if (!pn_proto_next(&in, &layout)) return 0;
    if (layout.number == PN_PAGE_CONSTANT && page->buffer_count == 1) return CONSTANT_HEADER;
    const bool is_full_zip = layout.number == PN_PAGE_FULL_ZIP && page->buffer_count;
    return is_full_zip && is_plain_full_zip(layout.bytes) ? FULL_ZIP_HEADER : 0;
}

pennon_status pn_find_lone_value(const pn_file_reader *reader, const pn_selector *selector,
                                 pn_extent *out, pennon_error *error) {
    *out = (pn_extent){0};
    if (reader->file->format < PN_FORMAT_2_1 || selector->field->type.id != PN_LARGE_BINARY)
        return PENNON_OK;
    pn_column *column;
    PN_TRY(pn_container_column(reader, selector->column, &column, error));
    const size_t size = column->rows == 1 && column->page_count ? header_size(column->pages) : 0;
    if (size == 0 || column->pages->buffers[0].size < size) return PENNON_OK;
    const pn_extent buffer = column->pages->buffers[0];
    uint8_t header[CONSTANT_HEADER];
    PN_TRY(pn_read_part(reader, buffer, 0, size, header, error));
    /* Either header ends with where the value does. */
    if (pn_load(header + size - sizeof(uint64_t), sizeof(uint64_t)) == buffer.size - size)
        *out = (pn_extent){buffer.offset + size, buffer.size - size};
    return PENNON_OK;
}
