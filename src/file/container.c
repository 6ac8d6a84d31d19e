#include "file/container.h"

#include <stdio.h>

#include "base/crc32c.h"
#include "base/wire/protobuf.h"
#include "file/container_format.h"
#include "storage/checksums.h"

typedef struct picked_column {
    int32_t index;
    pn_bytes message;
} picked_column;

typedef struct container {
    pn_file file;
    uint64_t size;
    uint64_t metadata_start; /* `metadata` holds the file from here to its end */
    _Atomic(uint8_t *) metadata;
    picked_column *picked; /* those that it was opened for, if `metadata` was left for later */
    size_t picked_count;
    uint64_t column_table, buffer_table;
    uint32_t column_count, buffer_count;
    pn_extent descriptor;
    uint32_t descriptor_sum; /* with checksums: it is not held, and lies outside their blocks */
    pn_lazy *columns;
} container;

static void destroy(pn_cached *cached) {
    container *file = (container *)cached;
    pn_parsed_set_release(&file->file.parsed);
    pn_checksums_destroy(file->file.checksums);
    pn_free(file->metadata);
    pn_free(file->picked);
    pn_free((void *)file->columns);
    pn_free(file);
}

static bool is_metadata(const container *file, pn_extent where) {
    return where.offset >= file->metadata_start && pn_within(where.offset, where.size, file->size);
}

static const uint8_t *held(const container *file, uint64_t offset) {
    return file->metadata + (offset - file->metadata_start);
}

static pn_extent parse_entry(const uint8_t *entry) {
    return (pn_extent){pn_load(entry, 8), pn_load(entry + 8, 8)};
}

static pn_extent table_entry(const container *file, uint64_t table, uint32_t index) {
    return parse_entry(held(file, table + (uint64_t)index * PN_TABLE_ENTRY_SIZE));
}

