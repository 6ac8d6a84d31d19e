/* Deleting the rows that pass a filter. Only the filter's columns are read. */
#include "expr/expr.h"
#include "write/change/row_editor.h"

typedef struct deletion {
    pn_change_call *call;
    const pennon_expr *filter;
} deletion;

static pennon_status delete_batch(void *user, pn_array *batch, pennon_error *error) {
    pn_row_editor *editor = user;
    editor->call->counters.rows_deleted += batch->length;
    return pn_row_editor_delete(editor, (const uint64_t *)batch->children->values.data,
                                batch->length, error);
}

static pennon_status run(void *user, const pn_target *target, pn_change *change,
                         pennon_dataset **out, pennon_error *error) {
    const deletion *self = user;
    pn_row_editor editor;
    pennon_expr *filter = NULL;
    pennon_status status = pn_row_editor_begin(&editor, self->call, change, error);
    if (status == PENNON_OK)
        status = pn_expr_resolve(self->filter, &target->base->schema, &filter, error);
    const pn_table_request addresses = {target->base, 1, editor.identity, .filter = filter};
    if (status == PENNON_OK)
        status = pn_change_call_scan(self->call, &addresses, delete_batch, &editor, error);
    status = pn_row_editor_end(&editor, status, out, error);
    pennon_expr_close(filter);
    return status;
}

pennon_status pn_delete_rows(pn_change_call *call, const pennon_expr *filter, pennon_error *error) {
    deletion self = {call, filter};
    return pn_change_call_run(
        call, (pn_rerun){.change.operation = &pn_delete_operation, .run = run, .user = &self},
        error);
}
