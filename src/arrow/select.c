#include "arrow/select.h"

/* Whether picks are likely to be long runs of neighbours, as a filter that most rows pass or a few
 * deletions leave them. They need not ascend. */
static bool are_dense(pn_rows rows) {
    enum { LONG_RUN = 32 };
    if (!rows.picks || rows.count < LONG_RUN) return false;
    const size_t span = rows.picks[rows.count - 1] - rows.picks[0];
    return span - (rows.count - 1) <= rows.count / LONG_RUN;
}

/* Whether 8 picks are `first` and the rows after it. */
PN_INLINE bool follow_on(const uint32_t *picks, uint32_t first) {
    typedef uint32_t four __attribute__((vector_size(16)));
    typedef uint64_t halves __attribute__((vector_size(16)));
    four low, high;
    memcpy(&low, picks, sizeof low);
    memcpy(&high, picks + 4, sizeof high);
    const halves wrong =
        (halves)(((low - (four){0, 1, 2, 3}) ^ first) | ((high - (four){4, 5, 6, 7}) ^ first));
    return !(wrong[0] | wrong[1]) && first <= UINT32_MAX - 7;
}

PN_INLINE void gather_of_width(uint8_t *restrict to, const uint8_t *restrict from, size_t width,
                               pn_rows rows) {
    const size_t origin = rows.first * width;
    size_t i = 0;
    for (; width == 16 && rows.count - i >= 4; i += 4) {
        pn_prefetch_output(to + i * width);
        for (size_t j = 0; j < 4; j += 2) {
            const uint64_t two = pn_load(rows.picks + i + j, 8);
            memcpy(to + (i + j) * width, from + (origin + (uint32_t)two * width), width);
            memcpy(to + (i + j + 1) * width, from + (origin + (two >> 32) * width), width);
        }
    }
#pragma GCC unroll 4
    for (; i < rows.count; i++)
        memcpy(to + i * width, from + (origin + rows.picks[i] * width), width);
}

PN_INLINE void gather_words(uint8_t *restrict to, const uint8_t *restrict from, size_t width,
                            pn_rows rows) {
    const size_t grouped = are_dense(rows) ? rows.count / 8 * 8 : 0;
    for (size_t at = 0; at < grouped; at += 8) {
        if (follow_on(rows.picks + at, rows.picks[at])) {
            for (size_t line = 0; line + 64 <= 8 * width; line += 64)
                pn_prefetch_output(to + at * width + line);
            memcpy(to + at * width, from + (rows.first + rows.picks[at]) * width, 8 * width);
        } else {
            gather_of_width(to + at * width, from, width,
                            (pn_rows){rows.first, 8, rows.picks + at});
        }
    }
    gather_of_width(to + grouped * width, from, width,
                    (pn_rows){rows.first, rows.count - grouped, rows.picks + grouped});
}

void pn_gather(uint8_t *to, const uint8_t *from, size_t width, pn_rows rows) {
    if (rows.count == 0 || width == 0) return;
    if (!rows.picks) {
        memcpy(to, from + rows.first * width, rows.count * width);
        return;
    }
    switch (width) {
    case 1: gather_of_width(to, from, 1, rows); break;
    case 2: gather_of_width(to, from, 2, rows); break;
    case 4: gather_words(to, from, 4, rows); break;
    case 8: gather_words(to, from, 8, rows); break;
    case 16: gather_words(to, from, 16, rows); break;
    default: gather_of_width(to, from, width, rows);
    }
}

pennon_status pn_array_append_bits(pn_array *to, const uint8_t *bits, pn_rows rows,
                                   pennon_error *error) {
    PN_TRY(pn_array_reserve_bits(to, rows.count, error));
    pn_bitmap_gather(to->values.data, to->length, bits, rows);
    return pn_array_grow(to, rows.count, error);
}

pennon_status pn_array_append_fixed(pn_array *to, const uint8_t *values, pn_rows rows,
                                    pennon_error *error) {
    size_t size = pn_times(rows.count, to->width);
    PN_TRY(pn_array_reserve_values(to, size, error));
    pn_gather(pn_buffer_end(&to->values), values, to->width, rows);
    to->values.size += size;
    return pn_array_grow(to, rows.count, error);
}

/* Writes the end offsets of `rows`, going on from `end`, and returns the last. */
PN_INLINE uint64_t continue_offsets_as(uint8_t *restrict to, size_t to_width, uint64_t end,
                                       const uint8_t *restrict from, size_t from_width,
                                       pn_rows rows) {
    if (!rows.picks) {
        from += rows.first * from_width;
        uint64_t shift = end - pn_uint_at(from, from_width, 0);
        for (size_t i = 0; to_width == 4 && i < rows.count; i++) {
            uint32_t low; /* so that the compiler makes vectors of 32-bit lanes */
            memcpy(&low, from + (i + 1) * from_width, sizeof low);
            low += (uint32_t)shift;
            memcpy(to + i * sizeof low, &low, sizeof low);
        }
        for (size_t i = 0; to_width == 8 && i < rows.count; i++)
            pn_uint_put(to, 8, i, pn_uint_at(from, from_width, i + 1) + shift);
        return pn_uint_at(from, from_width, rows.count) + shift;
    }
    for (size_t i = 0; i < rows.count; i++) {
        size_t row = rows.first + rows.picks[i];
        end += pn_uint_at(from, from_width, row + 1) - pn_uint_at(from, from_width, row);
        pn_uint_put(to, to_width, i, end);
    }
    return end;
}

