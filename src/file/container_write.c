#include "file/container_write.h"

#include <stdio.h>

#include "base/wire/protobuf_write.h"
#include "file/container_format.h"
#include "storage/checksums.h"

/* A buffer this large starts with a checksum's block, so that fewer of its values lie across two.
 */
enum { LARGE_BUFFER = 256 << 10, LARGE_ALIGNMENT = 1 << PN_LEAST_BLOCK_SHIFT };

typedef struct column {
    pn_proto_writer pages; /* as fields of its ColumnMetadata */
    uint64_t rows;
} column;

struct pn_container_writer {
    pn_upload *upload;
    pn_format format;
    pn_checksums_builder checksums;
    pn_buffer global_buffers; /* of pn_extent, from number 1 on */
    uint64_t page_bytes;      /* of all the columns' `pages` */
    uint32_t column_count;
    column columns[];
};

pennon_status pn_container_writer_create(pn_upload *upload, pn_format format, uint32_t column_count,
                                         pn_container_writer **out, pennon_error *error) {
    assert(format >= PN_FORMAT_2_1 && pn_upload_size(upload) == 0);
    pn_container_writer *writer = *out =
        pn_calloc(1, sizeof *writer + column_count * sizeof *writer->columns);
    if (!writer) return pn_out_of_memory(error);
    writer->upload = upload;
    writer->format = format;
    writer->checksums = (pn_checksums_builder)PN_CHECKSUMS_BUILDER_INIT;
    writer->column_count = column_count;
    return PENNON_OK;
}

void pn_container_writer_close(pn_container_writer *writer) {
    if (!writer) return;
    for (uint32_t i = 0; i < writer->column_count; i++)
        pn_buffer_release(&writer->columns[i].pages.bytes);
    pn_buffer_release(&writer->checksums.sums);
    pn_buffer_release(&writer->global_buffers);
    pn_free(writer);
}

static pennon_status write_content(pn_container_writer *writer, pn_bytes bytes,
                                   pennon_error *error) {
    PN_TRY(pn_checksums_add(&writer->checksums, bytes, error));
    return bytes.size ? pn_upload_append(writer->upload, bytes, error) : PENNON_OK;
}

static pennon_status align(pn_container_writer *writer, size_t alignment, pennon_error *error) {
    static const uint8_t zeros[LARGE_ALIGNMENT];
    const uint64_t size = pn_upload_size(writer->upload);
    return write_content(writer, (pn_bytes){zeros, pn_round_up(size, alignment) - size}, error);
}

pennon_status pn_container_write_buffer(pn_container_writer *writer, const pn_bytes *parts,
                                        size_t part_count, pn_extent *out, pennon_error *error) {
    uint64_t size = 0;
    for (size_t i = 0; i < part_count; i++) size += parts[i].size;
    PN_TRY(align(writer, size < LARGE_BUFFER ? PN_BUFFER_ALIGNMENT : LARGE_ALIGNMENT, error));
    *out = (pn_extent){pn_upload_size(writer->upload), size};
    for (size_t i = 0; i < part_count; i++) PN_TRY(write_content(writer, parts[i], error));
    return PENNON_OK;
}

static void put_encoding(pn_proto_writer *out, uint32_t number, const char *url, pn_bytes message) {
    const size_t wrapper = pn_proto_begin(out, number);
    const size_t direct = pn_proto_begin(out, PN_WRAPPER_DIRECT);
    const size_t any = pn_proto_begin(out, PN_DIRECT_ANY);
    pn_proto_put_text(out, PN_ANY_TYPE_URL, url);
    pn_proto_put_bytes(out, PN_ANY_VALUE, message);
    pn_proto_end(out, any);
    pn_proto_end(out, direct);
    pn_proto_end(out, wrapper);
}

static void put_buffers(pn_proto_writer *out, const pn_extent *buffers, size_t count) {
    const size_t offsets = pn_proto_begin(out, PN_PAGE_BUFFER_OFFSETS);
    for (size_t i = 0; i < count; i++) pn_proto_put_varint(out, buffers[i].offset);
    pn_proto_end(out, offsets);
    const size_t sizes = pn_proto_begin(out, PN_PAGE_BUFFER_SIZES);
    for (size_t i = 0; i < count; i++) pn_proto_put_varint(out, buffers[i].size);
    pn_proto_end(out, sizes);
}

pennon_status pn_container_add_page(pn_container_writer *writer, uint32_t index, uint64_t rows,
                                    pn_bytes layout, const pn_extent *buffers, size_t buffer_count,
                                    pennon_error *error) {
    assert(index < writer->column_count);
    column *to = &writer->columns[index];
    pn_proto_writer *out = &to->pages;
    const size_t before = out->bytes.size, page = pn_proto_begin(out, PN_COLUMN_PAGES);
    if (buffer_count) put_buffers(out, buffers, buffer_count);
    pn_proto_put_nonzero(out, PN_PAGE_ROWS, rows);
    put_encoding(out, PN_PAGE_ENCODING, PN_PAGE_LAYOUT_URL, layout);
    pn_proto_put_nonzero(out, PN_PAGE_PRIORITY, to->rows);
    pn_proto_end(out, page);
    to->rows += rows;
    writer->page_bytes += out->bytes.size - before;
    return pn_proto_check(out, error);
}

static uint32_t next_global_buffer(const pn_container_writer *writer) {
    return (uint32_t)(writer->global_buffers.size / sizeof(pn_extent)) + 1;
}

pennon_status pn_container_add_global_buffer(pn_container_writer *writer, pn_bytes content,
                                             uint32_t *number, pennon_error *error) {
    pn_extent where;
    *number = next_global_buffer(writer);
    PN_TRY(pn_container_write_buffer(writer, &content, 1, &where, error));
    return pn_buffer_append(&writer->global_buffers, &where, sizeof where, error);
}

