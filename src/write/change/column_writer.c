#include "write/change/column_writer.h"

#include "arrow/convert.h"
#include "arrow/select.h"
#include "base/wire/protobuf.h"
#include "format/message.h"
#include "storage/location.h"
#include "table/schema_message.h"
#include "table/schema_write.h"
#include "write/operation.h"

enum { FEWEST_SLOTS = 256 };

static void discard_file(pn_column_writer *self, const pn_new_file *file) {
    const pn_target *target = &self->call->target;
    const char *location;
    if (pn_location_join(&self->arena, target->data_directory, pn_bytes_of(file->path), &location,
                         NULL) == PENNON_OK)
        pn_discard_files(target->branch.store, &location, 1);
}

static void carry_files_over(pn_column_writer *self, const pn_snapshot *table,
                             const pn_new_file **files) {
    for (size_t i = 0; i < self->table->fragment_count; i++) {
        const pn_fragment *before = &self->table->fragments[i];
        const pn_fragment *now = pn_snapshot_fragment(table, before->id);
        if (now && pn_fragment_keeps_values(before, now)) {
            files[now - table->fragments] = self->files[i];
        } else if (self->files[i]) {
            discard_file(self, self->files[i]);
        }
    }
}

static void start_afresh(pn_column_writer *self, pn_bytes schema) {
    pn_change_call *call = self->call;
    pn_fragments_discard(&call->target, &self->written);
    pn_fragments_release(&self->written);
    self->writer = (pn_fragment_writer){&call->target, &self->spec, &call->progress.counters,
                                        &self->written, .is_cut_by_caller = true};
    self->old_schema = schema;
    self->new_schema = (pn_bytes){0};
    self->has_required = false;
    call->counters.rows_updated = 0;
    self->first_id = (int32_t)self->used_ids.mark.next_id;
}

pennon_status pn_column_writer_begin(pn_column_writer *self, pennon_error *error) {
    pn_snapshot *table = self->call->target.base;
    pn_bytes schema;
    PN_TRY(pn_schema_of_table(table, &self->arena, &schema, error));
    const pn_new_file **files = PN_NEW(&self->arena, const pn_new_file *, table->fragment_count);
    if (!files) return pn_out_of_memory(error);
    PN_TRY(pn_used_ids_find(table, &self->used_ids, error));
    if (self->table && self->used_ids.mark.next_id == self->first_id &&
        pn_bytes_equal(schema, self->old_schema)) {
        carry_files_over(self, table, files);
    } else {
        start_afresh(self, schema);
    }
    pn_snapshot_release(self->table);
    self->table = pn_snapshot_retain(table);
    self->files = files;
    return PENNON_OK;
}

static pennon_status fit_to_table(pn_column_writer *self, pn_field *column, pennon_error *error) {
    const pn_type *table = &self->table->schema.type;
    const size_t old = pn_child_named(table, column->name, 0);
    if (old != SIZE_MAX && !self->replaces)
        return pn_invalid(error, "the table has a column '%s' already; update, replace or drop it",
                          column->name);
    if (old == SIZE_MAX || table->children[old].nullable) {
        column->nullable = true;
        return PENNON_OK;
    }
    self->has_required = true;
    if (!column->nullable) return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_TYPE,
                          "'%s' is not nullable; to replace it, give a schema that says so too",
                          column->name);
}

pennon_status pn_column_writer_define(pn_column_writer *self, const pn_field *columns,
                                      uint32_t minor, pennon_error *error) {
    const size_t count = columns->type.child_count;
    if (count == 0) return pn_invalid(error, "there is no column to add");
    pn_field *fields = PN_NEW(&self->arena, pn_field, count);
    if (!fields) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        fields[i] = columns->type.children[i];
        PN_TRY(fit_to_table(self, &fields[i], error));
    }
    const pn_field schema = {.name = "",
                             .type = {PN_STRUCT, .child_count = count, .children = fields}};
    pn_format format;
    PN_TRY(pn_format_of(2, minor, &format, error));
    PN_TRY(pn_schema_write_from(&self->arena, &schema, format, self->first_id, &self->new_schema,
                                error));
    return pn_change_call_bind_spec(self->call, &self->arena, self->new_schema, minor, &self->spec,
                                    error);
}

