/* An upsert takes as much of its data at a time as it can hold the keys of. For each such round it
 * finds the table's rows with those keys, writes the rows that match, and then those that do not.
 */
#include "arrow/select.h"
#include "exec/batch.h"
#include "expr/expr.h"
#include "write/change/condition.h"
#include "write/change/matches.h"
#include "write/change/row_editor.h"

typedef struct upsert upsert;

/* Is given `picks`, rows of the round that lie in the piece. Unless `old` is NULL, its rows from
 * `first` on are those of the table that they match. */
typedef pennon_status (*picks_fn)(upsert *self, const uint32_t *picks, size_t count,
                                  const pn_array *old, size_t first, pennon_error *error);

struct upsert {
    pn_change_call *call;
    pn_input *input; /* NULL once it has been read */
    const pennon_upsert *wanted;
    pn_upsert_source source;

    /* Of one run. */
    pn_row_editor editor;
    size_t *positions; /* of each of the table's columns in the source, or SIZE_MAX */
    pn_field *keys;
    size_t kept_count;
    pn_field *kept; /* the columns that the source lacks, followed by the editor's identity */
    pn_update_condition condition;
    uint8_t **matched; /* to delete the missing: for each fragment a bit for each row, or NULL */

    /* Of one round. */
    pn_key_matches matches, chosen; /* the latter are those that meet the condition */

    /* Of one pass over some of those. */
    const uint32_t *next_pick;
    picks_fn use;
    size_t next_piece, piece_start;
    const pn_array *piece;
};

static pennon_status bind(upsert *self, pennon_error *error) {
    pn_row_editor *editor = &self->editor;
    const pn_type *stored = &editor->spec.stored.type;
    self->positions = PN_NEW(&editor->arena, size_t, stored->child_count);
    self->keys = PN_NEW(&editor->arena, pn_field, self->source.key_count);
    self->kept = PN_NEW(&editor->arena, pn_field, stored->child_count + editor->identity_count);
    if (!self->positions || !self->keys || !self->kept) return pn_out_of_memory(error);
    PN_TRY(pn_upsert_source_locate(&self->source, &editor->spec.table, self->positions, error));
    for (size_t i = 0; i < self->source.key_count; i++)
        self->keys[i] = self->source.schema.type.children[self->source.key_columns[i]];
    self->kept_count = 0;
    for (size_t i = 0; i < stored->child_count; i++) {
        if (self->positions[i] == SIZE_MAX) self->kept[self->kept_count++] = stored->children[i];
    }
    pn_copy(self->kept + self->kept_count, editor->identity,
            editor->identity_count * sizeof(pn_field));
    self->matched = PN_NEW(&editor->arena, uint8_t *, editor->table->fragment_count);
    if (!self->matched) return pn_out_of_memory(error);
    if (!self->wanted->update_if) return PENNON_OK;
    return pn_update_condition_bind(&self->condition, self->wanted->update_if, &self->source.schema,
                                    &editor->spec.table, &editor->arena, error);
}

static pennon_status copy_rows(const pn_array *from, pn_rows rows, pn_memory *memory, pn_array *out,
                               pennon_error *error) {
    PN_TRY(pn_array_init_like(out, from, memory, error));
    pn_array_set_limit(out, PN_MOST_ROW_BYTES);
    return pn_array_append(out, from, rows, error);
}

static pennon_status make_nulls(const pn_field *column, size_t count, pn_memory *memory,
                                pn_array *out, pennon_error *error) {
    if (!column->nullable)
        return pn_fail(error, PENNON_SCHEMA_MISMATCH,
                       "the data has rows to insert, but lacks '%s', which cannot be null",
                       column->name);
    PN_TRY(pn_array_init(out, &column->type, memory, error));
    return pn_array_append_nulls(out, count, error);
}

/* Whole rows from `rows` of the piece. Their other columns come from the rows of `old` from `first`
 * on, or without that are null. */