uint64_t pn_container_writer_size(const pn_container_writer *writer) {
    return pn_upload_size(writer->upload) + writer->checksums.sums.size + writer->page_bytes;
}

/* The metadata after the checksums' trailer. The columns' pages can take many megabytes, so they
 * are written from where they are. */
typedef struct ending {
    uint64_t start;
    pn_proto_writer descriptor, column_start, tables;
} ending;

static void put_fixed(pn_proto_writer *out, uint64_t value, size_t width) {
    pn_proto_put_raw(out, (pn_bytes){(const uint8_t *)&value, width});
}

static void put_table_entry(pn_proto_writer *out, uint64_t start, uint64_t end) {
    put_fixed(out, start, 8);
    put_fixed(out, end - start, 8);
}

static void put_descriptor(pn_proto_writer *out, pn_bytes fields, uint32_t checksums,
                           uint64_t rows) {
    char number[16];
    (void)snprintf(number, sizeof number, "%" PRIu32, checksums);
    const size_t schema = pn_proto_begin(out, PN_DESCRIPTOR_SCHEMA);
    pn_proto_put_raw(out, fields);
    const size_t entry = pn_proto_begin(out, PN_FILE_SCHEMA_METADATA);
    pn_proto_put_text(out, PN_FILE_METADATA_KEY, PN_CHECKSUMS_KEY);
    pn_proto_put_text(out, PN_FILE_METADATA_VALUE, number);
    pn_proto_end(out, entry);
    pn_proto_end(out, schema);
    pn_proto_put_nonzero(out, PN_DESCRIPTOR_ROWS, rows);
}

static void put_ending(const pn_container_writer *writer, pn_bytes schema, uint64_t rows,
                       ending *end) {
    static const uint8_t of_values[] = {PN_COLUMN_ENCODING_VALUES << 3 | 2, 0}; /* empty */
    const uint32_t checksums = next_global_buffer(writer);
    put_descriptor(&end->descriptor, schema, checksums, rows);
    put_encoding(&end->column_start, PN_COLUMN_ENCODING, PN_COLUMN_ENCODING_URL,
                 (pn_bytes){of_values, sizeof of_values});

    pn_proto_writer *out = &end->tables;
    const uint64_t columns = end->start + end->descriptor.bytes.size;
    uint64_t column_table = columns;
    for (uint32_t i = 0; i < writer->column_count; i++) {
        const uint64_t start = column_table;
        column_table += end->column_start.bytes.size + writer->columns[i].pages.bytes.size;
        put_table_entry(out, start, column_table);
    }

    const uint64_t buffer_table = column_table + out->bytes.size;
    put_table_entry(out, end->start, columns);
    pn_proto_put_raw(out, pn_buffer_bytes(&writer->global_buffers));
    put_table_entry(out, writer->checksums.content_size, end->start);

    put_fixed(out, columns, 8);
    put_fixed(out, column_table, 8);
    put_fixed(out, buffer_table, 8);
    put_fixed(out, checksums + 1, 4);
    put_fixed(out, writer->column_count, 4);
    put_fixed(out, 2, 2);
    put_fixed(out, writer->format - PN_FORMAT_2_0, 2);
    pn_proto_put_raw(out, pn_bytes_of("LANC"));
}

static pennon_status write_ending(pn_container_writer *writer, const ending *end,
                                  pennon_error *error) {
    PN_TRY(pn_proto_check(&end->descriptor, error));
    PN_TRY(pn_proto_check(&end->column_start, error));
    PN_TRY(pn_proto_check(&end->tables, error));
    pn_bytes *parts = pn_calloc(2 * (size_t)writer->column_count + 2, sizeof *parts);
    if (!parts) return pn_out_of_memory(error);
    size_t count = 0;
    parts[count++] = pn_buffer_bytes(&end->descriptor.bytes);
    for (uint32_t i = 0; i < writer->column_count; i++) {
        parts[count++] = pn_buffer_bytes(&end->column_start.bytes);
        parts[count++] = pn_buffer_bytes(&writer->columns[i].pages.bytes);
    }
    parts[count++] = pn_buffer_bytes(&end->tables.bytes);

    uint8_t trailer[PN_TRAILER_SIZE];
    pn_trailer_write(&writer->checksums, parts, count, trailer);
    pennon_status status =
        pn_upload_append(writer->upload, (pn_bytes){trailer, sizeof trailer}, error);
    for (size_t i = 0; status == PENNON_OK && i < count; i++)
        status = pn_upload_append(writer->upload, parts[i], error);
    pn_free(parts);
    return status;
}

pennon_status pn_container_finish(pn_container_writer *writer, pn_bytes schema, uint64_t rows,
                                  pennon_error *error) {
    PN_TRY(align(writer, PN_BUFFER_ALIGNMENT, error));
    PN_TRY(pn_checksums_finish(&writer->checksums, PN_BUFFER_ALIGNMENT, error));
    PN_TRY(pn_upload_append(writer->upload, pn_buffer_bytes(&writer->checksums.sums), error));
    ending end = {.start = pn_upload_size(writer->upload) + PN_TRAILER_SIZE};
    put_ending(writer, schema, rows, &end);
    const pennon_status status = write_ending(writer, &end, error);
    pn_buffer_release(&end.descriptor.bytes);
    pn_buffer_release(&end.column_start.bytes);
    pn_buffer_release(&end.tables.bytes);
    return status == PENNON_OK ? pn_upload_seal(writer->upload, error) : status;
}