pennon_status pn_column_writer_list_missing(pn_column_writer *self, pn_table_request *request,
                                            pennon_error *error) {
    request->ranges = PN_NEW(&self->arena, pn_range, self->table->fragment_count);
    if (!request->ranges) return pn_out_of_memory(error);
    for (size_t i = 0; i < self->table->fragment_count; i++) {
        const pn_fragment *fragment = &self->table->fragments[i];
        if (!self->files[i] && pn_fragment_live_rows(fragment))
            request->ranges[request->range_count++] = (pn_range){fragment, 0, fragment->rows};
    }
    return PENNON_OK;
}

/* Fills the open file up to `end`. Slots that the addresses of `rows` do not name
 * are those of deleted rows, and take the last of the values: a null where the columns allow it. */
static pennon_status write_slots(pn_column_writer *self, const pn_array *values,
                                 const uint64_t *addresses, pn_rows rows, uint64_t end,
                                 pennon_error *error) {
    const size_t most = pn_max(values->length, FEWEST_SLOTS);
    uint32_t *picks = pn_malloc(most * sizeof *picks);
    if (!picks) return pn_out_of_memory(error);
    pennon_status status = PENNON_OK;
    for (size_t next = rows.first; status == PENNON_OK && self->writer.rows < end;) {
        const size_t count = pn_min(most, end - self->writer.rows);
        for (size_t i = 0; i < count; i++) {
            const bool is_live = next < rows.first + rows.count &&
                                 (uint32_t)addresses[next] == self->writer.rows + i;
            picks[i] = (uint32_t)(is_live ? next++ : values->length - 1);
        }
        pn_array slots;
        status = pn_array_init_like(&slots, values, self->table->context->memory, error);
        if (status == PENNON_OK)
            status = pn_array_append(&slots, values, (pn_rows){0, count, picks}, error);
        if (status == PENNON_OK)
            status = pn_fragment_writer_append(&self->writer, &slots, NULL, error);
        pn_array_release(&slots);
    }
    pn_free(picks);
    return status;
}

static pennon_status append_null_row(pn_array *values, pennon_error *error) {
    pn_array_set_limit(values, PN_MOST_ROW_BYTES);
    for (size_t i = 0; i < values->child_count; i++)
        PN_TRY(pn_array_append_nulls(&values->children[i], 1, error));
    values->length++;
    return PENNON_OK;
}

static pennon_status finish_file(pn_column_writer *self, pennon_error *error) {
    PN_TRY(pn_fragment_writer_cut(&self->writer, error));
    const pn_new_fragment *written = pn_fragments_items(&self->written);
    self->files[self->fragment - self->table->fragments] =
        written[pn_fragments_count(&self->written) - 1].files;
    self->fragment = NULL;
    return PENNON_OK;
}

pennon_status pn_column_writer_add(pn_column_writer *self, pn_array *values,
                                   const uint64_t *addresses, pennon_error *error) {
    const size_t length = values->length;
    self->call->counters.rows_updated += length;
    for (size_t first = 0, end = 0; first < length; first = end) {
        while (end < length && addresses[end] >> 32 == addresses[first] >> 32) end++;
        if (!self->fragment) {
            self->fragment = pn_snapshot_fragment(self->table, addresses[first] >> 32);
            self->live_rows_left = pn_fragment_live_rows(self->fragment);
        }
        self->live_rows_left -= end - first;
        const uint64_t end_slot =
            self->live_rows_left ? (uint32_t)addresses[end - 1] + 1ULL : self->fragment->rows;
        if (end - first == length && end_slot - self->writer.rows == length) {
            PN_TRY(pn_fragment_writer_append(&self->writer, values, NULL, error));
        } else {
            if (first == 0 && !self->has_required) PN_TRY(append_null_row(values, error));
            PN_TRY(write_slots(self, values, addresses, pn_rows_range(first, end - first), end_slot,
                               error));
        }
        if (self->live_rows_left == 0) PN_TRY(finish_file(self, error));
    }
    return PENNON_OK;
}

