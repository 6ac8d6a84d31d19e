/* Where the values of new columns come from: SQL, the caller's function, or nowhere. */
#include "arrow/export.h"
#include "arrow/import.h"
#include "table/blob.h"
#include "table/row_ids.h"
#include "write/change/column_writer.h"
#include "write/change/outputs.h"

typedef struct adder {
    const pennon_new_columns *wanted;
    pn_column_writer writer;
    bool has_schema;
    pn_field schema; /* the one given, or that of the function's first result */

    /* Of one run. */
    uint32_t minor;
    pn_projection reads;
} adder;

static pennon_status define(adder *self, const pn_field *columns, pennon_error *error) {
    if (self->writer.new_schema.size) return PENNON_OK;
    return pn_column_writer_define(&self->writer, columns, self->minor, error);
}

/* A batch ends with the addresses. */
static pn_array take_addresses(pn_array *batch) {
    return pn_array_move(&batch->children[--batch->child_count]);
}

static pennon_status add_computed_batch(void *user, pn_array *batch, pennon_error *error) {
    pn_array addresses = take_addresses(batch);
    const pennon_status status =
        pn_column_writer_add(user, batch, (const uint64_t *)addresses.values.data, error);
    pn_array_release(&addresses);
    return status;
}

/* A copy of a column keeps its type, but is no key of the table. `field` is a deep copy. */
static pennon_status keep_type_only(pn_field *field, pennon_error *error) {
    if (pn_is_blob_description(field) || pn_field_metadata(field, PN_BLOB_KEY).data)
        return pn_unsupported(error, PENNON_REASON_TYPE, "SQL cannot copy blobs");
    pn_metadata *entries = (pn_metadata *)field->metadata;
    size_t kept = 0;
    for (size_t i = 0; i < field->metadata_count; i++) {
        const pn_bytes prefix = pn_bytes_of("ARROW:extension:"), key = entries[i].key;
        if (key.size > prefix.size && memcmp(key.data, prefix.data, prefix.size) == 0)
            entries[kept++] = entries[i];
    }
    field->metadata_count = kept;
    for (size_t i = 0; i < field->type.child_count; i++)
        PN_TRY(keep_type_only((pn_field *)&field->type.children[i], error));
    return PENNON_OK;
}

/* `wanted` may be NULL. */
static pennon_status bind_value(pn_scan_outputs *outputs, pennon_assignment given,
                                const pn_field *wanted, pn_arena *arena, pn_field *out,
                                pennon_error *error) {
    if (wanted && strcmp(wanted->name, given.column) != 0)
        return pn_invalid(error, "the schema has '%s' in its place", wanted->name);
    if (wanted && pn_is_or_holds_blob(wanted))
        return pn_unsupported(error, PENNON_REASON_TYPE, "SQL cannot make blobs");
    const pn_field *result;
    PN_TRY(pn_scan_outputs_add_computed(outputs, given.value, wanted, &result, error));
    PN_TRY(pn_field_copy(arena, result, out, error));
    out->name = given.column;
    return keep_type_only(out, error);
}

static pennon_status add_from_sql(adder *self, pn_scan_outputs *outputs, pennon_error *error) {
    pn_column_writer *writer = &self->writer;
    const size_t count = self->wanted->assignment_count;
    pn_field *fields = PN_NEW(&writer->arena, pn_field, count);
    if (!fields) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        const pennon_assignment given = self->wanted->assignments[i];
        const pn_field *wanted = self->has_schema ? &writer->spec.table.type.children[i] : NULL;
        const pennon_status status =
            bind_value(outputs, given, wanted, &writer->arena, &fields[i], error);
        PN_TRY(pn_error_add_context(error, status, "the value of '%s'", given.column));
    }
    PN_TRY(define(self, &(pn_field){.type = {PN_STRUCT, .child_count = count, .children = fields}},
                  error));
    PN_TRY(pn_scan_outputs_add_stored(outputs, pn_meta_column("_rowaddr"), error));
    pn_table_request request = pn_scan_outputs_request(outputs);
    PN_TRY(pn_column_writer_list_missing(writer, &request, error));
    return pn_change_call_scan(writer->call, &request, add_computed_batch, writer, error);
}

/* Takes the batch. The host may call the library in turn, which is no part of this change. */
static pennon_status call_function(adder *self, pn_array *batch, pn_input *out,
                                   pennon_error *error) {
    struct ArrowArrayStream rows, columns = {0};
    PN_TRY(pn_export_table(&self->reads.output, batch, &rows, error));
    const pn_cancel_scope *scope = pn_cancel_scope_swap(NULL);
    const int code = self->wanted->function(self->wanted->function_user, &rows, &columns);
    pn_cancel_scope_swap(scope);
    if (rows.release) rows.release(&rows);
    if (code && columns.release) columns.release(&columns);
    if (code) return pn_invalid(error, "the function failed with the code %d", code);
    PN_TRY(pn_input_open(out, &columns, error));
    if (!self->has_schema)
        PN_TRY(pn_field_copy(&self->writer.arena, &out->given, &self->schema, error));
    self->has_schema = true;
    PN_TRY(define(self, &self->schema, error));
    return pn_input_bind(out, &self->writer.spec.table, self->writer.table->context->memory, error);
}