static pennon_status complete_rows(const upsert *self, pn_rows rows, const pn_array *old,
                                   size_t first, pn_array *out, pennon_error *error) {
    const size_t count = self->editor.spec.stored.type.child_count;
    pn_memory *memory = self->source.rows.memory;
    *out = (pn_array){.layout = PN_LAYOUT_STRUCT, .length = rows.count};
    out->children = pn_calloc(count, sizeof *out->children);
    if (!out->children) return pn_out_of_memory(error);
    out->child_count = count;
    for (size_t i = 0, kept = 0; i < count; i++) {
        pn_array *column = &out->children[i];
        if (self->positions[i] != SIZE_MAX) {
            PN_TRY(
                copy_rows(&self->piece->children[self->positions[i]], rows, memory, column, error));
        } else if (old) {
            PN_TRY(copy_rows(&old->children[kept++], pn_rows_range(first, rows.count), memory,
                             column, error));
        } else {
            PN_TRY(make_nulls(&self->kept[kept++], rows.count, memory, column, error));
        }
    }
    return PENNON_OK;
}

static pennon_status write_rows(upsert *self, const uint32_t *picks, size_t count,
                                const pn_array *old, size_t first, pennon_error *error) {
    const pn_rows picked = pn_rows_from((pn_rows){0, count, picks}, self->piece_start);
    pn_array rows;
    pennon_status status = complete_rows(self, picked, old, first, &rows, error);
    if (status == PENNON_OK)
        status = old ? pn_row_editor_move(&self->editor, &rows, &old->children[self->kept_count],
                                          first, error)
                     : pn_row_editor_insert(&self->editor, &rows, error);
    pn_array_release(&rows);
    return status;
}

static pennon_status choose_rows(upsert *self, const uint32_t *picks, size_t count,
                                 const pn_array *old, size_t first, pennon_error *error) {
    const pn_rows picked = pn_rows_from((pn_rows){0, count, picks}, self->piece_start);
    const pn_address *places = (const pn_address *)self->matches.places.data +
                               (picks - (const uint32_t *)self->matches.rows.data);
    pn_array passed;
    pennon_status status =
        pn_update_condition_test(&self->condition, self->piece, picked, old, first,
                                 self->source.rows.memory, &passed, error);
    for (size_t i = 0; status == PENNON_OK && i < count; i++) {
        if (!pn_array_is_valid(&passed, i) || !pn_bit(passed.values.data, i)) continue;
        status = pn_buffer_append(&self->chosen.rows, &picks[i], sizeof *picks, error);
        if (status == PENNON_OK)
            status = pn_buffer_append(&self->chosen.places, &places[i], sizeof *places, error);
        self->chosen.count++;
    }
    pn_array_release(&passed);
    return status;
}

static void begin_pass(upsert *self, picks_fn use) {
    self->use = use;
    self->next_piece = self->matches.first_piece;
    self->piece_start = 0;
    self->piece = NULL;
}

/* Goes on to the piece that has a row of the round. */
static pennon_status seek_piece(upsert *self, size_t row, pennon_error *error) {
    pn_spool *pieces = &self->source.rows;
    if (self->piece && row < self->piece_start + self->piece->length) return PENNON_OK;
    if (self->piece) self->piece_start += self->piece->length;
    while (row >= self->piece_start + pn_spool_length(pieces, self->next_piece))
        self->piece_start += pn_spool_length(pieces, self->next_piece++);
    return pn_spool_get(pieces, self->next_piece++, &self->piece, error);
}

/* Uses the rows of the round that `picks` lists in ascending order, at most `most` at a time. */
static pennon_status use_by_piece(upsert *self, const uint32_t *picks, size_t count, size_t most,
                                  const pn_array *old, pennon_error *error) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        PN_TRY(seek_piece(self, picks[first], error));
        const size_t length = self->piece->length;
        const size_t limit = pn_min(count, first + pn_min(most, length));
        while (end < limit && picks[end] < self->piece_start + length) end++;
        PN_TRY(self->use(self, picks + first, end - first, old, first, error));
    }
    return PENNON_OK;
}

static pennon_status use_batch(void *user, pn_array *old, pennon_error *error) {
    upsert *self = user;
    const uint32_t *picks = self->next_pick;
    self->next_pick += old->length;
    return use_by_piece(self, picks, old->length, old->length, old, error);
}

