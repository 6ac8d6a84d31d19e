#include "file/flat.h"

#include "arrow/select.h"
#include "file/ranged.h"

static pennon_status check_size(pn_flat buffer, uint64_t needed, pennon_error *error) {
    if (needed <= buffer.extent.size) return PENNON_OK;
    return pn_corrupt(error, "a page's buffer of %" PRIu64 " bytes is too short for its rows",
                      buffer.extent.size);
}

/* As pn_read_strided(), for a buffer whose size has been checked. */
static pennon_status read_strided(const pn_file_reader *reader, pn_flat buffer, size_t stride,
                                  size_t size, pn_rows rows, uint8_t *into, pennon_error *error) {
    if (!buffer.held)
        return pn_read_strided(reader, buffer.extent, stride, size, rows, into, error);
    if (stride == size) pn_gather(into, buffer.held, size, rows);
    for (size_t i = 0; stride != size && i < rows.count; i++)
        memcpy(into + i * size, buffer.held + pn_rows_at(rows, i) * stride, size);
    return PENNON_OK;
}

/* Copies the bits of `rows`, which are counted from bit `skip` of `from`. */
static void copy_bits(uint8_t *to, size_t at, const uint8_t *from, size_t skip, pn_rows rows,
                      uint64_t repeat) {
    if (!rows.picks) {
        pn_bitmap_copy(to, at, from, skip + rows.first * repeat, rows.count * repeat);
    } else if (repeat == 1) {
        rows.first += skip;
        pn_bitmap_gather(to, at, from, rows);
    } else {
        for (size_t i = 0; i < rows.count; i++)
            pn_bitmap_copy(to, at + i * repeat, from, skip + pn_rows_at(rows, i) * repeat, repeat);
    }
}

static pennon_status read_bits(const pn_file_reader *reader, pn_flat buffer, pn_rows rows,
                               uint64_t repeat, uint8_t *to, size_t at, pennon_error *error) {
    if (buffer.held) {
        copy_bits(to, at, buffer.held, 0, rows, repeat);
        return PENNON_OK;
    }
    pn_buffer *stored = &reader->work->stored;
    uint64_t most_step = pn_object_gap(reader->object) * 8 / repeat + 1;
    while (rows.count) {
        size_t count = rows.picks ? 1 : rows.count;
        while (count < rows.count && rows.picks[count] - rows.picks[count - 1] <= most_step)
            count++;
        pn_rows near = pn_rows_slice(rows, 0, count);
        uint64_t first = pn_rows_at(near, 0), start = first * repeat;
        uint64_t size = pn_bitmap_size(pn_rows_end(near) * repeat) - start / 8;
        PN_TRY(pn_fetch_part(reader, buffer.extent, start / 8, size, stored, error));
        copy_bits(to, at, stored->data, start % 8, pn_rows_from(near, first), repeat);
        at += count * repeat;
        rows = pn_rows_slice(rows, count, rows.count - count);
    }
    return PENNON_OK;
}

pennon_status pn_flat_append(const pn_file_reader *reader, pn_flat values, pn_rows rows,
                             uint64_t repeat, pn_array *out, pennon_error *error) {
    size_t count = pn_times(rows.count, repeat);
    if (count == 0) return PENNON_OK;
    uint64_t end = pn_times(pn_rows_end(rows), repeat);
    if (out->layout == PN_LAYOUT_BITS) {
        PN_TRY(check_size(values, pn_bitmap_size(end), error));
        PN_TRY(pn_array_reserve_bits(out, count, error));
        PN_TRY(read_bits(reader, values, rows, repeat, out->values.data, out->length, error));
    } else {
        size_t stride = repeat * out->width;
        PN_TRY(check_size(values, pn_times(end, out->width), error));
        PN_TRY(pn_array_reserve_values(out, count * out->width, error));
        PN_TRY(
            read_strided(reader, values, stride, stride, rows, pn_buffer_end(&out->values), error));
        out->values.size += count * out->width;
    }
    return pn_array_grow(out, count, error);
}

pennon_status pn_flat_mark_nulls(const pn_file_reader *reader, pn_flat validity, pn_rows rows,
                                 uint64_t repeat, pn_array *out, pennon_error *error) {
    size_t count = rows.count * repeat;
    if (count == 0 || out->layout == PN_LAYOUT_NULL) return PENNON_OK;
    PN_TRY(check_size(validity, pn_bitmap_size(pn_times(pn_rows_end(rows), repeat)), error));
    PN_TRY(pn_array_allow_nulls(out, error));
    return read_bits(reader, validity, rows, repeat, out->validity.data, out->length - count,
                     error);
}

/* Reads the stored offsets around `rows` as u64s: count + 1 of them for a range, a pair for each
 * pick. */
