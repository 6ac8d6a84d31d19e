#include "file/container.h"

#include <stdio.h>

#include "base/crc32c.h"
#include "base/wire/protobuf.h"
#include "file/container_format.h"
#include "storage/checksums.h"

typedef struct container {
    pn_file file;
    uint64_t size;
    uint64_t metadata_start; /* `metadata` holds the file from here to its end */
    uint8_t *metadata;
    uint64_t column_table, buffer_table;
    uint32_t column_count, buffer_count;
    uint32_t descriptor_sum; /* with checksums: it is not held, and lies outside their blocks */
    pn_lazy *columns;
} container;

static void destroy(pn_cached *cached) {
    container *file = (container *)cached;
    pn_parsed_set_release(&file->file.parsed);
    pn_checksums_destroy(file->file.checksums);
    pn_free(file->metadata);
    pn_free((void *)file->columns);
    pn_free(file);
}

/* Bytes of the metadata, by their position in the file; their data is NULL if they lie outside. */
static pn_bytes held(const container *file, uint64_t offset, uint64_t size) {
    if (offset < file->metadata_start || !pn_within(offset, size, file->size)) return (pn_bytes){0};
    return (pn_bytes){file->metadata + (offset - file->metadata_start), size};
}

static pn_extent table_entry(const container *file, uint64_t table, uint32_t index) {
    pn_cursor in = pn_cursor_over(held(file, table + (uint64_t)index * PN_TABLE_ENTRY_SIZE, 16));
    uint64_t offset = pn_cursor_u64le(&in);
    return (pn_extent){offset, pn_cursor_u64le(&in)};
}

static pennon_status hold_metadata(container *file, pn_object *object, pn_bytes tail,
                                   pennon_error *error) {
    size_t size = file->size - file->metadata_start, known = pn_min(size, tail.size);
    file->metadata = pn_malloc(size);
    file->columns = pn_calloc(file->column_count, sizeof *file->columns);
    if (!file->metadata || !file->columns) return pn_out_of_memory(error);
    file->file.cached.size += size + file->column_count * sizeof *file->columns;
    memcpy(file->metadata + size - known, tail.data + tail.size - known, known);
    const pn_read rest = {file->metadata_start, size - known, file->metadata};
    return rest.size ? pn_object_read_ranges(object, &rest, 1, error) : PENNON_OK;
}

/* The descriptor, after as much of the bytes where the checksums' trailer would be as there are. */
static pn_extent with_trailer(pn_extent descriptor) {
    const uint64_t lead = pn_min(descriptor.offset, PN_TRAILER_SIZE);
    return (pn_extent){descriptor.offset - lead, lead + descriptor.size};
}

/* Whether the schema's metadata names a global buffer that ends where ours would. A schema may have
 * been copied from one of our files, key and all. */
static bool names_checksums(const container *file, pn_bytes schema, uint64_t descriptor_start) {
    if (file->buffer_count < 2) return false;
    const pn_extent last = table_entry(file, file->buffer_table, file->buffer_count - 1);
    char number[16];
    (void)snprintf(number, sizeof number, "%" PRIu32, file->buffer_count - 1);
    pn_cursor in = pn_cursor_over(schema);
    for (pn_proto_field entry; pn_proto_next(&in, &entry);) {
        if (entry.number == PN_FILE_SCHEMA_METADATA &&
            pn_bytes_equal(pn_proto_bytes(entry.bytes, PN_FILE_METADATA_KEY),
                           pn_bytes_of(PN_CHECKSUMS_KEY)))
            return last.offset + last.size == descriptor_start &&
                   pn_bytes_equal(pn_proto_bytes(entry.bytes, PN_FILE_METADATA_VALUE),
                                  pn_bytes_of(number));
    }
    return false;
}

/* `front` is what with_trailer() gives, and the metadata that is held follows it. The trailer is
 * looked for whatever the schema says, so that no single fault makes a file seem unchecked. */