static bool is_among(const pn_buffer *ids, int32_t id) {
    for (size_t i = 0; i < ids->size / sizeof id; i++) {
        if (((const int32_t *)ids->data)[i] == id) return true;
    }
    return false;
}

/* The fields of one column of a schema message, in which a field follows its parent. */
static void put_column(pn_bytes schema, const pn_field *column, pn_proto_writer *out) {
    pn_buffer ids = {0};
    pn_bytes wire;
    pn_cursor in = pn_cursor_over(schema);
    for (pn_proto_field field, at[PN_FIELD_PARENT_ID + 1]; pn_message_next(&in, &field, &wire);) {
        if (field.number != PN_SCHEMA_FIELDS || !pn_proto_fields(field.bytes, at, PN_COUNT(at)))
            continue;
        const int32_t id = (int32_t)at[PN_FIELD_ID].value;
        if (id != column->id && !is_among(&ids, (int32_t)at[PN_FIELD_PARENT_ID].value)) continue;
        out->is_out_of_memory |= pn_buffer_append(&ids, &id, sizeof id, NULL) != PENNON_OK;
        pn_proto_put_raw(out, wire);
    }
    pn_buffer_release(&ids);
}

static void put_schema(const pn_column_writer *self, pn_proto_writer *out) {
    if (!self->replaces) {
        pn_proto_put_raw(out, self->old_schema);
        pn_proto_put_raw(out, self->new_schema);
        return;
    }
    const pn_type *old = &self->table->schema.type, *added = &self->spec.table.type;
    for (size_t i = 0; i < old->child_count; i++) {
        const size_t successor = pn_child_named(added, old->children[i].name, 0);
        if (successor == SIZE_MAX) {
            put_column(self->old_schema, &old->children[i], out);
        } else {
            put_column(self->new_schema, &added->children[successor], out);
        }
    }
    for (size_t i = 0; i < added->child_count; i++) {
        if (pn_child_named(old, added->children[i].name, 0) == SIZE_MAX)
            put_column(self->new_schema, &added->children[i], out);
    }
    pn_put_renumbered(out, self->old_schema, PN_SCHEMA_METADATA, PN_SCHEMA_METADATA);
}

pennon_status pn_column_writer_commit(pn_column_writer *self, pn_change *change, bool has_values,
                                      pennon_dataset **out, pennon_error *error) {
    if (self->written.sealed) PN_TRY(pn_upload_finish(self->written.sealed, error));
    pn_added_columns added = {self->first_id, has_values ? self->files : NULL};
    pn_proto_writer schema = {0};
    put_schema(self, &schema);
    change->schema = pn_buffer_bytes(&schema.bytes);
    change->details = &added;
    pennon_status status = pn_proto_check(&schema, error);
    if (status == PENNON_OK) status = pn_write_progress_report(&self->call->progress, error);
    if (status == PENNON_OK) status = pn_used_ids_record(self->table, &self->used_ids, error);
    if (status == PENNON_OK) status = pn_commit(&self->call->target, change, out, error);
    pn_buffer_release(&schema.bytes);
    return status;
}

void pn_column_writer_end(pn_column_writer *self, pennon_status status) {
    if (self->writer.target && status != PENNON_OK && status != PENNON_OUTCOME_UNKNOWN)
        (void)!pn_fragment_writer_end(&self->writer, status, NULL);
    pn_fragments_release(&self->written);
    pn_snapshot_release(self->table);
    pn_arena_release(&self->arena);
}
