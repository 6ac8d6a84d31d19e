#include "write/change/outputs.h"

#include "exec/batch.h"
#include "expr/computed.h"

typedef struct output {
    pn_computed *computed; /* NULL: it is the column that was read */
    size_t first_read;
} output;

static size_t read_count(const pn_scan_outputs *self) {
    return self->reads.size / sizeof(pn_field);
}
static size_t output_count(const pn_scan_outputs *self) {
    return self->items.size / sizeof(output);
}

pennon_status pn_scan_outputs_add_stored(pn_scan_outputs *self, const pn_field *field,
                                         pennon_error *error) {
    const output added = {NULL, read_count(self)};
    PN_TRY(pn_buffer_append(&self->items, &added, sizeof added, error));
    return pn_buffer_append(&self->reads, field, sizeof *field, error);
}

pennon_status pn_scan_outputs_add_computed(pn_scan_outputs *self, const char *sql,
                                           const pn_field *wanted, const pn_field **result,
                                           pennon_error *error) {
    output added = {NULL, read_count(self)};
    pennon_expr *expr;
    PN_TRY(pn_buffer_reserve(&self->items, sizeof added, error));
    PN_TRY(pennon_expr_parse(sql, &expr, error));
    const pennon_status status = pn_computed_bind(
        expr, &self->table->schema, (pn_computed_options){wanted, .reads_table = true},
        &added.computed, error);
    pennon_expr_close(expr);
    PN_TRY(status);
    PN_TRY(pn_buffer_append(&self->items, &added, sizeof added, error));
    *result = &added.computed->result;
    return pn_buffer_append(&self->reads, added.computed->columns,
                            added.computed->column_count * sizeof(pn_field), error);
}

void pn_scan_outputs_release(pn_scan_outputs *self) {
    for (size_t i = 0; i < output_count(self); i++)
        pn_computed_close(((output *)self->items.data)[i].computed);
    pn_buffer_release(&self->items);
    pn_buffer_release(&self->reads);
}

static pennon_status check_scope(void *user, pennon_error *error) {
    (void)user;
    return pn_cancel_scope_check(error);
}

static pennon_status compute(const pn_computed *computed, const pn_array *reads, size_t length,
                             pn_memory *memory, pn_array *out, pennon_error *error) {
    PN_TRY(pn_array_init(out, &computed->result.type, memory, error));
    pn_array_set_limit(out, length > 1 ? PN_MOST_BATCH_BYTES : PN_MOST_ROW_BYTES);
    const pn_array **columns = pn_calloc(computed->column_count, sizeof(const pn_array *));
    if (!columns) return pn_out_of_memory(error);
    for (size_t i = 0; i < computed->column_count; i++) columns[i] = &reads[i];
    pn_evaluator *evaluator = NULL;
    pennon_status status = pn_computed_evaluator(computed, memory, &evaluator, error);
    if (status == PENNON_OK) {
        pn_evaluator_set_check(evaluator, check_scope, NULL);
        status = pn_compute(evaluator, columns, length, out, error);
    }
    pn_evaluator_close(evaluator);
    pn_free(columns);
    return status;
}

static pennon_status make_outputs(const void *user, pn_array *batch, pennon_error *error) {
    const pn_scan_outputs *self = user;
    const output *outputs = (const output *)self->items.data;
    pn_array *columns = pn_calloc(output_count(self), sizeof *columns);
    if (!columns) return pn_out_of_memory(error);
    pn_array read = {.children = batch->children, .child_count = batch->child_count};
    batch->children = columns;
    batch->child_count = output_count(self);
    pennon_status status = PENNON_OK;
    for (size_t i = 0; status == PENNON_OK && i < batch->child_count; i++) {
        pn_array *first = &read.children[outputs[i].first_read];
        if (outputs[i].computed) {
            status = compute(outputs[i].computed, first, batch->length,
                             self->table->context->memory, &columns[i], error);
        } else {
            columns[i] = pn_array_move(first);
        }
    }
    pn_array_release(&read);
    return status;
}

pn_table_request pn_scan_outputs_request(const pn_scan_outputs *self) {
    return (pn_table_request){.table = self->table,
                              .column_count = read_count(self),
                              .columns = (const pn_field *)self->reads.data,
                              .refiner = {make_outputs, self}};
}
