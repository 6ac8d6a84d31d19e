#include "encoding/rle.h"

#include "base/cursor.h"

pennon_status pn_runs_of_chunk(pn_bytes values, pn_bytes lengths, size_t width, pn_runs *out,
                               pennon_error *error) {
    if (values.size != lengths.size * width)
        return pn_corrupt(error, "%zu run lengths go with %zu bytes of values", lengths.size,
                          values.size);
    size_t total = 0;
    for (size_t run = 0; run < lengths.size; run++) total += lengths.data[run];
    *out = (pn_runs){values.data, lengths.data, width, lengths.size, total};
    return PENNON_OK;
}

pennon_status pn_runs_of_block(pn_bytes block, size_t width, pn_runs *out, pennon_error *error) {
    pn_cursor in = pn_cursor_over(block);
    pn_bytes values = pn_cursor_bytes(&in, pn_cursor_u64le(&in));
    if (in.overrun) return pn_corrupt(error, "a block of runs is cut short");
    return pn_runs_of_chunk(values, pn_cursor_rest(&in), width, out, error);
}

/* Stores 8 values or 32 bytes at a time, whichever is more, so that a short run takes no branch. */
PN_INLINE uint8_t *repeat(uint8_t *out, const uint8_t *value, size_t width, size_t count) {
    const uint64_t word = pn_load(value, width) * (UINT64_MAX / (UINT64_MAX >> (64 - width * 8)));
    const size_t words = pn_max(width, 4);
    uint8_t *end = out + count * width;
    do {
        for (size_t i = 0; i < words; i++) pn_store_uint(out + i * 8, word, 8);
        out += words * 8;
    } while (out < end);
    return end;
}

PN_INLINE void expand_range(const pn_runs *runs, size_t width, pn_rows rows, uint8_t *out) {
    const uint8_t *values = runs->values, *lengths = runs->lengths;
    size_t run = 0, end = lengths[0], left = rows.count;
    while (end <= rows.first) end += lengths[++run];
    size_t length = end - rows.first;
    for (; length < left; length = lengths[++run]) {
        out = repeat(out, values + run * width, width, length);
        left -= length;
    }
    repeat(out, values + run * width, width, left);
}

PN_INLINE void expand(const pn_runs *runs, size_t width, pn_rows rows, uint8_t *out) {
    if (!rows.picks) {
        expand_range(runs, width, rows, out);
        return;
    }
    const uint8_t *values = runs->values, *lengths = runs->lengths;
    size_t run = 0, end = lengths[0];
    for (size_t i = 0; i < rows.count; i++) {
        while (end <= pn_rows_at(rows, i)) end += lengths[++run];
        memcpy(out + i * width, values + run * width, width);
    }
}

pennon_status pn_runs_expand(const pn_runs *runs, pn_rows rows, uint8_t *out, pennon_error *error) {
    if (rows.count == 0) return PENNON_OK;
    if (pn_rows_end(rows) > runs->total)
        return pn_corrupt(error, "runs of %zu values in all are too few", runs->total);
    switch (runs->width) {
    case 1: expand(runs, 1, rows, out); break;
    case 2: expand(runs, 2, rows, out); break;
    case 4: expand(runs, 4, rows, out); break;
    default: expand(runs, 8, rows, out);
    }
    return PENNON_OK;
}

/* Every value is stored, and only a new run moves on, so that nothing branches on the values. */
PN_INLINE size_t find_runs(const uint8_t *restrict values, size_t width, size_t count,
                           uint8_t *restrict run_values, uint8_t *restrict lengths) {
    uint64_t last = pn_load(values, width);
    size_t run = 0, length = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t value = pn_load(values + i * width, width);
        const size_t is_new = (value != last) | (length == UINT8_MAX);
        run += is_new;
        length = (length & (is_new - 1)) + 1;
        pn_store_uint(run_values + run * width, value, width);
        lengths[run] = (uint8_t)length;
        last = value;
    }
    return run + 1;
}

size_t pn_runs_find(const uint8_t *values, size_t width, size_t count, uint8_t *run_values,
                    uint8_t *lengths) {
    switch (width) {
    case 1: return find_runs(values, 1, count, run_values, lengths);
    case 2: return find_runs(values, 2, count, run_values, lengths);
    case 4: return find_runs(values, 4, count, run_values, lengths);
    default: return find_runs(values, 8, count, run_values, lengths);
    }
}