/* Threads may race to do this. `tail` is as much of the file's end as has been read. */
static pennon_status hold_metadata(container *file, pn_object *object, pn_bytes tail,
                                   pennon_error *error) {
    const size_t size = file->size - file->metadata_start, known = pn_min(size, tail.size);
    uint8_t *bytes = pn_malloc(size), *none = NULL;
    if (!bytes) return pn_out_of_memory(error);
    if (known) memcpy(bytes + size - known, tail.data + tail.size - known, known);
    const pn_read rest = {file->metadata_start, size - known, bytes};
    const pennon_status status =
        rest.size ? pn_object_read_ranges(object, &rest, 1, error) : PENNON_OK;
    if (status == PENNON_OK && atomic_compare_exchange_strong(&file->metadata, &none, bytes)) {
        file->file.cached.size += size;
    } else {
        pn_free(bytes);
    }
    return status;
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
    if (!file->metadata ||
        pn_crc32c(sum, file->metadata, file->size - file->metadata_start) != trailer.sum)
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
    const pn_extent where = file->descriptor, front = with_trailer(where);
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

/* The descriptor lies just before the columns' metadata, so one request brings both. `ranges` has
 * room for one more. */
static pennon_status prefetch_with_descriptor(const container *file, pn_object *object,
                                              pn_read *ranges, size_t count, pennon_error *error) {
    const pn_extent front = with_trailer(file->descriptor);
    if (pn_within(front.offset, front.size, file->size))
        ranges[count++] = (pn_read){front.offset, front.size, NULL};
    return pn_object_prefetch(object, ranges, count, error);
}

static pennon_status hold_all(container *file, pn_object *object, pn_bytes tail,
                              pennon_error *error) {
    pn_read ranges[2] = {{file->metadata_start, file->size - file->metadata_start, NULL}};
    if (file->descriptor.size) PN_TRY(prefetch_with_descriptor(file, object, ranges, 1, error));
    PN_TRY(hold_metadata(file, object, tail, error));
    file->descriptor = table_entry(file, file->buffer_table, 0);
    return PENNON_OK;
}

/* Checksums are a second global buffer, and one of them covers all the metadata. Two fields of the
 * footer must agree that there are none, so that no single fault makes it seem so. */
static bool can_pick(const container *file, pn_column_list wanted) {
    for (size_t i = 0; i < wanted.count; i++) {
        if ((uint32_t)wanted.columns[i] >= file->column_count) return false;
    }
    return wanted.count && file->buffer_count == 1 &&
           file->buffer_table + PN_TABLE_ENTRY_SIZE + PN_FOOTER_SIZE == file->size &&
           file->size - file->metadata_start > PN_REMOTE_TAIL_SIZE + PN_REMOTE_TAIL_SIZE / 2;
}

/* Finds the columns' metadata. *size is that of all, or SIZE_MAX if some lies out of place. */
static pennon_status locate_columns(const container *file, pn_object *object, pn_column_list wanted,
                                    pn_read *ranges, size_t *size, pennon_error *error) {
    uint8_t entries[PN_FEW_COLUMNS][PN_TABLE_ENTRY_SIZE];
    for (size_t i = 0; i < wanted.count; i++)
        ranges[i] =
            (pn_read){file->column_table + (uint64_t)wanted.columns[i] * PN_TABLE_ENTRY_SIZE,
                      PN_TABLE_ENTRY_SIZE, entries[i]};
    PN_TRY(pn_object_read_ranges(object, ranges, wanted.count, error));
    *size = 0;
    for (size_t i = 0; i < wanted.count; i++) {
        const pn_extent where = parse_entry(entries[i]);
        ranges[i] = (pn_read){where.offset, where.size, NULL};
        const bool is_sound = is_metadata(file, where) && pn_within(*size, where.size, file->size);
        *size = is_sound ? *size + where.size : SIZE_MAX;
    }
    return PENNON_OK;
}

/* Holds the metadata of these columns alone, if that is a small part of it. */
static pennon_status pick_columns(container *file, pn_object *object, pn_column_list wanted,
                                  pennon_error *error) {
    pn_read ranges[PN_FEW_COLUMNS + 1] = {{0}};
    size_t size = 0;
    PN_TRY(locate_columns(file, object, wanted, ranges, &size, error));
    if (size > (file->size - file->metadata_start) / 4) return PENNON_OK;
    size += wanted.count * sizeof *file->picked;
    file->picked = pn_malloc(size);
    if (!file->picked) return pn_out_of_memory(error);
    file->file.cached.size += size;
    file->picked_count = wanted.count;
    uint8_t *next = (uint8_t *)(file->picked + wanted.count);
    for (size_t i = 0; i < wanted.count; next += ranges[i++].size) {
        file->picked[i] = (picked_column){wanted.columns[i], {next, ranges[i].size}};
        ranges[i].into = next;
    }
    PN_TRY(prefetch_with_descriptor(file, object, ranges, wanted.count, error));
    return pn_object_read_ranges(object, ranges, wanted.count, error);
}

static pennon_status load_metadata(container *file, pn_object *object, pn_bytes tail,
                                   pn_column_list wanted, pennon_error *error) {
    file->columns = pn_calloc(file->column_count, sizeof *file->columns);
    if (!file->columns) return pn_out_of_memory(error);
    file->file.cached.size += file->column_count * sizeof *file->columns;
    const uint64_t tail_start = file->size - tail.size;
    if (file->buffer_table >= tail_start)
        file->descriptor = parse_entry(tail.data + (file->buffer_table - tail_start));
    if (can_pick(file, wanted)) PN_TRY(pick_columns(file, object, wanted, error));
    if (!file->picked) PN_TRY(hold_all(file, object, tail, error));
    return read_descriptor(file, object, tail, error);
}

static pennon_status parse_footer(container *file, pn_bytes tail, pennon_error *error) {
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
    return PENNON_OK;
}

pennon_status pn_container_open(pn_object *object, pn_bytes tail, pn_column_list wanted,
                                pn_file **out, pennon_error *error) {
    *out = NULL;
    container *file = pn_calloc(1, sizeof *file);
    if (!file) return pn_out_of_memory(error);
    pn_cached_init(&file->file.cached, sizeof *file, destroy);
    file->size = pn_object_size(object);
    pennon_status status = parse_footer(file, tail, error);
    if (status == PENNON_OK) status = load_metadata(file, object, tail, wanted, error);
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
    const pn_extent where =
        number ? table_entry(self, self->buffer_table, (uint32_t)number) : self->descriptor;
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

static pennon_status find_message(container *file, pn_object *object, int32_t index, pn_bytes *out,
                                  pennon_error *error) {
    for (size_t i = 0; i < file->picked_count; i++) {
        *out = file->picked[i].message;
        if (file->picked[i].index == index) return PENNON_OK;
    }
    if (!file->metadata) PN_TRY(hold_metadata(file, object, (pn_bytes){0}, error));
    const pn_extent where = table_entry(file, file->column_table, (uint32_t)index);
    if (!is_metadata(file, where))
        return pn_corrupt(error, "a column's metadata lies outside its section");
    *out = (pn_bytes){held(file, where.offset), where.size};
    return PENNON_OK;
}

pennon_status pn_container_column(const pn_file_reader *reader, int32_t index, pn_column **out,
                                  pennon_error *error) {
    container *file = (container *)reader->file;
    if (index < 0 || (uint32_t)index >= file->column_count)
        return pn_corrupt(error, "the file has %" PRIu32 " columns, and none numbered %" PRId32,
                          file->column_count, index);
    *out = (pn_column *)atomic_load(&file->columns[index]);
    if (*out) return PENNON_OK;

    pn_bytes message = {0};
    PN_TRY(find_message(file, reader->object, index, &message, error));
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