/* Appends the offsets of `rows`, and tells how many bytes or items they add. */
static pennon_status append_offsets(pn_array *to, const uint8_t *from, size_t from_width,
                                    pn_rows rows, uint64_t *added, pennon_error *error) {
    PN_TRY(pn_array_reserve_offsets(to, rows.count, error));
    uint8_t *offsets = pn_buffer_end(&to->offsets);
    uint64_t start = pn_array_offset(to, to->length);
    uint64_t end = to->width == 4 && from_width == 4
                       ? continue_offsets_as(offsets, 4, start, from, 4, rows)
                       : continue_offsets_as(offsets, to->width, start, from, from_width, rows);
    if (end > pn_array_max_offset(to)) return pn_batch_full(error);
    to->offsets.size += rows.count * to->width;
    *added = end - start;
    return PENNON_OK;
}

/* Most strings are short, and one move of a fixed size into the slack beats a call. */
PN_INLINE void gather_strings(uint8_t *restrict to, pn_strings from, size_t width, pn_rows rows) {
    enum { SHORT = 32 };
    for (size_t i = 0; i < rows.count; i++) {
        size_t row = rows.first + rows.picks[i];
        uint64_t start = pn_uint_at(from.offsets, width, row);
        size_t size = pn_uint_at(from.offsets, width, row + 1) - start;
        memcpy(to, from.bytes + start, SHORT);
        if (size > SHORT) memcpy(to + SHORT, from.bytes + start + SHORT, size - SHORT);
        to += size;
    }
}

/* The picks from `at` on that are neighbours, as a range. */
static pn_rows run_at(pn_rows rows, size_t at) {
    const uint32_t *picks = rows.picks + at;
    const size_t most = pn_min(rows.count - at, (size_t)UINT32_MAX - picks[0] + 1);
    size_t count = 0;
    while (most - count >= 8 && follow_on(picks + count, picks[0] + (uint32_t)count)) count += 8;
    while (count < most && picks[count] == picks[0] + count) count++;
    return pn_rows_range(rows.first + picks[0], count);
}

static pennon_status append_string_runs(pn_array *to, pn_strings strings, pn_rows rows,
                                        pennon_error *error) {
    for (size_t at = 0; at < rows.count;) {
        const pn_rows run = run_at(rows, at);
        PN_TRY(pn_array_append_strings(to, strings, run, error));
        at += run.count;
    }
    return PENNON_OK;
}

pennon_status pn_array_append_strings(pn_array *to, pn_strings strings, pn_rows rows,
                                      pennon_error *error) {
    if (rows.count == 0) return PENNON_OK;
    if (are_dense(rows)) return append_string_runs(to, strings, rows, error);
    uint64_t size;
    PN_TRY(append_offsets(to, strings.offsets, strings.offset_width, rows, &size, error));
    PN_TRY(pn_array_reserve_values(to, size, error));
    uint8_t *bytes = pn_buffer_end(&to->values);
    if (!rows.picks) {
        pn_copy(bytes, pn_strings_at(strings, rows.first).data, size);
    } else if (strings.offset_width == 4) {
        gather_strings(bytes, strings, 4, rows);
    } else {
        gather_strings(bytes, strings, 8, rows);
    }
    to->values.size += size;
    return pn_array_grow(to, rows.count, error);
}

static uint64_t first_item(const pn_array *list, size_t row) {
    return list->layout == PN_LAYOUT_LIST ? pn_array_offset(list, row) : row * list->width;
}

/* Appends the items of `rows`, one run of neighbouring rows at a time. */
static pennon_status append_item_runs(pn_array *to, const pn_array *from, pn_rows rows,
                                      pennon_error *error) {
    for (size_t i = 0; i < rows.count;) {
        size_t first = pn_rows_at(rows, i), run = rows.picks ? 1 : rows.count;
        while (i + run < rows.count && pn_rows_at(rows, i + run) == first + run) run++;
        uint64_t start = first_item(from, first), end = first_item(from, first + run);
        PN_TRY(pn_array_append(&to->children[0], &from->children[0],
                               pn_rows_range(start, end - start), error));
        i += run;
    }
    return PENNON_OK;
}

