#include "write/fragments.h"

#include <stdio.h>

#include "storage/location.h"
#include "table/schema.h"
#include "table/selector.h"
#include "write/operation.h"

#define DEFAULT_FILE_ROWS ((uint64_t)1 << 20)
#define DEFAULT_FILE_BYTES ((uint64_t)16 << 30)

static pennon_status refuse_unknown_types(const pn_field *field, pennon_error *error) {
    if (pn_field_metadata(field, PN_UNKNOWN_TYPE_KEY).data)
        return pn_unsupported(error, PENNON_REASON_TYPE, "'%s' has a type that Pennon cannot write",
                              field->name);
    for (size_t i = 0; i < field->type.child_count; i++)
        PN_TRY(refuse_unknown_types(&field->type.children[i], error));
    return PENNON_OK;
}

pennon_status pn_write_spec_bind(pn_write_spec *spec, pn_arena *arena, pn_bytes schema,
                                 uint32_t minor, pennon_error *error) {
    if (spec->most_rows > UINT32_MAX)
        return pn_invalid(error, "max_rows_per_file must be below 2^32, not %" PRIu64,
                          spec->most_rows);
    if (!spec->most_rows) spec->most_rows = DEFAULT_FILE_ROWS;
    if (!spec->most_bytes) spec->most_bytes = DEFAULT_FILE_BYTES;
    PN_TRY(pn_format_of(2, minor, &spec->file.format, error));
    PN_TRY(pn_schema_of_file(arena, schema, &spec->table, error));
    if (spec->table.type.child_count == 0) return pn_invalid(error, "the table has no column");
    PN_TRY(refuse_unknown_types(&spec->table, error));
    PN_TRY(pn_stored_schema(arena, &spec->table, &spec->stored, error));
    spec->file.schema = &spec->stored;
    spec->file.schema_message = schema;
    return pn_file_check_schema(&spec->stored, spec->file.format, error);
}

typedef struct file_name {
    char text[PN_UUID_SIZE + 32];
} file_name;

static file_name name_file(const pn_fragments *fragments, size_t number) {
    file_name name;
    (void)snprintf(name.text, sizeof name.text, "%s-%zu.lance", fragments->id.text, number);
    return name;
}

static pennon_status locate_file(const pn_target *target, const pn_fragments *fragments,
                                 size_t number, pn_arena *arena, const char **out,
                                 pennon_error *error) {
    const file_name name = name_file(fragments, number);
    return pn_location_join(arena, target->data_directory, pn_bytes_of(name.text), out, error);
}

pennon_status pn_fragments_add(pn_fragments *fragments, uint64_t rows, uint64_t size,
                               pennon_error *error) {
    const file_name name = name_file(fragments, pn_fragments_count(fragments));
    const char *path = pn_arena_strdup(&fragments->arena, name.text);
    pn_new_file *file = PN_NEW(&fragments->arena, pn_new_file, 1);
    if (!path || !file) return pn_out_of_memory(error);
    *file = (pn_new_file){path, size, fragments->column_count, fragments->field_ids};
    const pn_new_fragment fragment = {rows, 1, file};
    return pn_buffer_append(&fragments->list, &fragment, sizeof fragment, error);
}

static void close_sealed(pn_fragments *fragments) {
    pn_upload_close(fragments->sealed);
    fragments->sealed = NULL;
}

static pennon_status finish_sealed(pn_fragments *fragments, pennon_error *error) {
    if (fragments->sealed) PN_TRY(pn_upload_finish(fragments->sealed, error));
    close_sealed(fragments);
    return PENNON_OK;
}

void pn_fragments_release(pn_fragments *fragments) {
    close_sealed(fragments);
    pn_buffer_release(&fragments->list);
    pn_arena_release(&fragments->arena);
    *fragments = (pn_fragments){0};
}

/* Moves *column past those of the field. */
static bool holds_field(const pn_fragments *fragments, const pn_field *field, size_t *column) {
    if (*column < fragments->column_count && fragments->field_ids[*column] == field->id) {
        ++*column;
        return true;
    }
    bool holds = field->type.id == PN_STRUCT || pn_has_stored_children(field);
    for (size_t i = 0; holds && i < field->type.child_count; i++)
        holds = holds_field(fragments, &field->type.children[i], column);
    return holds;
}

bool pn_fragments_suit(const pn_fragments *fragments, const pn_write_spec *spec) {
    size_t column = 0;
    return holds_field(fragments, &spec->stored, &column) && column == fragments->column_count;
}

static void delete_files(const pn_target *target, const pn_fragments *fragments, size_t count) {
    pn_arena scratch = {0};
    const char **locations = PN_NEW(&scratch, const char *, count);
    size_t found = 0;
    while (locations && found < count &&
           locate_file(target, fragments, found, &scratch, &locations[found], NULL) == PENNON_OK)
        found++;
    pn_discard_files(target->branch.store, locations, found);
    pn_arena_release(&scratch);
}

void pn_fragments_discard(const pn_target *target, pn_fragments *fragments) {
    close_sealed(fragments);
    pn_fragments_delete(target, fragments);
}

void pn_fragments_delete(const pn_target *target, const pn_fragments *fragments) {
    delete_files(target, fragments, pn_fragments_count(fragments));
}

