#include "encoding/bitpack.h"

#include "arrow/select.h"
#include "base/cursor.h"
#include "encoding/kernels.h"

PN_INLINE void pick_words(const uint8_t *packed, size_t word_size, size_t width, pn_rows rows,
                          uint8_t *out) {
    const size_t word_bits = word_size * 8, lanes = PN_BLOCK_VALUES / word_bits;
    const uint64_t mask = UINT64_MAX >> (64 - width);
    for (size_t i = 0; i < rows.count; i++) {
        size_t index = pn_rows_at(rows, i), lane = index % lanes;
        size_t bit = (pn_lane_order((index % 128 - lane) / 16) * 8 + index / 128) * width;
        size_t shift = bit % word_bits;
        const uint8_t *low = packed + bit / word_bits * PN_LANE_BYTES + lane * word_size;
        const uint8_t *high = shift + width > word_bits ? low + PN_LANE_BYTES : low;
        uint64_t value = pn_load(low, word_size) >> shift;
        value |= pn_load(high, word_size) << 1 << (word_bits - 1 - shift);
        pn_store_uint(out + i * word_size, value & mask, word_size);
    }
}

static void pick(const uint8_t *packed, size_t word_size, size_t width, pn_rows rows,
                 uint8_t *out) {
    switch (word_size) {
    case 1: pick_words(packed, 1, width, rows, out); break;
    case 2: pick_words(packed, 2, width, rows, out); break;
    case 4: pick_words(packed, 4, width, rows, out); break;
    default: pick_words(packed, 8, width, rows, out);
    }
}

static void unpack_block(const uint8_t *packed, size_t word_size, size_t width, pn_rows rows,
                         uint8_t *out) {
    const size_t few = 10 * word_size; /* below this, finding each value beats unpacking all */
    const pn_decode_kernels *kernels = pn_decoders();
    if (width == 0) {
        memset(out, 0, rows.count * word_size);
    } else if (rows.count == PN_BLOCK_VALUES) {
        kernels->unpack(packed, (unsigned)word_size * 8, (unsigned)width, out);
    } else if (rows.count < few) {
        pick(packed, word_size, width, rows, out);
    } else {
        _Alignas(64) uint8_t all[PN_BLOCK_VALUES * sizeof(uint64_t)];
        kernels->unpack(packed, (unsigned)word_size * 8, (unsigned)width, all);
        pn_gather(out, all, word_size, rows);
    }
}

static pennon_status unpack_next(pn_cursor *in, size_t word_size, uint64_t width, pn_rows rows,
                                 uint8_t *out, pennon_error *error) {
    if (width > word_size * 8)
        return pn_corrupt(error, "%zu-bit values are packed to %" PRIu64 " bits", word_size * 8,
                          width);
    pn_bytes block = pn_cursor_bytes(in, width * PN_LANE_BYTES);
    if (in->overrun) return pn_corrupt(error, "bit-packed values are cut short");
    if (rows.count) unpack_block(block.data, word_size, width, rows, out);
    return PENNON_OK;
}

pennon_status pn_unpack_inline(pn_bytes packed, size_t word_size, pn_rows rows, uint8_t *out,
                               pennon_error *error) {
    pn_cursor in = pn_cursor_over(packed);
    for (size_t first = 0; rows.count; first += PN_BLOCK_VALUES) {
        pn_rows here = pn_rows_from(pn_rows_cut(&rows, first + PN_BLOCK_VALUES), first);
        pn_bytes header = pn_cursor_bytes(&in, word_size);
        uint64_t width = header.size ? pn_uint_at(header.data, word_size, 0) : 0;
        PN_TRY(unpack_next(&in, word_size, width, here, out, error));
        out += here.count * word_size;
    }
    return PENNON_OK;
}

pennon_status pn_unpack_out_of_line(pn_bytes packed, size_t word_size, uint64_t width, size_t count,
                                    pn_rows rows, uint8_t *out, pennon_error *error) {
    pn_cursor in = pn_cursor_over(packed);
    for (size_t first = 0; rows.count; first += PN_BLOCK_VALUES) {
        pn_rows here = pn_rows_from(pn_rows_cut(&rows, first + PN_BLOCK_VALUES), first);
        if (count - first < PN_BLOCK_VALUES && in.left == (count - first) * word_size) {
            pn_gather(out, in.next, word_size, here);
        } else {
            PN_TRY(unpack_next(&in, word_size, width, here, out, error));
        }
        out += here.count * word_size;
    }
    return PENNON_OK;
}
