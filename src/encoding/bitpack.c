#include "encoding/bitpack.h"

#include "arrow/select.h"
#include "base/cursor.h"
#include "encoding/kernels_common.h"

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

static void unpack_strips(const uint8_t *packed, size_t word_size, size_t width, pn_rows rows,
                          uint8_t *out) {
    _Alignas(64) uint8_t strips[PN_BLOCK_VALUES * sizeof(uint64_t)];
    const size_t first = pn_rows_at(rows, 0) / PN_STRIP_VALUES;
    const size_t end = pn_div_up(pn_rows_end(rows), PN_STRIP_VALUES);
    const bool wants_all = rows.count == (end - first) * PN_STRIP_VALUES;
    pn_decoders()->unpack(packed, (unsigned)word_size * 8, (unsigned)width, (unsigned)first,
                          (unsigned)end, wants_all ? out : strips);
    if (!wants_all) pn_gather(out, strips, word_size, pn_rows_from(rows, first * PN_STRIP_VALUES));
}

static void unpack_block(const uint8_t *packed, size_t word_size, size_t width, pn_rows rows,
                         uint8_t *out) {
    const size_t few = 10 * word_size; /* below this, finding each value beats unpacking them */
    if (width == 0) {
        memset(out, 0, rows.count * word_size);
    } else if (rows.count < (rows.picks ? few : few / 4)) {
        pick(packed, word_size, width, rows, out);
    } else {
        unpack_strips(packed, word_size, width, rows, out);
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

pennon_status pn_unpack_all(pn_bytes packed, size_t word_size, uint64_t width, size_t count,
                            uint8_t *out, pennon_error *error) {
    const pn_decode_kernels *kernels = pn_decoders();
    const size_t block_size = width * PN_LANE_BYTES;
    while (count && width && width <= word_size * 8 && packed.size >= block_size) {
        const size_t here = pn_min(count, PN_BLOCK_VALUES);
        if (here < PN_BLOCK_VALUES && packed.size == here * word_size) break;
        kernels->unpack(packed.data, (unsigned)word_size * 8, (unsigned)width, 0,
                        (unsigned)pn_div_up(here, PN_STRIP_VALUES), out);
        packed = (pn_bytes){packed.data + block_size, packed.size - block_size};
        out += here * word_size;
        count -= here;
    }
    if (count == 0) return PENNON_OK;
    return pn_unpack_out_of_line(packed, word_size, width, count, pn_rows_range(0, count), out,
                                 error);
}

PN_INLINE void pack_words(const uint8_t *restrict words, unsigned word_bits, unsigned width,
                          uint8_t *restrict out) {
    for (unsigned i = 0; i < word_bits; i++) {
        const pn_unpack_step step = pn_unpack_step_at(out, word_bits, width, i);
        const uint8_t *row = words + (size_t)i * PN_LANE_BYTES;
        uint8_t *low = out + (step.low - out), *high = low + PN_LANE_BYTES;
        for (size_t at = 0; at < PN_LANE_BYTES; at += 8)
            pn_store_uint(
                low + at,
                pn_load(low + at, 8) | (pn_load(row + at, 8) & step.low_mask) << step.right, 8);
        if (!step.high_mask) continue;
        for (size_t at = 0; at < PN_LANE_BYTES; at += 8)
            pn_store_uint(
                high + at,
                pn_load(high + at, 8) | (pn_load(row + at, 8) & step.high_mask) >> step.left, 8);
    }
}

static pennon_status pack_block(const uint8_t *words, size_t word_size, size_t width,
                                pn_buffer *out, pennon_error *error) {
    if (width == 0) return PENNON_OK;
    PN_TRY(pn_buffer_append_zeros(out, width * PN_LANE_BYTES, error));
    uint8_t *block = pn_buffer_end(out) - width * PN_LANE_BYTES;
    switch (word_size) {
    case 1: pack_words(words, 8, (unsigned)width, block); break;
    case 2: pack_words(words, 16, (unsigned)width, block); break;
    case 4: pack_words(words, 32, (unsigned)width, block); break;
    default: pack_words(words, 64, (unsigned)width, block);
    }
    return PENNON_OK;
}

typedef struct spare_block {
    _Alignas(64) uint8_t bytes[PN_BLOCK_VALUES * sizeof(uint64_t)];
} spare_block;

/* The next block of `left` words. A short one is filled up with zeros in `spare`. */
static const uint8_t *whole_block(const uint8_t *words, size_t word_size, size_t left,
                                  spare_block *spare) {
    if (left >= PN_BLOCK_VALUES) return words;
    memset(spare->bytes + left * word_size, 0, (PN_BLOCK_VALUES - left) * word_size);
    return memcpy(spare->bytes, words, left * word_size);
}

static unsigned width_of_block(const uint8_t *words, size_t word_size) {
    uint64_t bits = 0;
    for (size_t at = 0; at < PN_BLOCK_VALUES * word_size; at += 8) bits |= pn_load(words + at, 8);
    for (size_t half = 32; half >= word_size * 8; half /= 2)
        bits = (bits | bits >> half) & UINT64_MAX >> (64 - half);
    return pn_bits_needed(bits);
}

pennon_status pn_pack_inline(const uint8_t *words, size_t word_size, size_t count, pn_buffer *out,
                             pennon_error *error) {
    spare_block spare;
    for (size_t first = 0; first < count; first += PN_BLOCK_VALUES) {
        const uint8_t *block =
            whole_block(words + first * word_size, word_size, count - first, &spare);
        const uint64_t width = width_of_block(block, word_size);
        PN_TRY(pn_buffer_append(out, &width, word_size, error));
        PN_TRY(pack_block(block, word_size, width, out, error));
    }
    return PENNON_OK;
}

pennon_status pn_pack_out_of_line(const uint8_t *words, size_t word_size, size_t width,
                                  size_t count, pn_buffer *out, pennon_error *error) {
    spare_block spare;
    for (size_t first = 0; first < count; first += PN_BLOCK_VALUES) {
        const uint8_t *next = words + first * word_size;
        const size_t left = count - first;
        if (left < PN_BLOCK_VALUES && left * word_size <= width * PN_LANE_BYTES)
            return pn_buffer_append(out, next, left * word_size, error);
        PN_TRY(
            pack_block(whole_block(next, word_size, left, &spare), word_size, width, out, error));
    }
    return PENNON_OK;
}