static pennon_status read_bounds(const pn_file_reader *reader, const pn_flat_offsets *offsets,
                                 pn_rows rows, pn_buffer *bounds, pennon_error *error) {
    size_t width = offsets->width, count = rows.picks ? 2 * rows.count : rows.count + 1;
    PN_TRY(check_size(offsets->buffer, pn_times(pn_rows_end(rows) + offsets->has_start, width),
                      error));
    PN_TRY(pn_buffer_reset(bounds, count * sizeof(uint64_t), error));
    uint8_t *into = bounds->data;
    if (!offsets->has_start && pn_rows_at(rows, 0) == 0) {
        memset(into, 0, width);
        PN_TRY(read_strided(reader, offsets->buffer, width, width,
                            pn_rows_range(0, rows.picks ? 1 : rows.count), into + width, error));
        rows = pn_rows_slice(rows, 1, rows.picks ? rows.count - 1 : 0);
        into += 2 * width;
    }
    if (rows.count) {
        rows.first -= !offsets->has_start;
        rows.count += !rows.picks;
        PN_TRY(read_strided(reader, offsets->buffer, width, rows.picks ? 2 * width : width, rows,
                            into, error));
    }
    for (size_t i = count; width == 4 && i-- > 0;)
        pn_uint_put(bounds->data, 8, i, pn_uint_at(bounds->data, 4, i));
    return PENNON_OK;
}

/* Whether the numbers ascend and none passes `most`. It has no comparison in the loop, so that it
 * is vectorised on any CPU. */
static bool ascend_within(const uint64_t *numbers, size_t count, uint64_t most) {
    uint64_t signs = numbers[0];
    for (size_t i = 1; i < count; i++) signs |= numbers[i] | (numbers[i] - numbers[i - 1]);
    return signs >> 63 == 0 && numbers[count - 1] <= most;
}

/* Takes the null marks off the bounds of the last `rows` rows of `out`, and makes those rows null.
 * Row i ends at bounds[i * step + 1]. */
static pennon_status move_null_marks(uint64_t *bounds, size_t step, size_t rows, uint64_t mark,
                                     pn_array *out, pennon_error *error) {
    PN_TRY(pn_array_allow_nulls(out, error));
    uint8_t *validity = out->validity.data;
    for (size_t i = 0, row = out->length - rows; i < rows; i++, row++)
        validity[row / 8] &= (uint8_t) ~((bounds[i * step + 1] >= mark) << row % 8);
    for (size_t i = 0; i < (rows - 1) * step + 2; i++) bounds[i] -= bounds[i] >= mark ? mark : 0;
    return PENNON_OK;
}

PN_INLINE uint64_t write_range_ends(uint8_t *restrict to, size_t width, uint64_t end,
                                    const uint64_t *restrict bounds, size_t rows) {
    uint64_t shift = end - bounds[0];
    for (size_t i = 0; i < rows; i++) pn_uint_put(to, width, i, bounds[i + 1] + shift);
    return bounds[rows] + shift;
}

/* The bytes or items that some rows hold. */
typedef struct spans {
    pn_buffer memory;
    const pn_extent *parts; /* ascending, none empty and no two adjacent */
    size_t count;
    uint64_t total;
} spans;

/* Writes the offsets of `rows` from their checked bounds, and turns those into spans in place. */
static void write_ends(pn_rows rows, uint64_t start, pn_array *out, spans *found) {
    uint8_t *to = pn_buffer_end(&out->offsets);
    const uint64_t *bounds = (const uint64_t *)found->memory.data;
    pn_extent *parts = (pn_extent *)found->memory.data;
    uint64_t end = start;
    size_t count = 0;
    if (!rows.picks) {
        end = out->width == 4 ? write_range_ends(to, 4, start, bounds, rows.count)
                              : write_range_ends(to, 8, start, bounds, rows.count);
        parts[0].size = end - start;
        count = end != start;
    }
    for (size_t i = 0; rows.picks && i < rows.count; i++) {
        const pn_extent part = {bounds[2 * i], bounds[2 * i + 1] - bounds[2 * i]};
        end += part.size;
        pn_uint_put(to, out->width, i, end);
        if (count && parts[count - 1].offset + parts[count - 1].size == part.offset) {
            parts[count - 1].size += part.size;
        } else if (part.size) {
            parts[count++] = part;
        }
    }
    out->offsets.size += rows.count * out->width;
    found->parts = parts;
    found->count = count;
    found->total = end - start;
}

/* Appends the offsets and the validity of `rows`, and finds what they hold. */
static pennon_status append_offsets(const pn_file_reader *reader, const pn_flat_offsets *offsets,
                                    pn_rows rows, pn_array *out, spans *found,
                                    pennon_error *error) {
    PN_TRY(pn_array_reserve_offsets(out, rows.count, error));
    PN_TRY(read_bounds(reader, offsets, rows, &found->memory, error));
    uint64_t start = pn_array_offset(out, out->length);
    PN_TRY(pn_array_grow(out, rows.count, error));

    uint64_t *bounds = (uint64_t *)found->memory.data, mark = offsets->null_mark;
    size_t count = found->memory.size / sizeof *bounds;
    bool sound = ascend_within(bounds, count, pn_min(offsets->total, mark - 1));
    if (!sound && mark) {
        PN_TRY(move_null_marks(bounds, rows.picks ? 2 : 1, rows.count, mark, out, error));
        sound = ascend_within(bounds, count, offsets->total);
    }
    if (!sound) return pn_corrupt(error, "a page's offsets go backwards or past its values");
    write_ends(rows, start, out, found);
    return pn_within(start, found->total, pn_array_max_offset(out)) ? PENNON_OK
                                                                    : pn_batch_full(error);
}

