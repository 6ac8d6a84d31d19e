#include "file/ranged.h"

#include "arrow/select.h"

static pennon_status check_part(pn_extent buffer, uint64_t offset, uint64_t size,
                                pennon_error *error) {
    if (pn_within(offset, size, buffer.size)) return PENNON_OK;
    return pn_corrupt(error, "a page's buffer of %" PRIu64 " bytes is too short for its rows",
                      buffer.size);
}

pennon_status pn_read_part(const pn_file_reader *reader, pn_extent buffer, uint64_t offset,
                           size_t size, void *into, pennon_error *error) {
    PN_TRY(check_part(buffer, offset, size, error));
    const pn_read read = {buffer.offset + offset, size, into};
    return size ? pn_object_read_ranges(reader->object, &read, 1, error) : PENNON_OK;
}

pennon_status pn_fetch_part(const pn_file_reader *reader, pn_extent buffer, uint64_t offset,
                            uint64_t size, pn_buffer *into, pennon_error *error) {
    PN_TRY(check_part(buffer, offset, size, error));
    PN_TRY(pn_buffer_reset(into, size, error));
    return pn_read_part(reader, buffer, offset, size, into->data, error);
}

/* How many of the first rows are best read together. */
static size_t joined_rows(pn_rows rows, size_t stride, size_t size, size_t gap) {
    size_t most_span = pn_max(pn_most_joined(gap) / stride, 1), most_step = (gap + size) / stride;
    if (!rows.picks) return pn_min(rows.count, most_span);
    size_t count = 1;
    while (count < rows.count && rows.picks[count] - rows.picks[count - 1] <= most_step &&
           rows.picks[count] - rows.picks[0] < most_span)
        count++;
    return count;
}

pennon_status pn_prefetch_strided(const pn_file_reader *reader, pn_extent buffer, size_t stride,
                                  size_t size, pn_rows rows, pennon_error *error) {
    if (!rows.picks || rows.count < 2 || size == 0 || !pn_object_can_prefetch(reader->object))
        return PENNON_OK;
    PN_TRY(check_part(buffer, pn_times(pn_rows_end(rows) - 1, stride), size, error));
    PN_TRY(pn_buffer_reset(&reader->work->stored, rows.count * sizeof(pn_read), error));
    pn_read *ranges = (pn_read *)reader->work->stored.data;
    for (size_t i = 0; i < rows.count; i++)
        ranges[i] = (pn_read){buffer.offset + pn_rows_at(rows, i) * stride, size, NULL};
    return pn_object_prefetch(reader->object, ranges, rows.count, error);
}

pennon_status pn_read_strided(const pn_file_reader *reader, pn_extent buffer, size_t stride,
                              size_t size, pn_rows rows, uint8_t *into, pennon_error *error) {
    if (rows.count == 0 || size == 0 || stride == 0) return PENNON_OK;
    PN_TRY(check_part(buffer, pn_times(pn_rows_end(rows) - 1, stride), size, error));
    if (!rows.picks && stride == size)
        return pn_read_part(reader, buffer, rows.first * stride, rows.count * size, into, error);

    PN_TRY(pn_prefetch_strided(reader, buffer, stride, size, rows, error));
    pn_buffer *stored = &reader->work->stored;
    while (rows.count) {
        size_t count = joined_rows(rows, stride, size, pn_object_gap(reader->object));
        uint64_t first = pn_rows_at(rows, 0);
        pn_rows joined = pn_rows_from(pn_rows_slice(rows, 0, count), first);
        size_t span = (pn_rows_end(joined) - 1) * stride + size;
        if (span == count * size && (stride == size || count == 1)) {
            PN_TRY(pn_read_part(reader, buffer, first * stride, span, into, error));
        } else {
            PN_TRY(pn_fetch_part(reader, buffer, first * stride, span, stored, error));
            if (stride == size) pn_gather(into, stored->data, size, joined);
            for (size_t i = 0; stride != size && i < count; i++)
                memcpy(into + i * size, stored->data + pn_rows_at(joined, i) * stride, size);
        }
        into += count * size;
        rows = pn_rows_slice(rows, count, rows.count - count);
    }
    return PENNON_OK;
}

/* How many of the first parts are best read together; *end is where they end, *size their sum. */
static size_t joined_parts(const pn_extent *parts, size_t count, size_t gap, uint64_t *end,
                           size_t *size) {
    *end = parts[0].offset + parts[0].size;
    *size = parts[0].size;
    size_t joined = 1;
    for (; joined < count; joined++) {
        pn_extent part = parts[joined];
        bool gapless = part.offset == *end && *end - parts[0].offset == *size;
        if (part.offset < *end || part.offset - *end > gap) break;
        if (!gapless && part.offset + part.size - parts[0].offset > pn_most_joined(gap)) break;
        *end = part.offset + part.size;
        *size += part.size;
    }
    return joined;
}

pennon_status pn_prefetch_parts(const pn_file_reader *reader, pn_extent buffer,
                                const pn_extent *parts, size_t count, pennon_error *error) {
    if (count < 2 || !pn_object_can_prefetch(reader->object)) return PENNON_OK;
    PN_TRY(pn_buffer_reset(&reader->work->stored, count * sizeof(pn_read), error));
    pn_read *ranges = (pn_read *)reader->work->stored.data;
    size_t listed = 0;
    for (size_t i = 0; i < count; i++) {
        PN_TRY(check_part(buffer, parts[i].offset, parts[i].size, error));
        if (parts[i].size)
            ranges[listed++] = (pn_read){buffer.offset + parts[i].offset, parts[i].size, NULL};
    }
    return pn_object_prefetch(reader->object, ranges, listed, error);
}

pennon_status pn_read_parts(const pn_file_reader *reader, pn_extent buffer, const pn_extent *parts,
                            size_t count, uint8_t *into, pennon_error *error) {
    for (size_t i = 0; i < count; i++)
        PN_TRY(check_part(buffer, parts[i].offset, parts[i].size, error));
    PN_TRY(pn_prefetch_parts(reader, buffer, parts, count, error));
    pn_buffer *stored = &reader->work->stored;
    while (count) {
        uint64_t start = parts[0].offset, end;
        size_t size,
            joined = joined_parts(parts, count, pn_object_gap(reader->object), &end, &size);
        if (end - start == size || size == 0) {
            PN_TRY(pn_read_part(reader, buffer, start, size, into, error));
            into += size;
        } else {
            PN_TRY(pn_fetch_part(reader, buffer, start, end - start, stored, error));
            for (size_t i = 0; i < joined; into += parts[i++].size)
                memcpy(into, stored->data + (parts[i].offset - start), parts[i].size);
        }
        parts += joined;
        count -= joined;
    }
    return PENNON_OK;
}