static pennon_status add_results(adder *self, pn_input *results, const pn_array *addresses,
                                 pennon_error *error) {
    uint64_t rows = 0;
    for (size_t length = 1; length; rows += length) {
        pn_array piece;
        pennon_status status = pn_input_next(results, UINT64_MAX, &piece, error);
        length = piece.length;
        if (status == PENNON_OK && length && rows + length <= addresses->length)
            status = pn_column_writer_add(&self->writer, &piece,
                                          (const uint64_t *)addresses->values.data + rows, error);
        pn_array_release(&piece);
        PN_TRY(status);
    }
    if (rows == addresses->length) return PENNON_OK;
    return pn_invalid(error, "the function was given %zu rows, but returned %" PRIu64,
                      addresses->length, rows);
}

static pennon_status add_function_batch(void *user, pn_array *batch, pennon_error *error) {
    adder *self = user;
    pn_array addresses = take_addresses(batch);
    pn_input results = {0};
    pennon_status status = pn_projection_apply(&self->reads, batch, error);
    if (status == PENNON_OK) status = call_function(self, batch, &results, error);
    if (status == PENNON_OK) status = add_results(self, &results, &addresses, error);
    pn_input_release(&results);
    pn_array_release(&addresses);
    return status;
}

static pennon_status add_from_function(adder *self, pn_scan_outputs *outputs, pennon_error *error) {
    pn_column_writer *writer = &self->writer;
    const pn_selection selection = {self->wanted->read_count, .columns = self->wanted->reads};
    PN_TRY(pn_projection_init(&self->reads, &writer->arena, &writer->table->schema, &selection,
                              NULL, 0, error));
    for (size_t i = 0; i < self->reads.stored.type.child_count; i++)
        PN_TRY(pn_scan_outputs_add_stored(outputs, &self->reads.stored.type.children[i], error));
    PN_TRY(pn_scan_outputs_add_stored(outputs, pn_meta_column("_rowaddr"), error));
    pn_table_request request = pn_scan_outputs_request(outputs);
    request.batch_rows = pn_min(self->wanted->batch_size, INT64_MAX);
    PN_TRY(pn_column_writer_list_missing(writer, &request, error));
    PN_TRY(pn_change_call_scan(writer->call, &request, add_function_batch, self, error));
    if (self->has_schema) return PENNON_OK;

    pn_input results = {0}; /* there are no rows, and it only tells the types */
    const pennon_status status = call_function(self, &(pn_array){0}, &results, error);
    pn_input_release(&results);
    return status;
}

static pennon_status run(void *user, const pn_target *target, pn_change *change,
                         pennon_dataset **out, pennon_error *error) {
    adder *self = user;
    const pennon_new_columns *wanted = self->wanted;
    const bool has_values = wanted->function || wanted->assignment_count;
    self->minor = change->minor;
    PN_TRY(pn_column_writer_begin(&self->writer, error));
    if (self->has_schema) PN_TRY(define(self, &self->schema, error));
    if (has_values) {
        pn_scan_outputs outputs = {.table = target->base};
        const pennon_status status =
            (wanted->function ? add_from_function : add_from_sql)(self, &outputs, error);
        pn_scan_outputs_release(&outputs);
        PN_TRY(status);
    }
    return pn_column_writer_commit(&self->writer, change, has_values, out, error);
}

static pennon_status read_schema(adder *self, pennon_error *error) {
    if (!self->wanted->schema) return PENNON_OK;
    PN_TRY(pn_import_plain_schema(&self->writer.arena, self->wanted->schema, &self->schema, error));
    self->has_schema = true;
    const size_t count = self->schema.type.child_count, values = self->wanted->assignment_count;
    if (values && values != count)
        return pn_invalid(error, "there are %zu values, but the schema has %zu columns", values,
                          count);
    for (size_t i = 0; !self->wanted->function && !values && i < count; i++) {
        const pn_field *column = &self->schema.type.children[i];
        if (!column->nullable)
            return pn_invalid(error, "'%s' would hold only nulls, so it has to be nullable",
                              column->name);
    }
    return PENNON_OK;
}

pennon_status pn_add_columns(pn_change_call *call, const pennon_new_columns *columns,
                             pennon_error *error) {
    adder self = {.wanted = columns, .writer = {call, .replaces = columns->replace != 0}};
    const pn_rerun rerun = {.change.operation =
                                columns->replace ? &pn_replace_operation : &pn_merge_operation,
                            .skips_ahead = true,
                            .run = run,
                            .user = &self};
    pennon_status status = read_schema(&self, error);
    if (status == PENNON_OK) status = pn_change_call_run(call, rerun, error);
    pn_column_writer_end(&self.writer, status);
    return status;
}
