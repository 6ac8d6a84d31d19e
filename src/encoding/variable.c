#include "encoding/variable.h"

#include "base/cursor.h"
#include "encoding/kernels.h"

PN_INLINE bool offsets_fit(const uint8_t *offsets, size_t width, pn_rows rows, size_t size) {
    if (!rows.picks && width == 4)
        return pn_decoders()->ascend(offsets + rows.first * 4, rows.count + 1) &&
               pn_uint_at(offsets, 4, rows.first + rows.count) <= size;
    unsigned wrong = 0;
    for (size_t i = 0; i < rows.count; i++) {
        uint64_t end = pn_uint_at(offsets, width, pn_rows_at(rows, i) + 1);
        wrong |= (pn_uint_at(offsets, width, pn_rows_at(rows, i)) > end) | (end > size);
    }
    return !wrong;
}

static pennon_status check_strings(pn_bytes offsets, size_t width, pn_bytes bytes, size_t count,
                                   pn_rows rows, pn_strings *out, pennon_error *error) {
    if (offsets.size / width <= count)
        return pn_corrupt(error, "%zu values have too few offsets", count);
    if (!(width == 4 ? offsets_fit(offsets.data, 4, rows, bytes.size)
                     : offsets_fit(offsets.data, 8, rows, bytes.size)))
        return pn_corrupt(error, "offsets of values descend or pass the end of their bytes");
    *out = (pn_strings){offsets.data, width, bytes.data};
    return PENNON_OK;
}

pennon_status pn_strings_of_chunk(pn_bytes buffer, size_t offset_width, size_t count, pn_rows rows,
                                  pn_strings *out, pennon_error *error) {
    return check_strings(buffer, offset_width, buffer, count, rows, out, error);
}

pennon_status pn_strings_of_block(pn_bytes block, size_t count, pn_rows rows, pn_strings *out,
                                  pennon_error *error) {
    pn_cursor in = pn_cursor_over(block);
    uint32_t lead = block.size >= 4 ? (uint32_t)pn_load(block.data, 4) : 0;
    size_t width = (lead & 0xff) / 8;
    if (width != 4 && width != 8) return pn_corrupt(error, "a block of values has a bad header");
    bool is_early = lead > 0xff;
    pn_cursor_bytes(&in, is_early ? 1 + width : width);
    uint64_t bytes_at = width == 4 ? pn_cursor_u32le(&in) : pn_cursor_u64le(&in);
    pn_bytes offsets = pn_cursor_bytes(&in, bytes_at - (block.size - in.left));
    if (in.overrun) return pn_corrupt(error, "a block of values is cut short");
    return check_strings(offsets, width, pn_cursor_rest(&in), count, rows, out, error);
}
