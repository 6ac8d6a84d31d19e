/* New columns from the caller's data, whose rows meet the table's by a key or by their position. */
#include "arrow/convert.h"
#include "arrow/select.h"
#include "compute/key_set.h"
#include "compute/keys.h"
#include "runtime/cancel_scope.h"
#include "table/blob.h"
#include "table/row_ids.h"
#include "write/change/column_writer.h"
#include "write/operation.h"

typedef struct merger {
    pn_column_writer writer;
    pn_input *input;
    bool has_read;    /* a stream comes only once */
    pn_field columns; /* the data's, without its key */

    /* By key. */
    const char *key_name;
    const pn_field *meta_key; /* if that names a metadata column, such as _rowid */
    const pn_field *data_key;
    pn_array values; /* the data's rows, followed by one of nulls */
    pn_array keys;

    /* Of one run. */
    const pn_field *key;
    pn_key_set set;
    pn_buffer row_of_key; /* a uint32_t for each */
} merger;

static pennon_status refuse_length(const merger *self, const char *how, pennon_error *error) {
    return pn_invalid(error, "the data has %s rows than the table's %" PRIu64, how,
                      self->writer.table->live_rows);
}

/* For a later run. Positions and row ids mean the rows of the version that the caller has. */
static pennon_status check_same_rows(const pn_table_request *missing, pennon_error *error) {
    if (missing->range_count == 0) return PENNON_OK;
    return pn_conflict(error, "another writer has changed the rows that the values are for");
}

static pennon_status add_next_rows(void *user, pn_array *batch, pennon_error *error) {
    merger *self = user;
    const uint64_t *addresses = (const uint64_t *)batch->children->values.data;
    for (size_t done = 0; done < batch->length;) {
        pn_array piece;
        pennon_status status = pn_input_next(self->input, batch->length - done, &piece, error);
        const size_t length = piece.length;
        if (status == PENNON_OK)
            status = length ? pn_column_writer_add(&self->writer, &piece, addresses + done, error)
                            : refuse_length(self, "fewer", error);
        pn_array_release(&piece);
        PN_TRY(status);
        done += length;
    }
    return PENNON_OK;
}

static pennon_status add_by_position(merger *self, pennon_error *error) {
    pn_column_writer *writer = &self->writer;
    pn_table_request request = {writer->table, 1, .columns = pn_meta_column("_rowaddr")};
    PN_TRY(pn_column_writer_list_missing(writer, &request, error));
    if (self->has_read) return check_same_rows(&request, error);
    self->has_read = true;
    PN_TRY(pn_input_bind(self->input, &writer->spec.table, writer->table->context->memory, error));
    PN_TRY(pn_change_call_scan(writer->call, &request, add_next_rows, self, error));

    pn_array rest;
    pennon_status status = pn_input_next(self->input, 1, &rest, error);
    if (status == PENNON_OK && rest.length) status = refuse_length(self, "more", error);
    pn_array_release(&rest);
    return status;
}

static pennon_status read_pieces(merger *self, pn_array *piece, pennon_error *error) {
    do {
        pn_array_release(piece);
        PN_TRY(pn_cancel_scope_check(error));
        PN_TRY(pn_input_next(self->input, UINT64_MAX, piece, error));
        if (self->values.length + piece->length >= PN_NO_KEY)
            return pn_unsupported(error, PENNON_REASON_LIMIT, "the data has 2^32 rows or more");
        if (piece->length)
            PN_TRY(pn_array_append(&self->values, piece, pn_rows_range(0, piece->length), error));
    } while (piece->length);
    return PENNON_OK;
}

/* The data is read as the new columns followed by its key. */
static pennon_status read_data(merger *self, pennon_error *error) {
    pn_memory *memory = self->writer.table->context->memory;
    const size_t count = self->columns.type.child_count;
    pn_field *fields = PN_NEW(&self->writer.arena, pn_field, count + 1);
    if (!fields) return pn_out_of_memory(error);
    memcpy(fields, self->writer.spec.table.type.children, count * sizeof *fields);
    fields[count] = *self->data_key;
    const pn_field shape = {.name = "",
                            .type = {PN_STRUCT, .child_count = count + 1, .children = fields}};
    PN_TRY(pn_input_bind(self->input, &shape, memory, error));
    PN_TRY(pn_array_init(&self->values, &self->input->shape.type, memory, error));

    pn_array piece = {0};
    const pennon_status status = read_pieces(self, &piece, error);
    pn_array_release(&piece);
    PN_TRY(status);
    self->keys = pn_array_move(&self->values.children[--self->values.child_count]);
    for (size_t i = 0; i < count; i++)
        PN_TRY(pn_array_append_nulls(&self->values.children[i], 1, error));
    self->values.length++;
    self->has_read = true;
    return PENNON_OK;
}

static pennon_status find_key(merger *self, pennon_error *error) {
    const pn_field *key = self->key =
        self->meta_key
            ? self->meta_key
            : pn_struct_find(&self->writer.table->schema.type, self->key_name, "column", error);
    if (!key) return PENNON_INVALID_ARGUMENT;
    if (!pn_can_be_key(&key->type) || key->is_jsonb || pn_is_blob(key))
        return pn_invalid(error, "'%s' cannot be a key: it is nested, JSON or a blob", key->name);
    if (pn_keys_compare(&self->data_key->type, &key->type)) return PENNON_OK;
    return pn_fail(error, PENNON_SCHEMA_MISMATCH, "the key '%s' is %s, but the data's is %s",
                   key->name, pn_type_name(&key->type).text,
                   pn_type_name(&self->data_key->type).text);
}

static uint32_t row_of_key(const merger *self, uint32_t number) {
    if (number == PN_NO_KEY) return (uint32_t)self->keys.length;
    return ((const uint32_t *)self->row_of_key.data)[number];
}

