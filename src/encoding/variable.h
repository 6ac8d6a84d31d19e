/* Values of variable width: n + 1 offsets of 4 or 8 bytes, then the bytes.
 *
 *   in a chunk   offsets count from the start of the buffer
 *   as a block   a header comes first, and offsets count from the start of the bytes. It holds the
 *                offsets' width in bits and the position of the bytes, each as wide as an offset.
 *                Early 2.1 files have one byte for the width, then n, then the position. */
#ifndef PN_ENCODING_VARIABLE_H
#define PN_ENCODING_VARIABLE_H

#include "arrow/select.h"

/* Both check the offsets of `rows`, which are among `count` values. */
PN_STATUS pn_strings_of_chunk(pn_bytes buffer, size_t offset_width, size_t count, pn_rows rows,
                              pn_strings *out, pennon_error *error);
PN_STATUS pn_strings_of_block(pn_bytes block, size_t count, pn_rows rows, pn_strings *out,
                              pennon_error *error);

/* How many of `count` ascending offsets are at most `bound`. */
PN_INLINE size_t pn_count_up_to(const uint8_t *offsets, size_t width, size_t count,
                                uint64_t bound) {
    if (count == 0 || pn_uint_at(offsets, width, count - 1) <= bound) return count;
    size_t low = 0;
    for (; count > 1; count -= count / 2)
        low += pn_uint_at(offsets, width, low + count / 2 - 1) <= bound ? count / 2 : 0;
    return low;
}

/* Both append a range of `strings`, with offsets as wide as theirs. A chunk's buffer is padded to a
 * multiple of that width. */
PN_STATUS pn_strings_put_chunk(pn_strings strings, pn_rows rows, pn_buffer *out,
                               pennon_error *error);
PN_STATUS pn_strings_put_block(pn_strings strings, pn_rows rows, pn_buffer *out,
                               pennon_error *error);

#endif
