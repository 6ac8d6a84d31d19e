/* The parts of a zstd frame (RFC 8878) that matter here:
 *
 *   header   the magic; a descriptor; a window byte, unless the frame is a single segment; the
 *            content size, in as many bytes as the descriptor says
 *   block    three bytes, size << 3 | type << 1 | is_last; then, for type 0, that many plain bytes
 */
#include "file/stored_frame.h"

#include <zstd.h>

#include "base/cursor.h"
#include "file/ranged.h"

enum { SINGLE_SEGMENT = 0x20, CHECKSUM_OR_DICTIONARY = 0x07 };
enum { BLOCK_HEADER = 3, LAST_BLOCK = 1, BLOCK_TYPE = 6 };

/* Passes the header of a frame of `size` plain bytes that needs no more than its blocks. */
static bool pass_header(pn_cursor *in, uint64_t size) {
    const uint64_t own_size = ZSTD_getFrameContentSize(in->next, in->left);
    if (own_size != size && own_size != ZSTD_CONTENTSIZE_UNKNOWN) return false;
    if (pn_cursor_u32le(in) != ZSTD_MAGICNUMBER) return false;
    const unsigned descriptor = pn_cursor_u8(in), size_code = descriptor >> 6;
    const bool is_single = descriptor & SINGLE_SEGMENT;
    pn_cursor_bytes(in, !is_single + (size_code ? 1U << size_code : is_single));
    return !(descriptor & CHECKSUM_OR_DICTIONARY);
}

/* Reads the blocks in `rest`, the first of which has the header `block`. Each read brings the next
 * header along, and the read after it writes over that. */
static pennon_status read_blocks(const pn_file_reader *reader, pn_extent buffer, pn_extent rest,
                                 uint64_t block, uint8_t *into, size_t room, bool *was_read,
                                 pennon_error *error) {
    _Static_assert((int)BLOCK_HEADER <= (int)PN_SLACK, "a header may land behind the value");
    for (;;) {
        const size_t size = block >> 3, span = size + (block & LAST_BLOCK ? 0 : BLOCK_HEADER);
        if (block & BLOCK_TYPE || size > room || span > rest.size) return PENNON_OK;
        PN_TRY(pn_read_part(reader, buffer, rest.offset, span, into, error));
        into += size, room -= size;
        rest.offset += span, rest.size -= span;
        if (block & LAST_BLOCK) break;
        block = pn_load(into, BLOCK_HEADER);
    }
    *was_read = room == 0 && rest.size == 0;
    return PENNON_OK;
}

pennon_status pn_read_stored_frame(const pn_file_reader *reader, pn_extent buffer, pn_extent value,
                                   pn_bytes head, pn_array *to, bool *was_read,
                                   pennon_error *error) {
    *was_read = false;
    pn_cursor in = pn_cursor_over(head);
    const uint64_t size = pn_cursor_u64le(&in);
    if (size >= value.size || size > UINT32_MAX || !pass_header(&in, size)) return PENNON_OK;
    const uint64_t block = pn_cursor_uint(&in, BLOCK_HEADER), passed = head.size - in.left;
    if (in.overrun) return PENNON_OK;

    PN_TRY(pn_array_reserve_offsets(to, 1, error));
    PN_TRY(pn_array_reserve_values(to, size, error));
    const pn_extent rest = {value.offset + passed, value.size - passed};
    PN_TRY(read_blocks(reader, buffer, rest, block, pn_buffer_end(&to->values), size, was_read,
                       error));
    if (!*was_read) return PENNON_OK;
    to->values.size += size;
    pn_uint_put(pn_buffer_end(&to->offsets), to->width, 0, to->values.size);
    to->offsets.size += to->width;
    return pn_array_grow(to, 1, error);
}