static pennon_status open_checksums(container *file, pn_extent descriptor, pn_bytes front,
                                    pn_bytes schema, pn_bytes tail, pennon_error *error) {
    pn_trailer trailer;
    if (descriptor.offset < PN_TRAILER_SIZE || !pn_trailer_parse(front.data, file->size, &trailer))
        return names_checksums(file, schema, descriptor.offset)
                   ? pn_corrupt(error, "its checksums are damaged")
                   : PENNON_OK;
    const uint32_t sum = pn_crc32c(0, front.data + PN_SUM_SIZE, front.size - PN_SUM_SIZE);
    if (pn_crc32c(sum, file->metadata, file->size - file->metadata_start) != trailer.sum)
        return pn_corrupt(error, "its metadata does not match its checksum");
    file->descriptor_sum = pn_crc32c(0, front.data + PN_TRAILER_SIZE, descriptor.size);
    return pn_checksums_open(&trailer, descriptor.offset - PN_TRAILER_SIZE, file->size, tail,
                             &file->file.cached, &file->file.checksums, error);
}

/* For the schema's fields we have the manifest's. */
static pennon_status parse_descriptor(container *file, pn_extent where, pn_bytes front,
                                      pn_bytes tail, pennon_error *error) {
    pn_proto_field at[PN_DESCRIPTOR_ROWS + 1];
    if (!pn_proto_fields((pn_bytes){front.data + front.size - where.size, where.size}, at,
                         PN_COUNT(at)))
        return pn_corrupt(error, "the file's descriptor is malformed");
    file->file.rows = at[PN_DESCRIPTOR_ROWS].value;
    return open_checksums(file, where, front, at[PN_DESCRIPTOR_SCHEMA].bytes, tail, error);
}

static pennon_status read_descriptor(container *file, pn_object *object, pn_bytes tail,
                                     pennon_error *error) {
    const pn_extent where = table_entry(file, file->buffer_table, 0), front = with_trailer(where);
    if (!pn_within(where.offset, where.size, file->size))
        return pn_corrupt(error, "the file's descriptor lies past its end");
    const uint64_t tail_start = file->size - tail.size;
    if (front.offset >= tail_start)
        return parse_descriptor(file, where,
                                (pn_bytes){tail.data + (front.offset - tail_start), front.size},
                                tail, error);
    pn_buffer fetched = {0};
    pennon_status status = pn_object_read(object, front.offset, front.size, &fetched, error);
    if (status == PENNON_OK)
        status = parse_descriptor(file, where, pn_buffer_bytes(&fetched), tail, error);
    pn_buffer_release(&fetched);
    return status;
}

/* The descriptor lies just before the columns' metadata, so one request brings both. */
static pennon_status prefetch_metadata(const container *file, pn_object *object, pn_bytes tail,
                                       pennon_error *error) {
    const uint64_t tail_start = file->size - tail.size;
    if (file->buffer_table < tail_start) return PENNON_OK;
    const uint8_t *entry = tail.data + (file->buffer_table - tail_start);
    const pn_extent front = with_trailer((pn_extent){pn_load(entry, 8), pn_load(entry + 8, 8)});
    const pn_read ranges[] = {{file->metadata_start, file->size - file->metadata_start, NULL},
                              {front.offset, front.size, NULL}};
    if (!pn_within(ranges[1].offset, ranges[1].size, file->size)) return PENNON_OK;
    return pn_object_prefetch(object, ranges, PN_COUNT(ranges), error);
}

