#include "encoding/fsst.h"

#include "base/cursor.h"

enum { ESCAPE = PN_FSST_ESCAPE, SYMBOL_SIZE = PN_FSST_SYMBOL_SIZE, GROUP = 8 };

/* The most codes decoded at once, unless one string has more: their output stays in cache. */
enum { BLOCK_CODES = 4 << 10 };

pennon_status pn_fsst_parse(pn_bytes table, pn_fsst *out, pennon_error *error) {
    pn_cursor in = pn_cursor_over(table);
    uint32_t header = pn_cursor_u32le(&in);
    pn_bytes magic = pn_cursor_bytes(&in, 4);
    *out = (pn_fsst){.compressed = header >> 24 & 1};
    size_t count = out->compressed ? header & 0xff : 0;
    pn_bytes symbols = pn_cursor_bytes(&in, count * SYMBOL_SIZE);
    pn_bytes lengths = pn_cursor_bytes(&in, count);
    if (in.overrun || !pn_bytes_equal(magic, pn_bytes_of("TSSF")))
        return pn_corrupt(error, "an FSST symbol table is malformed");
    pn_copy(out->symbols, symbols.data, symbols.size);
    pn_copy(out->lengths, lengths.data, lengths.size);
    for (size_t code = 0; code < count; code++) {
        if (out->lengths[code] > SYMBOL_SIZE)
            return pn_corrupt(error, "an FSST symbol is too long");
    }
    return PENNON_OK;
}

static inline bool has_escape(uint64_t codes) {
    return ((~codes - 0x0101010101010101) & codes & 0x8080808080808080) != 0;
}

/* Decodes the codes of many strings as one stream, since a loop per string would mispredict at
 * every end. starts[i] becomes the output position of code i, from which the strings' ends are then
 * read. Whole symbols are stored, so `out` needs 8 bytes a code. False if an escape has no byte
 * after it. */
static bool decode(const pn_fsst *fsst, const uint8_t *codes, size_t count, uint8_t *out,
                   uint32_t *starts) {
    size_t at = 0, size = 0;
    while (at < count) {
        if (count - at >= GROUP && !has_escape(pn_load(codes + at, GROUP))) {
#pragma GCC unroll 8
            for (size_t i = 0; i < GROUP; i++) {
                uint8_t code = codes[at + i];
                starts[at + i] = (uint32_t)size;
                memcpy(out + size, &fsst->symbols[code], SYMBOL_SIZE);
                size += fsst->lengths[code];
            }
            at += GROUP;
            continue;
        }
        for (; at < count && codes[at] != ESCAPE; at++) {
            starts[at] = (uint32_t)size;
            memcpy(out + size, &fsst->symbols[codes[at]], SYMBOL_SIZE);
            size += fsst->lengths[codes[at]];
        }
        if (at == count) break;
        if (at + 1 == count) return false;
        starts[at] = starts[at + 1] = (uint32_t)size;
        out[size++] = codes[at + 1];
        at += 2;
    }
    starts[count] = (uint32_t)size;
    return true;
}

PN_INLINE void write_ends(uint8_t *ends, size_t width, size_t base, const uint32_t *starts,
                          const uint8_t *code_offsets, size_t code_width, size_t count) {
    uint64_t origin = pn_uint_at(code_offsets, code_width, 0);
    for (size_t i = 0; i < count; i++)
        pn_uint_put(ends, width, i,
                    base + starts[pn_uint_at(code_offsets, code_width, i + 1) - origin]);
}

/* Appends `count` neighbouring strings, from string `first` on. */
static pennon_status append_block(pn_array *to, const pn_fsst *fsst, pn_strings strings,
                                  size_t first, size_t count, pn_buffer *scratch,
                                  pennon_error *error) {
    const uint8_t *offsets = strings.offsets + first * strings.offset_width;
    uint64_t origin = pn_uint_at(offsets, strings.offset_width, 0);
    size_t code_count = pn_uint_at(offsets, strings.offset_width, count) - origin;
    if (code_count > UINT32_MAX / SYMBOL_SIZE) return pn_batch_full(error);
    PN_TRY(pn_buffer_reset(scratch, (code_count + 1) * sizeof(uint32_t), error));
    PN_TRY(pn_buffer_reserve(&to->values, code_count * SYMBOL_SIZE, error));
    PN_TRY(pn_array_reserve_offsets(to, count, error));
    uint32_t *starts = (uint32_t *)scratch->data;
    if (!decode(fsst, strings.bytes + origin, code_count, pn_buffer_end(&to->values), starts))
        return pn_corrupt(error, "an FSST string ends in an escape");
    PN_TRY(pn_array_reserve_values(to, starts[code_count], error));

    uint8_t *ends = pn_buffer_end(&to->offsets);
    if (to->width == 4 && strings.offset_width == 4) {
        write_ends(ends, 4, to->values.size, starts, offsets, 4, count);
    } else {
        write_ends(ends, to->width, to->values.size, starts, offsets, strings.offset_width, count);
    }
    to->values.size += starts[code_count];
    to->offsets.size += count * to->width;
    return pn_array_grow(to, count, error);
}

static pennon_status append_range(pn_array *to, const pn_fsst *fsst, pn_strings strings,
                                  pn_rows rows, pn_buffer *scratch, pennon_error *error) {
    while (rows.count) {
        uint64_t origin = pn_uint_at(strings.offsets, strings.offset_width, rows.first);
        size_t count = pn_min(rows.count, BLOCK_CODES);
        while (count > 1 &&
               pn_uint_at(strings.offsets, strings.offset_width, rows.first + count) - origin >
                   BLOCK_CODES)
            count /= 2;
        PN_TRY(append_block(to, fsst, strings, rows.first, count, scratch, error));
        rows = pn_rows_slice(rows, count, rows.count - count);
    }
    return PENNON_OK;
}

pennon_status pn_fsst_append(pn_array *to, const pn_fsst *fsst, pn_strings strings, pn_rows rows,
                             pn_buffer *scratch, pennon_error *error) {
    if (!fsst->compressed) return pn_array_append_strings(to, strings, rows, error);
    if (!rows.picks) return append_range(to, fsst, strings, rows, scratch, error);

    /* The picked strings are brought together first, while they are still small. */
    pn_array picked;
    pennon_status status =
        pn_array_init(&picked, &(pn_type){.id = PN_LARGE_BINARY}, scratch->memory, error);
    if (status == PENNON_OK) status = pn_array_append_strings(&picked, strings, rows, error);
    if (status == PENNON_OK)
        status = append_range(to, fsst, pn_array_strings(&picked), pn_rows_range(0, rows.count),
                              scratch, error);
    pn_array_release(&picked);
    return status;
}
