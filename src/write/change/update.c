/* Setting columns of the rows that pass a filter. Their other columns are copied as they are
 * stored. */
#include "expr/expr.h"
#include "table/blob.h"
#include "write/change/outputs.h"
#include "write/change/row_editor.h"

typedef struct update {
    pn_change_call *call;
    const pennon_assignment *assignments;
    size_t count;
    const pennon_expr *filter;
} update;

/* values[c] becomes the SQL for column c, if it is assigned. */
static pennon_status find_columns(const update *self, const pn_type *table, const char **values,
                                  pennon_error *error) {
    for (size_t i = 0; i < self->count; i++) {
        const char *name = self->assignments[i].column;
        const pn_field *column = pn_struct_find(table, name, "column", error);
        if (!column && strchr(name, '.'))
            return pn_invalid(error, "'%s' is no column, and an update sets whole columns", name);
        if (!column) return PENNON_INVALID_ARGUMENT;
        if (values[column - table->children])
            return pn_invalid(error, "the column '%s' is set twice", column->name);
        values[column - table->children] = self->assignments[i].value;
    }
    return PENNON_OK;
}

/* A blob is given as its bytes. */
static pennon_status add_value(pn_scan_outputs *outputs, const pn_field *column, const char *sql,
                               pennon_error *error) {
    pn_field wanted = *column;
    if (pn_is_blob(column)) {
        wanted.type = (pn_type){.id = PN_LARGE_BINARY};
        wanted.metadata_count = 0;
    } else if (pn_is_or_holds_blob(column)) {
        return pn_unsupported(error, PENNON_REASON_TYPE,
                              "'%s' has blobs within it, which SQL cannot give; upsert the rows",
                              column->name);
    }
    const pn_field *result;
    const pennon_status status =
        pn_scan_outputs_add_computed(outputs, sql, &wanted, &result, error);
    return pn_error_add_context(error, status, "the value of '%s'", column->name);
}

static pennon_status list_outputs(const update *self, pn_row_editor *editor,
                                  pn_scan_outputs *outputs, pennon_error *error) {
    const pn_type *table = &editor->spec.table.type, *stored = &editor->spec.stored.type;
    const char **values = PN_NEW(&editor->arena, const char *, table->child_count);
    if (!values) return pn_out_of_memory(error);
    PN_TRY(find_columns(self, table, values, error));
    for (size_t i = 0; i < table->child_count; i++)
        PN_TRY(values[i] ? add_value(outputs, &table->children[i], values[i], error)
                         : pn_scan_outputs_add_stored(outputs, &stored->children[i], error));
    for (size_t i = 0; i < editor->identity_count; i++)
        PN_TRY(pn_scan_outputs_add_stored(outputs, &editor->identity[i], error));
    return PENNON_OK;
}

static pennon_status move_batch(void *user, pn_array *batch, pennon_error *error) {
    pn_row_editor *editor = user;
    pn_array rows = *batch; /* a view of its first columns */
    rows.child_count -= editor->identity_count;
    return pn_row_editor_move(editor, &rows, &batch->children[rows.child_count], 0, error);
}

static pennon_status run(void *user, const pn_target *target, pn_change *change,
                         pennon_dataset **out, pennon_error *error) {
    const update *self = user;
    pn_row_editor editor;
    pn_scan_outputs outputs = {.table = target->base};
    pennon_expr *filter = NULL;
    pennon_status status = pn_row_editor_begin(&editor, self->call, change, error);
    if (status == PENNON_OK) status = list_outputs(self, &editor, &outputs, error);
    if (status == PENNON_OK && self->filter)
        status = pn_expr_resolve(self->filter, &target->base->schema, &filter, error);
    pn_table_request request = pn_scan_outputs_request(&outputs);
    request.filter = filter;
    if (status == PENNON_OK)
        status = pn_change_call_scan(self->call, &request, move_batch, &editor, error);
    pennon_expr_close(filter);
    pn_scan_outputs_release(&outputs);
    return pn_row_editor_end(&editor, status, out, error);
}

pennon_status pn_update_rows(pn_change_call *call, const pennon_assignment *assignments,
                             size_t count, const pennon_expr *filter, pennon_error *error) {
    update self = {call, assignments, count, filter};
    return pn_change_call_run(
        call, (pn_rerun){.change.operation = &pn_update_operation, .run = run, .user = &self},
        error);
}