/* Reads `columns` of the table's rows in `matches`, for `use`. */
static pennon_status take_matches(upsert *self, const pn_key_matches *matches,
                                  const pn_field *columns, size_t count, picks_fn use,
                                  pennon_error *error) {
    if (matches->count == 0) return PENNON_OK;
    const pn_table_request request = {self->editor.table, count, .columns = columns};
    begin_pass(self, use);
    self->next_pick = (const uint32_t *)matches->rows.data;
    pn_table_scan take = {0};
    pennon_status status = pn_table_take_start(
        &take, &request, (const pn_address *)matches->places.data, matches->count, error);
    if (status == PENNON_OK) status = pn_table_scan_drain(&take, use_batch, self, error);
    pn_table_scan_release(&take);
    return status;
}

static pennon_status update_matched(upsert *self, pennon_error *error) {
    const size_t tested = self->condition.reads[PN_SIDE_TARGET].count;
    const pn_field *columns =
        tested ? self->condition.reads[PN_SIDE_TARGET].fields : self->editor.identity;
    if (self->condition.computed)
        PN_TRY(take_matches(self, &self->matches, columns, pn_max(tested, 1), choose_rows, error));
    return take_matches(self, self->condition.computed ? &self->chosen : &self->matches, self->kept,
                        self->kept_count + self->editor.identity_count, write_rows, error);
}

static pennon_status insert_unmatched(upsert *self, pennon_error *error) {
    const pn_key_matches *matches = &self->matches;
    const uint32_t *matched = (const uint32_t *)matches->rows.data;
    uint32_t *picks = pn_malloc(matches->source_rows * sizeof *picks);
    if (!picks) return pn_out_of_memory(error);
    size_t count = 0, null_bytes = 1;
    for (size_t row = 0, next = 0; row < matches->source_rows; row++) {
        while (next < matches->count && matched[next] < row) next++;
        if (next == matches->count || matched[next] != row) picks[count++] = (uint32_t)row;
    }
    for (size_t i = 0; i < self->kept_count; i++) null_bytes += pn_field_bytes(&self->kept[i], 0);
    begin_pass(self, write_rows);
    const pennon_status status =
        use_by_piece(self, picks, count, pn_div_up(PN_BATCH_BYTES, null_bytes), NULL, error);
    pn_free(picks);
    return status;
}

static pennon_status mark_matched(upsert *self, pennon_error *error) {
    const pn_address *places = (const pn_address *)self->matches.places.data;
    for (size_t i = 0; i < self->matches.count; i++) {
        const pn_fragment *fragment = places[i].fragment;
        uint8_t **bits = &self->matched[fragment - self->editor.table->fragments];
        if (!*bits) *bits = PN_NEW(&self->editor.arena, uint8_t, pn_bitmap_size(fragment->rows));
        if (!*bits) return pn_out_of_memory(error);
        pn_bit_put(*bits, places[i].row, true);
    }
    return PENNON_OK;
}

static pennon_status delete_matched(upsert *self, pennon_error *error) {
    const pn_address *places = (const pn_address *)self->matches.places.data;
    for (size_t i = 0; i < self->matches.count; i++) {
        const uint64_t address = (uint64_t)places[i].fragment->id << 32 | places[i].row;
        PN_TRY(pn_row_editor_delete(&self->editor, &address, 1, error));
    }
    self->call->counters.rows_deleted += self->matches.count;
    return PENNON_OK;
}

static pennon_status refuse_match(const upsert *self, pennon_error *error) {
    uint64_t row = *(const uint32_t *)self->matches.rows.data;
    for (size_t i = 0; i < self->matches.first_piece; i++)
        row += pn_spool_length(&self->source.rows, i);
    return pn_invalid(
        error, "the table has the key of row %" PRIu64 " of the data, counted from 0, already",
        row);
}

