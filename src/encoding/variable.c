#include "encoding/variable.h"

#include "base/cursor.h"
#include "encoding/kernels.h"

PN_INLINE bool offsets_fit(const uint8_t *offsets, size_t width, pn_rows rows, size_t size) {
    enum { DENSE = 4 }; /* with one row in this many picked, checking those between is faster */
    const uint64_t first = rows.count ? pn_rows_at(rows, 0) : rows.first;
    const uint64_t last = rows.count ? pn_rows_end(rows) : rows.first;
    if (width == 4 && last - first <= rows.count * DENSE)
        return pn_decoders()->ascend(offsets + first * 4, last - first + 1) &&
               pn_uint_at(offsets, 4, last) <= size;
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

PN_INLINE void move_offsets(uint8_t *restrict to, const uint8_t *restrict from, size_t width,
                            size_t count, uint64_t by) {
    for (size_t i = 0; i < count; i++) pn_uint_put(to, width, i, pn_uint_at(from, width, i) + by);
}

/* The first offset becomes `origin`. */
static pennon_status put_strings(pn_strings strings, pn_rows rows, uint64_t origin, pn_buffer *out,
                                 pennon_error *error) {
    const size_t width = strings.offset_width, count = rows.count + 1;
    const uint8_t *offsets = strings.offsets + rows.first * width;
    const uint64_t start = pn_uint_at(offsets, width, 0),
                   end = pn_uint_at(offsets, width, rows.count);
    PN_TRY(pn_buffer_reserve(out, count * width, error));
    if (width == 4) move_offsets(pn_buffer_end(out), offsets, 4, count, origin - start);
    if (width == 8) move_offsets(pn_buffer_end(out), offsets, 8, count, origin - start);
    out->size += count * width;
    return end > start ? pn_buffer_append(out, strings.bytes + start, end - start, error)
                       : PENNON_OK;
}

pennon_status pn_strings_put_chunk(pn_strings strings, pn_rows rows, pn_buffer *out,
                                   pennon_error *error) {
    const size_t width = strings.offset_width, start = out->size;
    PN_TRY(put_strings(strings, rows, (rows.count + 1) * width, out, error));
    return pn_buffer_append_zeros(out, (start - out->size) % width, error);
}

pennon_status pn_strings_put_block(pn_strings strings, pn_rows rows, pn_buffer *out,
                                   pennon_error *error) {
    const uint64_t width = strings.offset_width, bits = width * 8,
                   bytes_at = (rows.count + 3) * width;
    PN_TRY(pn_buffer_append(out, &bits, width, error));
    PN_TRY(pn_buffer_append(out, &bytes_at, width, error));
    return put_strings(strings, rows, 0, out, error);
}
