#include "format/fragment.h"

#include "format/message.h"
#include "format/sequence.h"

void pn_put_data_file(pn_proto_writer *out, const pn_new_file *file, uint32_t minor) {
    const size_t begun = pn_proto_begin(out, PN_FRAGMENT_FILES);
    pn_proto_put_text(out, PN_DATA_FILE_PATH, file->path);
    const size_t fields = pn_proto_begin(out, PN_DATA_FILE_FIELDS);
    for (size_t i = 0; i < file->column_count; i++)
        pn_proto_put_varint(out, (uint64_t)(int64_t)file->field_ids[i]);
    pn_proto_end(out, fields);
    const size_t columns = pn_proto_begin(out, PN_DATA_FILE_COLUMNS);
    for (size_t i = 0; i < file->column_count; i++) pn_proto_put_varint(out, i);
    pn_proto_end(out, columns);
    pn_proto_put_uint(out, PN_DATA_FILE_MAJOR, 2);
    pn_proto_put_uint(out, PN_DATA_FILE_MINOR, minor);
    pn_proto_put_uint(out, PN_DATA_FILE_SIZE, file->size);
    pn_proto_end(out, begun);
}

static void put_versions(pn_proto_writer *out, uint32_t number, uint64_t rows, uint64_t version) {
    const size_t sequence = pn_proto_begin(out, number);
    pn_put_version_run(out, version, rows);
    pn_proto_end(out, sequence);
}

void pn_put_new_fragment(pn_proto_writer *out, uint32_t number, const pn_new_fragment *fragment,
                         uint32_t minor, pn_fragment_place place) {
    const size_t begun = pn_proto_begin(out, number);
    pn_proto_put_nonzero(out, PN_FRAGMENT_ID, place.id);
    for (size_t i = 0; i < fragment->file_count; i++)
        pn_put_data_file(out, &fragment->files[i], minor);
    pn_proto_put_uint(out, PN_FRAGMENT_PHYSICAL_ROWS, fragment->rows);
    if (place.version) {
        const size_t row_ids = pn_proto_begin(out, PN_FRAGMENT_ROW_IDS);
        pn_put_row_id_range(out, place.first_row_id, fragment->rows);
        pn_proto_end(out, row_ids);
        put_versions(out, PN_FRAGMENT_UPDATED_AT, fragment->rows, place.version);
        put_versions(out, PN_FRAGMENT_CREATED_AT, fragment->rows, place.version);
    }
    pn_proto_end(out, begun);
}

void pn_put_fragment_in_base(pn_proto_writer *out, uint32_t number, pn_bytes fragment,
                             uint32_t base) {
    const size_t begun = pn_proto_begin(out, number);
    pn_cursor in = pn_cursor_over(fragment);
    pn_bytes wire;
    for (pn_proto_field field; pn_message_next(&in, &field, &wire);) {
        if (field.number == PN_FRAGMENT_FILES) {
            pn_put_with_default(out, &field, PN_DATA_FILE_BASE, base);
        } else if (field.number == PN_FRAGMENT_DELETIONS &&
                   pn_proto_bytes(field.bytes, PN_DELETIONS_BITMAP).size == 0) {
            pn_put_with_default(out, &field, PN_DELETIONS_BASE, base);
        } else {
            pn_proto_put_raw(out, wire);
        }
    }
    pn_proto_end(out, begun);
}