static pennon_status append_bytes(const pn_file_reader *reader, pn_flat bytes, const spans *found,
                                  pn_array *out, pennon_error *error) {
    PN_TRY(pn_array_reserve_values(out, found->total, error));
    uint8_t *into = pn_buffer_end(&out->values);
    out->values.size += found->total;
    if (!bytes.held)
        return pn_read_parts(reader, bytes.extent, found->parts, found->count, into, error);
    for (size_t i = 0; i < found->count; into += found->parts[i++].size)
        memcpy(into, bytes.held + found->parts[i].offset, found->parts[i].size);
    return PENNON_OK;
}

pennon_status pn_flat_append_strings(const pn_file_reader *reader, const pn_flat_offsets *offsets,
                                     pn_flat bytes, pn_rows rows, pn_array *out,
                                     pennon_error *error) {
    assert(offsets->total <= bytes.extent.size);
    spans found = {.memory.memory = reader->work->memory};
    pennon_status status = append_offsets(reader, offsets, rows, out, &found, error);
    if (status == PENNON_OK) status = append_bytes(reader, bytes, &found, out, error);
    pn_buffer_release(&found.memory);
    return status;
}

/* Long spans are read as ranges. Short ones become picks, so that near ones share a read. */
static pennon_status append_items(const spans *found, pn_items_fn append, void *user,
                                  pennon_error *error) {
    enum { SHORT_SPAN = 256 };
    if (found->count == 0) return PENNON_OK;
    const pn_extent *parts = found->parts, *last = &parts[found->count - 1];
    if (found->count == 1 || found->total / found->count > SHORT_SPAN ||
        last->offset + last->size - parts->offset > UINT32_MAX) {
        for (; parts <= last; parts++)
            PN_TRY(append(user, pn_rows_range(parts->offset, parts->size), error));
        return PENNON_OK;
    }
    pn_buffer buffer = {.memory = found->memory.memory};
    PN_TRY(pn_buffer_reset(&buffer, found->total * sizeof(uint32_t), error));
    uint32_t *next = (uint32_t *)buffer.data;
    const pn_rows items = {parts->offset, found->total, next};
    for (; parts <= last; parts++) {
        for (size_t i = 0; i < parts->size; i++)
            *next++ = (uint32_t)(parts->offset - items.first + i);
    }
    pennon_status status = append(user, items, error);
    pn_buffer_release(&buffer);
    return status;
}

pennon_status pn_flat_append_lists(const pn_file_reader *reader, const pn_flat_offsets *offsets,
                                   pn_rows rows, pn_array *out, pn_items_fn append, void *user,
                                   pennon_error *error) {
    spans found = {.memory.memory = reader->work->memory};
    pennon_status status = append_offsets(reader, offsets, rows, out, &found, error);
    if (status == PENNON_OK) status = append_items(&found, append, user, error);
    pn_buffer_release(&found.memory);
    return status;
}

/* `validity` starts as all ones. */
static pennon_status append_checked_keys(const pn_array *keys, pn_dictionary *dictionary,
                                         uint64_t null_key, uint32_t *codes, uint8_t *validity,
                                         pn_array *out, pennon_error *error) {
    const pn_array *values = &dictionary->values;
    size_t nulls = 0;
    for (size_t i = 0; i < keys->length; i++) {
        uint64_t key = pn_uint_at(keys->values.data, keys->width, i);
        bool valid = key != null_key && pn_array_is_valid(keys, i);
        if (valid && key >= values->length)
            return pn_corrupt(error, "key %" PRIu64 " is outside a dictionary of %zu values", key,
                              values->length);
        codes[i] = (uint32_t)key;
        if (valid && pn_array_is_valid(values, key)) continue;
        codes[i] = 0;
        pn_bit_put(validity, i, false);
        nulls++;
    }
    if (nulls == keys->length) return pn_array_append_nulls(out, nulls, error);
    PN_TRY(pn_array_append_codes(out, dictionary, codes, keys->length, error));
    if (nulls == 0) return PENNON_OK;
    return pn_array_mark_nulls(out, validity, pn_rows_range(0, keys->length), error);
}

pennon_status pn_flat_append_keys(const pn_array *keys, pn_dictionary *dictionary,
                                  uint64_t null_key, pn_array *out, pennon_error *error) {
    size_t codes_size = keys->length * sizeof(uint32_t);
    pn_buffer scratch = {.memory = out->values.memory};
    PN_TRY(pn_buffer_reset(&scratch, codes_size + pn_bitmap_size(keys->length), error));
    memset(scratch.data + codes_size, 0xff, scratch.size - codes_size);
    pennon_status status = append_checked_keys(keys, dictionary, null_key, (uint32_t *)scratch.data,
                                               scratch.data + codes_size, out, error);
    pn_buffer_release(&scratch);
    return status;
}
