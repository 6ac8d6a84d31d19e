#include "encoding/fsst.h"

#include "base/cursor.h"
#include "encoding/fsst_search.h"
#include "encoding/kernels.h"
#include "encoding/variable.h"

enum { SYMBOL_SIZE = PN_FSST_SYMBOL_SIZE };

/* The codes of neighbouring strings are decoded as one stream, since a loop per string would
 * mispredict at every end. That is done in blocks, whose output stays in cache. */
enum { BLOCK_CODES = 4 << 10, ROOM = BLOCK_CODES + 128 };

typedef struct block {
    const uint8_t *codes;
    size_t count;
    bool is_ascii;
    uint16_t starts[ROOM]; /* where the output of each code starts, and then where it all ends */
    uint64_t escapes[ROOM / 64];
} block;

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
    uint64_t seen = 0;
    for (size_t code = 0; code < count; code++) {
        if (out->lengths[code] > SYMBOL_SIZE)
            return pn_corrupt(error, "an FSST symbol is too long");
        if (out->lengths[code])
            seen |= out->symbols[code] << (SYMBOL_SIZE - out->lengths[code]) * 8;
    }
    out->is_ascii = !(seen & 0x8080808080808080);
    return PENNON_OK;
}

/* Returns whether they are all ASCII. */
static bool write_literals(const block *from, uint8_t *out) {
    uint8_t seen = 0;
    for (size_t first = 0; first < from->count; first += 64) {
        for (uint64_t left = from->escapes[first / 64]; left; left &= left - 1) {
            const size_t at = first + (size_t)__builtin_ctzll(left);
            if (at < from->count) seen |= out[from->starts[at]] = from->codes[at + 1];
        }
    }
    return seen < 0x80;
}

/* Decodes the next of `left` codes to the end of the values, whose size stays. Only that tells how
 * much room they need, so where the most might not fit, they are decoded aside. */
static pennon_status decode_block(block *next, const pn_fsst *fsst, const uint8_t *codes,
                                  size_t left, pn_array *to, pennon_error *error) {
    enum { ASIDE_CODES = 1 << 10 };
    enum { FEW_CODES = 24 }; /* as of one short string, which is not worth setting up vectors */
    uint8_t aside[pn_fsst_room(ASIDE_CODES)];
    const bool fits =
        pn_fsst_room(pn_min(left, BLOCK_CODES)) <= to->values.capacity - to->values.size;
    next->codes = codes;
    next->count = pn_min(left, fits ? BLOCK_CODES : ASIDE_CODES);
    const pn_isa isa = left < FEW_CODES ? PN_ISA_SCALAR : pn_cpu_isa();
    pn_decode_kernels_for(isa)->fsst_decode(fsst, codes, next->count, next->starts, next->escapes,
                                            fits ? pn_buffer_end(&to->values) : aside);
    if (pn_bit((const uint8_t *)next->escapes, next->count - 1) && next->count-- == left)
        return pn_corrupt(error, "an FSST string ends in an escape");
    PN_TRY(pn_array_reserve_values(to, next->starts[next->count], error));
    if (!fits) memcpy(pn_buffer_end(&to->values), aside, next->starts[next->count]);
    next->is_ascii = write_literals(next, pn_buffer_end(&to->values)) && fsst->is_ascii;
    return PENNON_OK;
}

/* Appends the offsets of those of `count` strings that end in the block, which is at `origin` among
 * their codes, and returns how many do. */
PN_INLINE size_t write_ends(pn_array *to, size_t width, const block *from, uint64_t origin,
                            const uint8_t *code_ends, size_t code_width, size_t count) {
    count = pn_count_up_to(code_ends, code_width, count, origin + from->count);
    uint8_t *ends = pn_buffer_end(&to->offsets);
    const size_t base = to->values.size;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        pn_uint_put(ends, width, i,
                    base + from->starts[pn_uint_at(code_ends, code_width, i) - origin]);
    to->offsets.size += count * width;
    return count;
}