static pennon_status run_round(upsert *self, size_t first_piece, pennon_error *error) {
    const pennon_upsert *wanted = self->wanted;
    PN_TRY(pn_key_matches_find(self->call, &self->source, self->keys, first_piece, &self->matches,
                               error));
    if (wanted->on_match == PENNON_MATCH_FAIL && self->matches.count)
        return refuse_match(self, error);
    if (wanted->on_match == PENNON_MATCH_DELETE) PN_TRY(delete_matched(self, error));
    if (!wanted->no_update) PN_TRY(update_matched(self, error));
    if (wanted->delete_missing) PN_TRY(mark_matched(self, error));
    return wanted->no_insert ? PENNON_OK : insert_unmatched(self, error);
}

static pennon_status delete_unmatched(void *user, pn_array *batch, pennon_error *error) {
    upsert *self = user;
    const pn_snapshot *table = self->editor.table;
    const uint64_t *addresses = (const uint64_t *)batch->children->values.data;
    const uint8_t *bits = NULL;
    size_t first = 0;
    for (size_t i = 0; i <= batch->length; i++) {
        if (i < batch->length) {
            if (i == 0 || addresses[i] >> 32 != addresses[i - 1] >> 32)
                bits = self->matched[pn_snapshot_fragment(table, addresses[i] >> 32) -
                                     table->fragments];
            if (!bits || !pn_bit(bits, (uint32_t)addresses[i])) continue;
        }
        self->call->counters.rows_deleted += i - first;
        PN_TRY(pn_row_editor_delete(&self->editor, addresses + first, i - first, error));
        first = i + 1;
    }
    return PENNON_OK;
}

static pennon_status delete_missing(upsert *self, pennon_error *error) {
    pn_snapshot *table = self->editor.table;
    const char *sql = self->wanted->delete_if;
    pennon_expr *parsed = NULL, *filter = NULL;
    pennon_status status = sql ? pennon_expr_parse(sql, &parsed, error) : PENNON_OK;
    if (status == PENNON_OK && sql)
        status = pn_expr_resolve(parsed, &table->schema, &filter, error);
    const pn_table_request addresses = {table, 1, self->editor.identity, .filter = filter};
    if (status == PENNON_OK)
        status = pn_change_call_scan(self->call, &addresses, delete_unmatched, self, error);
    pennon_expr_close(filter);
    pennon_expr_close(parsed);
    return status;
}

static pennon_status edit(upsert *self, pennon_error *error) {
    if (self->input)
        PN_TRY(pn_upsert_source_read(&self->source, self->input, &self->editor.spec.table,
                                     self->wanted, self->editor.table->context, error));
    self->input = NULL;
    PN_TRY(bind(self, error));
    for (size_t piece = 0; piece < self->source.rows.count; piece = self->matches.end_piece) {
        const pennon_status status = run_round(self, piece, error);
        pn_key_matches_release(&self->matches);
        pn_key_matches_release(&self->chosen);
        self->chosen = (pn_key_matches){0};
        PN_TRY(status);
    }
    return self->wanted->delete_missing ? delete_missing(self, error) : PENNON_OK;
}

static pennon_status run(void *user, const pn_target *target, pn_change *change,
                         pennon_dataset **out, pennon_error *error) {
    (void)target;
    upsert *self = user;
    pennon_status status = pn_row_editor_begin(&self->editor, self->call, change, error);
    if (status == PENNON_OK) status = edit(self, error);
    if (self->call->counters.rows_inserted) {
        self->editor.changes.key_count = self->source.key_count;
        self->editor.changes.keys = self->keys;
    }
    pn_computed_close(self->condition.computed);
    self->condition = (pn_update_condition){0};
    return pn_row_editor_end(&self->editor, status, out, error);
}

pennon_status pn_upsert_rows(pn_change_call *call, pn_input *input, const pennon_upsert *wanted,
                             pennon_error *error) {
    upsert self = {.call = call, .input = input, .wanted = wanted};
    const pn_rerun rerun = {
        .change.operation = &pn_upsert_operation, .skips_ahead = true, .run = run, .user = &self};
    const pennon_status status = pn_change_call_run(call, rerun, error);
    pn_upsert_source_release(&self.source);
    return status;
}
