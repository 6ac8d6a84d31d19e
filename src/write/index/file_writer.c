#include "write/index/file_writer.h"

#include "file/writer.h"
#include "format/index.h"
#include "format/message.h"
#include "storage/location.h"
#include "table/manifest.h"
#include "table/schema.h"
#include "table/schema_message.h"
#include "table/schema_write.h"

struct pn_index_writer {
    pn_index_build *build;
    pn_arena arena;
    const char *name;
    pn_field schema;
    pn_file_options options;
    pn_proto_writer message; /* of the schema, with the metadata so far */
    pn_upload *upload;
    pn_file_writer *file;
};

/* No newer than the table's files, so that whoever reads those reads the index. */
static pennon_status choose_format(const pn_snapshot *table, pn_format *out, pennon_error *error) {
    pn_manifest manifest;
    PN_TRY(pn_manifest_of(table, &manifest, error));
    *out = pn_bytes_equal(manifest.data_format, pn_bytes_of("2.2")) ? PN_FORMAT_2_2 : PN_FORMAT_2_1;
    return PENNON_OK;
}

static pennon_status start(pn_index_writer *self, const char *name, const pn_field *schema,
                           pennon_error *error) {
    const pn_snapshot *table = self->build->table;
    pn_file_options *options = &self->options;
    self->name = pn_arena_strdup(&self->arena, name);
    if (!self->name) return pn_out_of_memory(error);
    PN_TRY(choose_format(table, &options->format, error));
    PN_TRY(pn_schema_write_for_index(&self->arena, schema, options->format,
                                     &options->schema_message, error));
    PN_TRY(pn_schema_of_file(&self->arena, options->schema_message, &self->schema, error));
    options->schema = &self->schema;
    pn_proto_put_raw(&self->message, options->schema_message);
    const char *location;
    PN_TRY(pn_location_join(&self->arena, self->build->directory, pn_bytes_of(name), &location,
                            error));
    PN_TRY(pn_upload_begin(table->store, location, &self->upload, error));
    return pn_file_writer_open(table->context, self->upload, options, &self->file, error);
}

pennon_status pn_index_writer_open(pn_index_build *build, const char *name, const pn_field *columns,
                                   size_t column_count, pn_index_writer **out,
                                   pennon_error *error) {
    pn_index_writer *self = *out = pn_calloc(1, sizeof *self);
    if (!self) return pn_out_of_memory(error);
    self->build = build;
    const pn_field schema = {
        .name = "", .type = {.id = PN_STRUCT, .child_count = column_count, .children = columns}};
    const pennon_status status = start(self, name, &schema, error);
    if (status == PENNON_OK) return PENNON_OK;
    pn_index_writer_close(self);
    *out = NULL;
    return status;
}

void pn_index_writer_close(pn_index_writer *self) {
    if (!self) return;
    pn_file_writer_close(self->file);
    pn_upload_close(self->upload);
    pn_buffer_release(&self->message.bytes);
    pn_arena_release(&self->arena);
    pn_free(self);
}

pennon_status pn_index_writer_append(pn_index_writer *self, const pn_array *columns,
                                     pennon_error *error) {
    const pn_array batch = {.layout = PN_LAYOUT_STRUCT,
                            .length = columns->length,
                            .child_count = self->schema.type.child_count,
                            .children = (pn_array *)columns};
    return pn_file_writer_append(self->file, &batch, pn_rows_range(0, batch.length), error);
}

pennon_status pn_index_writer_append_row(pn_index_writer *self, const pn_bytes *values,
                                         pennon_error *error) {
    pn_array row;
    pennon_status status = pn_array_init(&row, &self->schema.type, NULL, error);
    for (size_t i = 0; status == PENNON_OK && i < row.child_count; i++)
        status = pn_array_append_value(&row.children[i], values[i].data, values[i].size, error);
    if (status == PENNON_OK) status = pn_index_writer_append(self, row.children, error);
    pn_array_release(&row);
    return status;
}

pennon_status pn_index_writer_add_buffer(pn_index_writer *self, pn_bytes content, uint32_t *number,
                                         pennon_error *error) {
    uint32_t unwanted;
    return pn_file_writer_add_global_buffer(self->file, content, number ? number : &unwanted,
                                            error);
}

void pn_index_writer_add_metadata(pn_index_writer *self, const char *key, const char *value) {
    const size_t entry = pn_proto_begin(&self->message, PN_SCHEMA_METADATA);
    pn_proto_put_text(&self->message, PN_MAP_KEY, key);
    pn_proto_put_text(&self->message, PN_MAP_VALUE, value);
    pn_proto_end(&self->message, entry);
}

pennon_status pn_index_writer_finish(pn_index_writer *self, pennon_error *error) {
    PN_TRY(pn_proto_check(&self->message, error));
    pn_file_writer_set_schema_message(self->file, pn_buffer_bytes(&self->message.bytes));
    pn_written_file written;
    PN_TRY(pn_file_writer_finish(self->file, &written, error));
    PN_TRY(pn_upload_finish(self->upload, error));
    pn_proto_writer *files = &self->build->files;
    const size_t file = pn_proto_begin(files, PN_INDEX_ENTRY_FILES);
    pn_proto_put_text(files, PN_INDEX_FILE_NAME, self->name);
    pn_proto_put_uint(files, PN_INDEX_FILE_SIZE, written.size);
    pn_proto_end(files, file);
    return pn_proto_check(files, error);
}