static pennon_status parse_footer(container *file, pn_object *object, pn_bytes tail,
                                  pennon_error *error) {
    if (tail.size < PN_FOOTER_SIZE) return pn_corrupt(error, "the footer is cut short");
    pn_cursor in =
        pn_cursor_over((pn_bytes){tail.data + tail.size - PN_FOOTER_SIZE, PN_FOOTER_SIZE});
    file->metadata_start = pn_cursor_u64le(&in);
    file->column_table = pn_cursor_u64le(&in);
    uint64_t buffer_table = file->buffer_table = pn_cursor_u64le(&in);
    uint64_t buffer_count = file->buffer_count = pn_cursor_u32le(&in);
    file->column_count = pn_cursor_u32le(&in);
    pn_parsed_set_init(&file->file.parsed, file->column_count);
    uint16_t major = pn_cursor_u16le(&in);
    PN_TRY(pn_format_of(major, pn_cursor_u16le(&in), &file->file.format, error));

    if (file->metadata_start > pn_min(file->column_table, buffer_table) || buffer_count == 0 ||
        !pn_within(file->column_table, (uint64_t)file->column_count * PN_TABLE_ENTRY_SIZE,
                   file->size) ||
        !pn_within(buffer_table, buffer_count * PN_TABLE_ENTRY_SIZE, file->size))
        return pn_corrupt(error, "the footer points outside the file");
    PN_TRY(prefetch_metadata(file, object, tail, error));
    PN_TRY(hold_metadata(file, object, tail, error));
    return read_descriptor(file, object, tail, error);
}

pennon_status pn_container_open(pn_object *object, pn_bytes tail, pn_file **out,
                                pennon_error *error) {
    *out = NULL;
    container *file = pn_calloc(1, sizeof *file);
    if (!file) return pn_out_of_memory(error);
    pn_cached_init(&file->file.cached, sizeof *file, destroy);
    file->size = pn_object_size(object);
    pennon_status status = parse_footer(file, object, tail, error);
    if (status == PENNON_OK) {
        *out = &file->file;
    } else {
        destroy(&file->file.cached);
    }
    return status;
}

pennon_status pn_container_read_buffer(const pn_file *file, pn_object *object, uint64_t number,
                                       pn_buffer *into, pennon_error *error) {
    const container *self = (const container *)file;
    if (number >= self->buffer_count)
        return pn_corrupt(error, "the file has no global buffer %" PRIu64, number);
    pn_extent where = table_entry(self, self->buffer_table, (uint32_t)number);
    PN_TRY(pn_object_read(object, where.offset, where.size, into, error));
    if (number == 0 && file->checksums &&
        pn_crc32c(0, into->data, into->size) != self->descriptor_sum)
        return pn_corrupt(error, "its descriptor does not match its checksum");
    return PENNON_OK;
}

uint32_t pn_container_column_count(const pn_file *file) {
    return ((const container *)file)->column_count;
}

static pennon_status unwrap_encoding(pn_bytes wrapped, pn_bytes *out, pennon_error *error) {
    pn_proto_field where[PN_WRAPPER_DIRECT + 1], direct[PN_DIRECT_ANY + 1], any[PN_ANY_VALUE + 1];
    if (!pn_proto_fields(wrapped, where, PN_COUNT(where)) ||
        !pn_proto_fields(where[PN_WRAPPER_DIRECT].bytes, direct, PN_COUNT(direct)) ||
        !pn_proto_fields(direct[PN_DIRECT_ANY].bytes, any, PN_COUNT(any)))
        return pn_corrupt(error, "an encoding is malformed");
    if (where[PN_WRAPPER_DEFERRED].number)
        return pn_unsupported(error, PENNON_REASON_ENCODING, "deferred encodings are not read");
    *out = any[PN_ANY_VALUE].bytes;
    return PENNON_OK;
}

