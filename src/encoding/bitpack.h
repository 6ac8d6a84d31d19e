/* Bit-packing in the FastLanes order. A block is 1024 unsigned values of T bits (8 to 64), each cut
 * to its low W bits, in 128 * W bytes.
 *
 * The block has L = 1024 / T lanes. Lane l is the bit stream of words l, l + L, l + 2L and so on,
 * low bits first, and its value r belongs at
 *
 *   order(r / 8) * 16 + (r % 8) * 128 + l        with order = 0 4 2 6 1 5 3 7
 *
 * so that one row of 128 bytes yields 128 neighbouring bytes of output. Any *strip* of 128 values
 * can be unpacked alone.
 *
 *   inline        each block follows a word that holds its W, and is whole even if it is the last
 *   out of line   W is in the encoding; the last values are a whole block, or plain words if the
 *                 bytes that are left are exactly that many */
#ifndef PN_ENCODING_BITPACK_H
#define PN_ENCODING_BITPACK_H

#include "base/buffer.h"
#include "base/rows.h"

enum { PN_BLOCK_VALUES = 1024, PN_STRIP_VALUES = 128, PN_LANE_BYTES = 128 };

/* Reverses three bits, and so is its own inverse. */
static inline size_t pn_lane_order(size_t group) { return 0x73516240 >> (group * 4) & 7; }

/* Each writes ascending `rows` of the packed values to `out`, in `word_size` bytes each. */
PN_STATUS pn_unpack_inline(pn_bytes packed, size_t word_size, pn_rows rows, uint8_t *out,
                           pennon_error *error);
PN_STATUS pn_unpack_out_of_line(pn_bytes packed, size_t word_size, uint64_t width, size_t count,
                                pn_rows rows, uint8_t *out, pennon_error *error);

/* As pn_unpack_out_of_line() for all the values, without a copy of the last ones: `out` has room
 * for a strip more. */
PN_STATUS pn_unpack_all(pn_bytes packed, size_t word_size, uint64_t width, size_t count,
                        uint8_t *out, pennon_error *error);

/* Each appends `count` words, packed. Out of line, none of them has over `width` bits. */
PN_STATUS pn_pack_inline(const uint8_t *words, size_t word_size, size_t count, pn_buffer *out,
                         pennon_error *error);
PN_STATUS pn_pack_out_of_line(const uint8_t *words, size_t word_size, size_t width, size_t count,
                              pn_buffer *out, pennon_error *error);

static inline unsigned pn_bits_needed(uint64_t value) {
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

#endif