static pennon_status name_files(pn_fragments *fragments, pennon_error *error) {
    uint8_t id[PN_UUID_BYTES];
    PN_TRY(pn_uuid_generate(id, error));
    fragments->id = pn_uuid_print(id);
    return PENNON_OK;
}

static pennon_status open_file(pn_fragment_writer *self, pennon_error *error) {
    if (!*self->out->id.text) PN_TRY(name_files(self->out, error));
    const pn_branch *branch = &self->target->branch;
    const char *location;
    PN_TRY(locate_file(self->target, self->out, self->files_begun++, &self->out->arena, &location,
                       error));
    PN_TRY(pn_upload_begin(branch->store, location, &self->upload, error));
    return pn_file_writer_open(branch->context, self->upload, &self->spec->file, &self->file,
                               error);
}

static void close_file(pn_fragment_writer *self) {
    pn_file_writer_close(self->file);
    pn_upload_close(self->upload);
    self->file = NULL;
    self->upload = NULL;
    self->rows = 0;
}

pennon_status pn_fragment_writer_cut(pn_fragment_writer *self, pennon_error *error) {
    if (!self->file) return PENNON_OK;
    pn_fragments *out = self->out;
    pn_written_file written;
    PN_TRY(pn_file_writer_finish(self->file, &written, error));
    if (!out->field_ids) {
        int32_t *ids = PN_NEW(&out->arena, int32_t, written.column_count);
        if (!ids) return pn_out_of_memory(error);
        pn_copy(ids, written.field_ids, written.column_count * sizeof *ids);
        out->field_ids = ids;
        out->column_count = written.column_count;
    }
    PN_TRY(finish_sealed(out, error));
    out->sealed = self->upload;
    self->upload = NULL;
    close_file(self);
    self->counters->files++;
    self->counters->bytes = self->finished_bytes += written.size;
    return pn_fragments_add(out, written.rows, written.size, error);
}

static pennon_status make_room(pn_fragment_writer *self, const pn_array *piece,
                               pennon_error *error) {
    if (self->file && pn_file_writer_is_full(self->file, piece)) {
        if (self->is_cut_by_caller)
            return pn_unsupported(error, PENNON_REASON_LIMIT,
                                  "a fragment's new values do not fit one file: they are too "
                                  "large, or too many for a dictionary with keys of one byte");
        PN_TRY(pn_fragment_writer_cut(self, error));
    }
    return self->file ? PENNON_OK : open_file(self, error);
}

pennon_status pn_fragment_writer_append(pn_fragment_writer *self, pn_array *piece,
                                        const pn_row_origin *origin, pennon_error *error) {
    const pn_write_spec *spec = self->spec;
    PN_TRY(make_room(self, piece, error));
    const pn_stored_place place = {&spec->table, self->file,
                                   pn_location_is_remote(self->target->data_directory), origin};
    PN_TRY(pn_stored_rows(&place, piece, error));
    PN_TRY(pn_file_writer_append(self->file, piece, pn_rows_range(0, piece->length), error));
    const uint64_t size = pn_upload_size(self->upload);
    self->rows += piece->length;
    self->counters->rows += piece->length;
    self->counters->bytes = self->finished_bytes + size;
    if (!self->is_cut_by_caller && (self->rows >= spec->most_rows || size >= spec->most_bytes))
        PN_TRY(pn_fragment_writer_cut(self, error));
    return pn_cancel_scope_check(error);
}

pennon_status pn_fragment_writer_end(pn_fragment_writer *self, pennon_status status,
                                     pennon_error *error) {
    if (status == PENNON_OK) status = pn_fragment_writer_cut(self, error);
    if (status == PENNON_OK && !self->out->is_finished_by_commit)
        status = finish_sealed(self->out, error);
    close_file(self);
    if (status == PENNON_OK) return PENNON_OK;
    close_sealed(self->out);
    delete_files(self->target, self->out, self->files_begun);
    self->out->list.size = 0;
    return status;
}

pennon_status pn_fragment_writer_drain(pn_fragment_writer *self, pn_input *input,
                                       pennon_error *error) {
    for (bool has_more = true; has_more;) {
        pn_array piece;
        pennon_status status =
            pn_input_next(input, self->spec->most_rows - self->rows, &piece, error);
        has_more = piece.length > 0;
        if (status == PENNON_OK && has_more)
            status = pn_fragment_writer_append(self, &piece, NULL, error);
        pn_array_release(&piece);
        PN_TRY(status);
    }
    return PENNON_OK;
}

pennon_status pn_fragments_write(const pn_target *target, const pn_write_spec *spec,
                                 pn_input *input, pn_write_progress *progress, pn_fragments *out,
                                 pennon_error *error) {
    PN_TRY(name_files(out, error));
    PN_TRY(pn_input_bind(input, &spec->table, target->branch.context->memory, error));
    pn_fragment_writer self = {
        .target = target, .spec = spec, .counters = &progress->counters, .out = out};
    pennon_status status = pn_fragment_writer_drain(&self, input, error);
    if (status == PENNON_OK) status = pn_fragment_writer_cut(&self, error);
    if (status == PENNON_OK) status = pn_write_progress_report(progress, error);
    return pn_fragment_writer_end(&self, status, error);
}