/* The same by one pick per item, which is faster for short lists. */
static pennon_status append_item_picks(pn_array *to, const pn_array *from, pn_rows rows,
                                       size_t item_count, pennon_error *error) {
    pn_buffer buffer = {.memory = to->values.memory};
    PN_TRY(pn_buffer_reset(&buffer, item_count * sizeof(uint32_t), error));
    uint32_t *picks = (uint32_t *)buffer.data, *next = picks;
    for (size_t i = 0; i < rows.count; i++) {
        uint64_t end = first_item(from, pn_rows_at(rows, i) + 1);
        for (uint64_t item = first_item(from, pn_rows_at(rows, i)); item < end; item++)
            *next++ = (uint32_t)item;
    }
    pennon_status status = pn_array_append(&to->children[0], &from->children[0],
                                           (pn_rows){0, item_count, picks}, error);
    pn_buffer_release(&buffer);
    return status;
}

static pennon_status append_lists(pn_array *to, const pn_array *from, pn_rows rows,
                                  pennon_error *error) {
    enum { SHORT_LIST = 16 };
    uint64_t item_count = rows.count * from->width;
    if (from->layout == PN_LAYOUT_LIST)
        PN_TRY(append_offsets(to, from->offsets.data, from->width, rows, &item_count, error));
    if (rows.picks && item_count <= rows.count * SHORT_LIST &&
        from->children[0].length <= UINT32_MAX) {
        PN_TRY(append_item_picks(to, from, rows, item_count, error));
    } else {
        PN_TRY(append_item_runs(to, from, rows, error));
    }
    return pn_array_grow(to, rows.count, error);
}

static pennon_status append_keys(pn_array *to, const pn_array *from, pn_rows rows,
                                 pennon_error *error) {
    if (from->dictionary->values.length == 0) return pn_array_append_nulls(to, rows.count, error);
    if (from->dictionary == to->dictionary)
        return pn_array_append_fixed(to, from->values.data, rows, error);

    pn_buffer buffer = {.memory = to->values.memory};
    PN_TRY(pn_buffer_reset(&buffer, rows.count * sizeof(uint32_t), error));
    uint32_t *codes = (uint32_t *)buffer.data;
    for (size_t i = 0; i < rows.count; i++) {
        size_t row = pn_rows_at(rows, i);
        bool valid = pn_array_is_valid(from, row);
        codes[i] = valid ? (uint32_t)pn_uint_at(from->values.data, from->width, row) : 0;
    }
    pennon_status status = pn_array_append_codes(to, from->dictionary, codes, rows.count, error);
    pn_buffer_release(&buffer);
    return status;
}

static pennon_status append_slots(pn_array *to, const pn_array *from, pn_rows rows,
                                  pennon_error *error) {
    switch (from->layout) {
    case PN_LAYOUT_BITS: return pn_array_append_bits(to, from->values.data, rows, error);
    case PN_LAYOUT_FIXED: return pn_array_append_fixed(to, from->values.data, rows, error);
    case PN_LAYOUT_BYTES: return pn_array_append_strings(to, pn_array_strings(from), rows, error);
    case PN_LAYOUT_LIST:
    case PN_LAYOUT_FIXED_LIST: return append_lists(to, from, rows, error);
    case PN_LAYOUT_DICTIONARY: return append_keys(to, from, rows, error);
    case PN_LAYOUT_NULL:
    case PN_LAYOUT_STRUCT: break;
    }
    for (size_t i = 0; i < from->child_count; i++)
        PN_TRY(pn_array_append(&to->children[i], &from->children[i], rows, error));
    return pn_array_grow(to, rows.count, error);
}

pennon_status pn_array_append(pn_array *to, const pn_array *from, pn_rows rows,
                              pennon_error *error) {
    assert(to != from && to->layout == from->layout && to->child_count == from->child_count);
    if (rows.count == 0) return PENNON_OK;
    PN_TRY(append_slots(to, from, rows, error));
    if (!pn_array_has_nulls(from)) return PENNON_OK;
    return pn_array_mark_nulls(to, from->validity.data, rows, error);
}

pennon_status pn_array_keep(pn_array *array, pn_rows rows, pennon_error *error) {
    if (!rows.picks && rows.count == array->length) return PENNON_OK;
    if (array->layout == PN_LAYOUT_STRUCT && !pn_array_has_nulls(array)) {
        /* So that no more than one column is held twice. */
        for (size_t i = 0; i < array->child_count; i++)
            PN_TRY(pn_array_keep(&array->children[i], rows, error));
        array->length = rows.count;
        return PENNON_OK;
    }
    pn_array kept;
    pennon_status status = pn_array_init_like(&kept, array, array->values.memory, error);
    pn_array_bound_like(&kept, array); /* repeats can make it grow */
    if (status == PENNON_OK) status = pn_array_append(&kept, array, rows, error);
    if (status == PENNON_OK) {
        pn_array_release(array);
        *array = pn_array_move(&kept);
    }
    pn_array_release(&kept);
    return status;
}