static pennon_status parse_page(pn_bytes message, uint64_t file_size, pn_arena *arena,
                                pn_page *page, pennon_error *error) {
    page->buffer_count = pn_proto_count_varints(message, PN_PAGE_BUFFER_OFFSETS);
    pn_extent *buffers = PN_NEW(arena, pn_extent, page->buffer_count);
    if (!buffers) return pn_out_of_memory(error);
    page->buffers = buffers;

    size_t offsets = 0, sizes = 0;
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        pn_cursor values = pn_cursor_over(field.varints);
        while (field.number == PN_PAGE_BUFFER_OFFSETS && values.left &&
               offsets < page->buffer_count)
            buffers[offsets++].offset = pn_cursor_varint(&values);
        while (field.number == PN_PAGE_BUFFER_SIZES && values.left && sizes < page->buffer_count)
            buffers[sizes++].size = pn_cursor_varint(&values);
        if (field.number == PN_PAGE_ROWS) page->rows = field.value;
        if (field.number == PN_PAGE_ENCODING)
            PN_TRY(unwrap_encoding(field.bytes, &page->encoding, error));
        if (values.overrun) return pn_corrupt(error, "a page's buffers are malformed");
    }
    if (in.overrun || sizes != page->buffer_count) return pn_corrupt(error, "a page is malformed");
    for (size_t i = 0; i < page->buffer_count; i++) {
        if (!pn_within(buffers[i].offset, buffers[i].size, file_size))
            return pn_corrupt(error, "a page runs past the end of the file");
    }
    return PENNON_OK;
}

static pennon_status parse_column(pn_bytes message, uint64_t file_size, pn_column *column,
                                  pennon_error *error) {
    const uint64_t most_rows = (uint64_t)1 << 48;
    column->pages = PN_NEW(&column->base.arena, pn_page, pn_proto_count(message, PN_COLUMN_PAGES));
    if (!column->pages) return pn_out_of_memory(error);
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number == PN_COLUMN_ENCODING)
            PN_TRY(unwrap_encoding(field.bytes, &column->encoding, error));
        if (field.number != PN_COLUMN_PAGES) continue;
        pn_page *page = &column->pages[column->page_count++];
        PN_TRY(parse_page(field.bytes, file_size, &column->base.arena, page, error));
        if (!pn_within(column->rows, page->rows, most_rows))
            return pn_corrupt(error, "a page claims %" PRIu64 " rows", page->rows);
        page->first_row = column->rows;
        column->rows += page->rows;
    }
    return in.overrun ? pn_corrupt(error, "a column's metadata is malformed") : PENNON_OK;
}

pennon_status pn_container_column(const pn_file_reader *reader, int32_t index, pn_column **out,
                                  pennon_error *error) {
    container *file = (container *)reader->file;
    if (index < 0 || (uint32_t)index >= file->column_count)
        return pn_corrupt(error, "the file has %" PRIu32 " columns, and none numbered %" PRId32,
                          file->column_count, index);
    *out = (pn_column *)atomic_load(&file->columns[index]);
    if (*out) return PENNON_OK;

    pn_extent where = table_entry(file, file->column_table, (uint32_t)index);
    pn_bytes message = held(file, where.offset, where.size);
    if (!message.data) return pn_corrupt(error, "a column's metadata lies outside its section");
    pn_column *column = pn_parsed_create(reader, sizeof *column);
    if (!column) return pn_out_of_memory(error);
    pennon_status status = parse_column(message, file->size, column, error);
    if (status == PENNON_OK) {
        *out = pn_parsed_publish(reader, &file->columns[index], &column->base);
    } else {
        pn_parsed_discard(reader, &column->base);
    }
    return status;
}

pennon_status pn_container_column_with(const pn_file_reader *reader, int32_t index, pn_rows rows,
                                       pn_column **out, pennon_error *error) {
    PN_TRY(pn_container_column(reader, index, out, error));
    uint64_t length = (*out)->rows;
    if (pn_rows_at(rows, 0) < length && pn_rows_end(rows) - 1 < length) return PENNON_OK;
    return pn_corrupt(error, "a column of %" PRIu64 " values is too short for its rows", length);
}

pn_rows pn_column_cut(pn_column *column, pn_rows *rest, pn_page **page) {
    uint64_t row = pn_rows_at(*rest, 0);
    size_t low = 0, high = column->page_count; /* finds the last page that starts at or before it */
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(column->pages[middle].first_row <= row ? &low : &high) = middle;
    }
    *page = &column->pages[low];
    return pn_rows_from(pn_rows_cut(rest, (*page)->first_row + (*page)->rows), (*page)->first_row);
}
