#include "write/change/row_editor.h"

#include "format/sequence.h"
#include "table/row_ids.h"
#include "table/schema_write.h"

enum { ADDRESS, STABLE_ID, CREATED_AT };

pennon_status pn_row_editor_begin(pn_row_editor *self, pn_change_call *call, pn_change *change,
                                  pennon_error *error) {
    pn_snapshot *table = call->target.base;
    *self =
        (pn_row_editor){.call = call,
                        .change = change,
                        .table = table,
                        .fragments.is_finished_by_commit = true,
                        .writer = {.target = &call->target,
                                   .spec = &self->spec,
                                   .counters = &call->progress.counters,
                                   .out = &self->fragments},
                        .identity_count = table->has_stable_row_ids ? PN_COUNT(self->identity) : 1,
                        .identity = {[ADDRESS] = *pn_meta_column("_rowaddr"),
                                     [STABLE_ID] = *pn_meta_column("_rowid"),
                                     [CREATED_AT] = *pn_meta_column("_row_created_at_version")}};
    call->counters = (pennon_change_counters)PENNON_CHANGE_COUNTERS_INIT;
    call->progress.counters.bytes = 0;
    self->changes.lost = PN_NEW(&self->arena, pn_lost_rows, table->fragment_count);
    if (!self->changes.lost) return pn_out_of_memory(error);
    if (change->operation == &pn_delete_operation) return PENNON_OK;
    pn_bytes schema;
    PN_TRY(pn_schema_of_table(table, &self->arena, &schema, error));
    return pn_change_call_bind_spec(call, &self->arena, schema, change->minor, &self->spec, error);
}

static pennon_status open_bits(pn_row_editor *self, const pn_fragment *fragment, pn_lost_rows **out,
                               pennon_error *error) {
    pn_lost_rows *lost = *out = &self->changes.lost[fragment - self->table->fragments];
    if (!lost->bits) lost->bits = PN_NEW(&self->arena, uint8_t, pn_bitmap_size(fragment->rows));
    return lost->bits ? PENNON_OK : pn_out_of_memory(error);
}

pennon_status pn_row_editor_delete(pn_row_editor *self, const uint64_t *addresses, size_t count,
                                   pennon_error *error) {
    pn_lost_rows *lost = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!lost || addresses[i] >> 32 != addresses[i - 1] >> 32)
            PN_TRY(open_bits(self, pn_snapshot_fragment(self->table, addresses[i] >> 32), &lost,
                             error));
        pn_bit_put(lost->bits, (uint32_t)addresses[i], true);
        lost->count++;
    }
    return PENNON_OK;
}

static const uint64_t *numbers_of(const pn_array *array, size_t from) {
    return (const uint64_t *)array->values.data + from;
}

static pn_moved_rows *moves_of(const pn_row_editor *self) {
    return (pn_moved_rows *)self->moves.data;
}

static size_t move_count(const pn_row_editor *self) {
    return self->moves.size / sizeof(pn_moved_rows);
}

/* For the rows that were written last. */
static pennon_status note_lineage(pn_row_editor *self, const pn_array *identity, size_t from,
                                  size_t count, pennon_error *error) {
    const size_t fragments = pn_fragments_count(&self->fragments) + (self->writer.file != NULL);
    PN_TRY(pn_buffer_append_zeros(&self->moves,
                                  (fragments - move_count(self)) * sizeof(pn_moved_rows), error));
    pn_moved_rows *moved = &moves_of(self)[fragments - 1];
    moved->count += count;
    pn_put_row_ids(&moved->ids, numbers_of(&identity[STABLE_ID], from), count);
    pn_put_row_versions(&moved->created_at, numbers_of(&identity[CREATED_AT], from), count);
    PN_TRY(pn_proto_check(&moved->ids, error));
    return pn_proto_check(&moved->created_at, error);
}

/* Whether the open file has rows that are new to the table. */
static bool has_inserted(const pn_row_editor *self) {
    const size_t open = pn_fragments_count(&self->fragments);
    return self->writer.rows > (open < move_count(self) ? moves_of(self)[open].count : 0);
}

pennon_status pn_row_editor_move(pn_row_editor *self, pn_array *rows, const pn_array *identity,
                                 size_t from, pennon_error *error) {
    const size_t count = rows->length;
    const bool has_ids = self->table->has_stable_row_ids;
    const pn_row_origin origin = {self->table, numbers_of(&identity[ADDRESS], from)};
    if (has_ids && has_inserted(self)) PN_TRY(pn_fragment_writer_cut(&self->writer, error));
    PN_TRY(pn_row_editor_delete(self, origin.addresses, count, error));
    PN_TRY(pn_fragment_writer_append(&self->writer, rows, &origin, error));
    self->call->counters.rows_updated += count;
    return has_ids ? note_lineage(self, identity, from, count, error) : PENNON_OK;
}

pennon_status pn_row_editor_insert(pn_row_editor *self, pn_array *rows, pennon_error *error) {
    self->call->counters.rows_inserted += rows->length;
    return pn_fragment_writer_append(&self->writer, rows, NULL, error);
}

static pennon_status commit(pn_row_editor *self, pennon_dataset **out, pennon_error *error) {
    self->changes.moves = moves_of(self);
    self->changes.move_count = move_count(self);
    self->change->details = &self->changes;
    self->change->fragments = pn_fragments_items(&self->fragments);
    self->change->fragment_count = pn_fragments_count(&self->fragments);
    self->change->sealed = self->fragments.sealed;
    PN_TRY(pn_write_progress_report(&self->call->progress, error));
    return pn_commit(&self->call->target, self->change, out, error);
}

pennon_status pn_row_editor_end(pn_row_editor *self, pennon_status status, pennon_dataset **out,
                                pennon_error *error) {
    const pn_target *target = &self->call->target;
    status = pn_fragment_writer_end(&self->writer, status, error);
    if (status == PENNON_OK) status = commit(self, out, error);
    const bool may_be_committed = status == PENNON_OK || status == PENNON_OUTCOME_UNKNOWN;
    if (!may_be_committed) pn_fragments_discard(target, &self->fragments);
    pn_row_changes_end(&self->changes, target, may_be_committed);
    for (size_t i = 0; i < move_count(self); i++) {
        pn_buffer_release(&moves_of(self)[i].ids.bytes);
        pn_buffer_release(&moves_of(self)[i].created_at.bytes);
    }
    pn_buffer_release(&self->moves);
    pn_fragments_release(&self->fragments);
    pn_arena_release(&self->arena);
    return status;
}
