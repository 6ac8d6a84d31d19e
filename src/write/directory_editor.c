/* Each edit overwrites the table with all its rows, as Lance does. The table is read whole for
 * every question to the catalog, and so stays one file. */
#include "write/directory_editor.h"

#include "arrow/export.h"
#include "table/deletions.h"
#include "table/fragment.h"
#include "table/schema.h"
#include "write/new_rows.h"

#define BYTES(text) \
    { (const uint8_t *)(text), sizeof(text) - 1 }
#define TEXT_FIELD(field_name) .name = (field_name), .id = PN_NO_FIELD_ID, .type = {.id = PN_STRING}

static const pn_metadata PRIMARY_KEY = {BYTES("lance-schema:unenforced-primary-key:position"),
                                        BYTES("0")};
static const pn_field BASE_OBJECT = {TEXT_FIELD("object_id"), .nullable = true};
static const pn_field COLUMNS[] = {
    {TEXT_FIELD("object_id"), .metadata_count = 1, .metadata = &PRIMARY_KEY},
    {TEXT_FIELD("object_type")},
    {TEXT_FIELD("location"), .nullable = true},
    {TEXT_FIELD("metadata"), .nullable = true},
    {.name = "base_objects",
     .id = PN_NO_FIELD_ID,
     .nullable = true,
     .type = {.id = PN_LIST, .child_count = 1, .children = &BASE_OBJECT}},
};
static const pn_field NEW_SCHEMA = {
    .name = "",
    .id = PN_NO_FIELD_ID,
    .type = {.id = PN_STRUCT, .child_count = PN_COUNT(COLUMNS), .children = COLUMNS}};

typedef struct editor {
    const pn_manifest_edit *edit;
    const pn_field *schema;
    pn_workspace work;
    pn_fragment_reader *reader;
    pn_buffer picks;
    pn_array rows;
    pn_arena arena;
    pn_target target;
    pn_input input;
} editor;

static pennon_status pick_rows(editor *self, const pn_fragment *fragment, pennon_error *error) {
    const pn_manifest_edit *edit = self->edit;
    pn_deletions *deletions;
    PN_TRY(pn_deletions_load(edit->base, fragment, NULL, &deletions, error));
    pennon_status status = PENNON_OK;
    self->picks.size = 0;
    for (uint32_t row = 0; row < fragment->rows && status == PENNON_OK; row++) {
        const bool is_removed =
            !edit->object_id && edit->removed.fragment == fragment && edit->removed.row == row;
        if (!is_removed && (!deletions || pn_bit(deletions->live, row)))
            status = pn_buffer_append(&self->picks, &row, sizeof row, error);
    }
    pn_deletions_release(deletions);
    return status;
}

static pennon_status copy_rows(editor *self, const pn_snapshot *base, pennon_error *error) {
    const pn_type *columns = &self->schema->type;
    PN_TRY(pn_schema_check_readable(self->schema, error));
    PN_TRY(pn_fragment_reader_create(base, &self->work, &self->reader, error));
    for (size_t f = 0; f < base->fragment_count; f++) {
        PN_TRY(pick_rows(self, &base->fragments[f], error));
        const pn_rows rows = {.count = self->picks.size / sizeof(uint32_t),
                              .picks = (const uint32_t *)self->picks.data};
        for (size_t i = 0; rows.count && i < columns->child_count; i++)
            PN_TRY(pn_fragment_read(self->reader, &base->fragments[f], &columns->children[i], rows,
                                    &self->rows.children[i], error));
        PN_TRY(pn_array_grow(&self->rows, rows.count, error));
    }
    return PENNON_OK;
}

/* The catalog has found these three columns to be of strings. */
static pennon_status add_row(editor *self, pennon_error *error) {
    const pn_manifest_edit *edit = self->edit;
    for (size_t i = 0; i < self->rows.child_count; i++) {
        const char *name = self->schema->type.children[i].name;
        const char *text = strcmp(name, "object_id") == 0     ? edit->object_id
                           : strcmp(name, "object_type") == 0 ? edit->object_type
                           : strcmp(name, "location") == 0    ? edit->location
                                                              : NULL;
        pn_array *column = &self->rows.children[i];
        PN_TRY(text ? pn_array_append_value(column, text, strlen(text), error)
                    : pn_array_append_nulls(column, 1, error));
    }
    return pn_array_grow(&self->rows, 1, error);
}

static pennon_status gather(editor *self, pennon_error *error) {
    PN_TRY(pn_array_init(&self->rows, &self->schema->type, NULL, error));
    if (self->edit->base) PN_TRY(copy_rows(self, self->edit->base, error));
    if (self->edit->object_id) PN_TRY(add_row(self, error));
    struct ArrowArrayStream stream;
    PN_TRY(pn_export_table(self->schema, &self->rows, &stream, error));
    return pn_input_open(&self->input, &stream, error);
}

static pennon_status overwrite(editor *self, pennon_error *error) {
    const pn_manifest_edit *edit = self->edit;
    const pennon_open_options options = {.storage_options = edit->storage.items,
                                         .storage_option_count = edit->storage.count};
    PN_TRY(edit->base ? pn_target_of_snapshot(edit->base, &self->target, error)
                      : pn_target_locate(edit->uri, &options, false, &self->target, error));
    PN_TRY(gather(self, error));
    pn_change change = {.operation = &pn_overwrite_operation, .is_exclusive = true};
    pn_write_spec spec = {0};
    const pn_field *written = edit->base ? &edit->base->written_schema : &NEW_SCHEMA;
    PN_TRY(pn_new_rows_prepare(&self->target, written, &self->arena, &change, &spec, error));
    pn_write_progress progress = {0}; /* not begun, so the caller's cancel scope stays */
    return pn_new_rows_commit(&self->target, change, &spec, &self->input, &progress, NULL, error);
}

pennon_status pn_edit_directory_manifest(const pn_manifest_edit *edit, pn_outcome *outcome,
                                         pennon_error *error) {
    pennon_error ignored;
    editor self = {.edit = edit, .schema = edit->base ? &edit->base->schema : &NEW_SCHEMA};
    pn_workspace_init(&self.work, NULL);
    pennon_status status = overwrite(&self, error ? error : &ignored);
    pn_input_release(&self.input);
    pn_target_release(&self.target);
    pn_arena_release(&self.arena);
    pn_array_release(&self.rows);
    pn_buffer_release(&self.picks);
    pn_fragment_reader_close(self.reader);
    pn_workspace_release(&self.work);
    *outcome = status == PENNON_OK                ? PN_CREATED
               : status == PENNON_CONFLICT        ? PN_EXISTS
               : status == PENNON_OUTCOME_UNKNOWN ? PN_UNKNOWN
                                                  : PN_NOT_CREATED;
    return status == PENNON_CONFLICT ? PENNON_OK : status;
}