static pennon_status append_empties(pn_array *to, size_t count, pennon_error *error) {
    PN_TRY(pn_array_reserve_offsets(to, count, error));
    uint8_t *ends = pn_buffer_end(&to->offsets);
    const size_t end = to->values.size, width = to->width;
    const uint64_t word = width == 4 ? end << 32 | end : end;
    for (size_t at = 0; at < count * width; at += PN_SLACK) {
        for (size_t i = 0; i < PN_SLACK; i += 8) pn_store_uint(ends + at + i, word, 8);
    }
    to->offsets.size += count * width;
    return pn_array_grow(to, count, error);
}

static pennon_status append_range(pn_array *to, const pn_fsst *fsst, pn_strings strings,
                                  pn_rows rows, size_t *ascii_bytes, pennon_error *error) {
    const size_t code_width = strings.offset_width;
    uint64_t at = pn_uint_at(strings.offsets, code_width, rows.first);
    const uint64_t end = pn_uint_at(strings.offsets, code_width, rows.first + rows.count);
    if (at == end) return append_empties(to, rows.count, error);
    PN_TRY(pn_array_reserve_offsets(to, rows.count, error));
    block next;
    for (size_t done = 0; at < end; at += next.count) {
        PN_TRY(decode_block(&next, fsst, strings.bytes + at, end - at, to, error));
        if (next.is_ascii && ascii_bytes) *ascii_bytes += next.starts[next.count];
        const uint8_t *code_ends = strings.offsets + (rows.first + done + 1) * code_width;
        done +=
            to->width == 4 && code_width == 4
                ? write_ends(to, 4, &next, at, code_ends, 4, rows.count - done)
                : write_ends(to, to->width, &next, at, code_ends, code_width, rows.count - done);
        to->values.size += next.starts[next.count];
    }
    return pn_array_grow(to, rows.count, error);
}

/* Decodes only the strings that the search has a use for, and leaves the others empty. */
static pennon_status append_found(pn_array *to, const pn_fsst *fsst, pn_strings strings,
                                  pn_rows rows, pn_fsst_search *search, size_t *ascii_bytes,
                                  pennon_error *error) {
    pn_rows found = rows;
    if (search) PN_TRY(pn_fsst_search_run(search, to, fsst, strings, &found, error));
    if (!found.picks) return append_range(to, fsst, strings, rows, ascii_bytes, error);
    uint64_t next = rows.first;
    for (size_t i = 0, run; i < found.count; i += run) {
        const uint64_t first = pn_rows_at(found, i);
        for (run = 1; i + run < found.count && pn_rows_at(found, i + run) == first + run;) run++;
        PN_TRY(append_empties(to, first - next, error));
        PN_TRY(append_range(to, fsst, strings, pn_rows_range(first, run), ascii_bytes, error));
        next = first + run;
    }
    return append_empties(to, pn_rows_end(rows) - next, error);
}

pennon_status pn_fsst_append(pn_array *to, const pn_fsst *fsst, pn_strings strings, pn_rows rows,
                             pn_fsst_search *search, size_t *ascii_bytes, pennon_error *error) {
    if (!fsst->compressed || rows.count == 0)
        return pn_array_append_strings(to, strings, rows, error);
    if (!rows.picks) return append_found(to, fsst, strings, rows, search, ascii_bytes, error);

    /* The picked strings are brought together first, while they are still small. */
    pn_array picked;
    pennon_status status =
        pn_array_init(&picked, &(pn_type){.id = PN_LARGE_BINARY}, to->values.memory, error);
    if (status == PENNON_OK) status = pn_array_append_strings(&picked, strings, rows, error);
    if (status == PENNON_OK)
        status = append_found(to, fsst, pn_array_strings(&picked), pn_rows_range(0, rows.count),
                              search, ascii_bytes, error);
    pn_array_release(&picked);
    return status;
}