static pn_rows block_at(const pn_array *keys, size_t first) {
    return pn_rows_range(first, pn_min(keys->length - first, PN_KEY_BLOCK));
}

/* `keys` is scratch. */
static pennon_status fill_set(merger *self, pn_array *keys, pennon_error *error) {
    pn_memory *memory = self->writer.table->context->memory;
    PN_TRY(pn_key_set_init(&self->set, self->key, 1, memory, error));
    PN_TRY(pn_array_init_like(keys, &self->keys, memory, error));
    PN_TRY(pn_array_append(keys, &self->keys, pn_rows_range(0, self->keys.length), error));
    PN_TRY(pn_keys_normalize(keys, self->data_key, &self->key->type, error));
    uint32_t numbers[PN_KEY_BLOCK];
    for (size_t first = 0; first < keys->length; first += PN_KEY_BLOCK) {
        const pn_rows block = block_at(keys, first);
        PN_TRY(pn_key_set_add(&self->set, keys, block, numbers, error));
        for (uint32_t i = 0, row = (uint32_t)first; i < block.count; i++, row++) {
            if (numbers[i] == PN_NO_KEY) continue;
            if (numbers[i] < self->row_of_key.size / sizeof row)
                return pn_invalid(
                    error,
                    "rows %" PRIu32 " and %" PRIu32
                    " of the data, counted from 0, have the same key; keep one row for each key",
                    row_of_key(self, numbers[i]), row);
            PN_TRY(pn_buffer_append(&self->row_of_key, &row, sizeof row, error));
        }
    }
    return PENNON_OK;
}

/* `batch` has the key and the address. */
static pennon_status add_matching_rows(void *user, pn_array *batch, pennon_error *error) {
    merger *self = user;
    pn_array *keys = batch->children;
    const uint64_t *addresses = (const uint64_t *)batch->children[1].values.data;
    PN_TRY(pn_keys_normalize(keys, self->key, &self->key->type, error));
    uint32_t picks[PN_KEY_BLOCK];
    for (size_t first = 0; first < batch->length; first += PN_KEY_BLOCK) {
        const pn_rows block = block_at(keys, first);
        pn_key_set_find(&self->set, keys, block, picks);
        for (size_t i = 0; i < block.count; i++) picks[i] = row_of_key(self, picks[i]);
        pn_array rows;
        pennon_status status =
            pn_array_init_like(&rows, &self->values, self->writer.table->context->memory, error);
        if (status == PENNON_OK)
            status = pn_array_append(&rows, &self->values, (pn_rows){0, block.count, picks}, error);
        if (status == PENNON_OK)
            status = pn_column_writer_add(&self->writer, &rows, addresses + first, error);
        pn_array_release(&rows);
        PN_TRY(status);
    }
    return PENNON_OK;
}

static pennon_status add_by_key(merger *self, pennon_error *error) {
    PN_TRY(find_key(self, error));
    const pn_field reads[] = {*self->key, *pn_meta_column("_rowaddr")};
    pn_table_request request = {self->writer.table, PN_COUNT(reads), .columns = reads};
    PN_TRY(pn_column_writer_list_missing(&self->writer, &request, error));
    if (self->has_read && self->meta_key) return check_same_rows(&request, error);
    if (!self->has_read) PN_TRY(read_data(self, error));

    pn_array keys = {0};
    pennon_status status = fill_set(self, &keys, error);
    pn_array_release(&keys);
    if (status == PENNON_OK)
        status = pn_change_call_scan(self->writer.call, &request, add_matching_rows, self, error);
    pn_key_set_release(&self->set);
    self->row_of_key.size = 0;
    return status;
}

static pennon_status run(void *user, const pn_target *target, pn_change *change,
                         pennon_dataset **out, pennon_error *error) {
    (void)target;
    merger *self = user;
    PN_TRY(pn_column_writer_begin(&self->writer, error));
    if (!self->writer.new_schema.size)
        PN_TRY(pn_column_writer_define(&self->writer, &self->columns, change->minor, error));
    PN_TRY((self->key_name ? add_by_key : add_by_position)(self, error));
    return pn_column_writer_commit(&self->writer, change, true, out, error);
}

static pennon_status set_key_apart(merger *self, const char *data_key, pennon_error *error) {
    const pn_type *given = &self->input->given.type;
    self->data_key = pn_struct_find(given, data_key, "column", error);
    if (!self->data_key) return pn_error_add_context(error, PENNON_INVALID_ARGUMENT, "the data");
    pn_field *others = PN_NEW(&self->writer.arena, pn_field, given->child_count);
    if (!others) return pn_out_of_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < given->child_count; i++) {
        if (&given->children[i] != self->data_key) others[count++] = given->children[i];
    }
    self->columns.type = (pn_type){PN_STRUCT, .child_count = count, .children = others};
    return PENNON_OK;
}

pennon_status pn_merge_columns(pn_change_call *call, pn_input *input, const char *key,
                               const char *data_key, pennon_error *error) {
    merger self = {.writer.call = call, .input = input, .columns = input->given, .key_name = key};
    self.meta_key = key ? pn_meta_column(key) : NULL;
    const pn_rerun rerun = {.change.operation = &pn_merge_operation,
                            .skips_ahead = key && !self.meta_key,
                            .run = run,
                            .user = &self};
    pennon_status status = key ? set_key_apart(&self, data_key, error) : PENNON_OK;
    if (status == PENNON_OK) status = pn_change_call_run(call, rerun, error);
    pn_array_release(&self.values);
    pn_array_release(&self.keys);
    pn_buffer_release(&self.row_of_key);
    pn_column_writer_end(&self.writer, status);
    return status;
}
