#include "write/rebase.h"

#include "base/wire/protobuf.h"
#include "format/flags.h"
#include "format/index.h"
#include "runtime/cancel_scope.h"
#include "storage/location.h"
#include "table/mem_wal.h"
#include "table/versions.h"

pennon_status pn_base_is_gone(const pn_branch *branch, uint64_t version, pennon_error *error) {
    return pn_conflict(
        error,
        "version %" PRIu64 " of %s, from which this change starts, has been cleaned "
        "up, or the table has been dropped since; start again from the latest version",
        version, pn_location_name(branch->directory).text);
}

pennon_status pn_base_check(const pn_snapshot *base, pennon_error *error) {
    pn_arena scratch = {0};
    pn_buffer file = {0};
    pn_manifest stored;
    const pn_history history = pn_history_of(base, &scratch);
    pennon_status status =
        base->registry
            ? pn_history_read(&history, base->version, &file, &stored, error)
            : pn_store_read_all(base->store, base->manifest_location, NULL, &file, error);
    if (status == PENNON_NOT_FOUND && !base->registry) /* the names may have been migrated */
        status = pn_history_read(&history, base->version, &file, &stored, error);
    const bool is_same = pn_bytes_equal(pn_buffer_bytes(&file), pn_buffer_bytes(&base->manifest));
    pn_buffer_release(&file);
    pn_arena_release(&scratch);
    const pn_branch branch = pn_branch_of(base);
    if (status == PENNON_NOT_FOUND || (status == PENNON_OK && !is_same))
        return pn_base_is_gone(&branch, base->version, error);
    return status;
}

static pennon_status check_features(const pn_change *change, const pn_snapshot *table,
                                    const pn_manifest *manifest, pennon_error *error) {
    const pn_operation *operation = change->operation;
    PN_TRY(pn_flags_check_writable(manifest->writer_flags | manifest->reader_flags,
                                   operation->writer_flags, operation->action, error));
    pn_bytes indexes, entry;
    if (pn_manifest_index_section(table, &indexes) &&
        pn_index_section_find(indexes, PN_MEM_WAL_INDEX, &entry))
        return pn_unsupported(error, PENNON_REASON_FEATURE_FLAG,
                              "the table has a MemWAL, and Pennon " PENNON_VERSION
                              " does not %s such a table",
                              operation->action);
    if (change->has_stable_row_ids && !table->has_stable_row_ids)
        return pn_invalid(error, "the table has no stable row ids, and only a new one gets them");
    return PENNON_OK;
}

pennon_status pn_change_check_table(const pn_change *change, const pn_snapshot *table,
                                    const pn_manifest *manifest, pennon_error *error) {
    pennon_status status = check_features(change, table, manifest, error);
    return pn_error_add_context(error, status, "%s", pn_location_name(table->directory).text);
}

pn_attempt pn_rebase_attempt(const pn_rebase *rebase) {
    return (pn_attempt){.target = rebase->target,
                        .change = rebase->change,
                        .base = rebase->target->base ? &rebase->base : NULL,
                        .head = rebase->table ? &rebase->head : NULL,
                        .table = rebase->table};
}

static pennon_status move_to(pn_rebase *self, pn_snapshot *table, pennon_error *error) {
    pn_snapshot_release(self->table);
    self->table = table;
    return pn_manifest_of(table, &self->head, error);
}

static pennon_status cleaned_up(const pn_rebase *self, uint64_t version, pennon_error *error) {
    const pn_change *change = self->change;
    return pn_conflict(error,
                       "cannot %s %s: version %" PRIu64 " has been committed and cleaned up since "
                       "this change began, so it is unknown whether they conflict%s; start again "
                       "from the latest version",
                       change->operation->action,
                       pn_location_name(self->target->branch.directory).text, version,
                       change->is_distributed ? ", or whether an earlier call committed it" : "");
}

/* Both operations list their new fragments under the same number. */
static bool has_our_fragments(const pn_change *change, const pn_transaction *transaction,
                              pn_proto_writer *ours) {
    _Static_assert((int)PN_APPEND_FRAGMENTS == (int)PN_OVERWRITE_FRAGMENTS, "one number serves");
    pn_put_new_fragments(ours, PN_APPEND_FRAGMENTS, change);
    const pn_bytes listed = {transaction->operation.data,
                             pn_min(ours->bytes.size, transaction->operation.size)};
    return pn_proto_count(transaction->operation, PN_APPEND_FRAGMENTS) == change->fragment_count &&
           pn_bytes_equal(listed, pn_buffer_bytes(&ours->bytes));
}

/* To report success for other parts would lose their rows. */
static pennon_status recognise(pn_rebase *self, const pn_intervening *other, pennon_error *error) {
    pn_proto_writer ours = {0};
    self->is_committed = has_our_fragments(self->change, &other->transaction, &ours);
    pn_buffer_release(&ours.bytes);
    PN_TRY(pn_proto_check(&ours, error));
    if (self->is_committed) return PENNON_OK;
    return pn_conflict(error,
                       "this write has already been committed with other parts, as version %" PRIu64
                       " of %s; to add more rows, begin another",
                       other->manifest->version,
                       pn_location_name(self->target->branch.directory).text);
}

static pennon_status judge(pn_rebase *self, const pn_intervening *other, pennon_error *error) {
    const pn_change *change = self->change;
    if (pn_bytes_equal(other->transaction.uuid, pn_bytes_of(pn_uuid_print(change->uuid).text)))
        return recognise(self, other, error);
    const pn_attempt attempt = pn_rebase_attempt(self);
    if (change->is_exclusive) return pn_conflict_with(&attempt, other, error);
    return change->operation->rebase(&attempt, other, error);
}

/* `file` receives the manifest. */
static pennon_status pass(pn_rebase *self, uint64_t version, pn_buffer *file, pn_manifest *manifest,
                          pennon_error *error) {
    PN_TRY(pn_cancel_scope_check(error));
    const pn_history history = pn_history_of_branch(&self->target->branch, &self->arena);
    pennon_status status = pn_history_read(&history, version, file, manifest, error);
    if (status == PENNON_NOT_FOUND) return cleaned_up(self, version, error);
    PN_TRY(status);
    pn_intervening other = {.manifest = manifest, .arena = &self->arena, .memo = &self->memo};
    pn_buffer transaction = {0};
    status =
        pn_history_read_transaction(&history, manifest, &transaction, &other.transaction, error);
    if (status == PENNON_OK) status = judge(self, &other, error);
    pn_buffer_release(&transaction);
    return status;
}

/* Stops early at the change's own commit. */
static pennon_status pass_all(pn_rebase *self, uint64_t first, uint64_t last, pn_snapshot **out,
                              pennon_error *error) {
    pn_buffer file = {0};
    pn_manifest manifest = {0};
    pennon_status status = PENNON_OK;
    for (uint64_t at = first; at <= last && status == PENNON_OK && !self->is_committed; at++)
        status = pass(self, at, &file, &manifest, error);
    if (status == PENNON_OK)
        status = pn_snapshot_adopt(&self->target->branch, manifest.location, &file, out, error);
    pn_buffer_release(&file);
    return status;
}

pennon_status pn_rebase_catch_up(pn_rebase *self, pennon_error *error) {
    const pn_branch *branch = &self->target->branch;
    if (!self->table && self->target->base) {
        PN_TRY(move_to(self, pn_snapshot_retain(self->target->base), error));
        self->base = self->head;
    }
    const pn_history history = pn_history_of_branch(branch, &self->arena);
    const uint64_t known = self->table ? self->table->version : 0;
    uint64_t latest;
    PN_TRY(pn_history_latest(&history, &latest, error));
    if (self->target->base) PN_TRY(pn_base_check(self->target->base, error));
    if (latest > known) {
        pn_snapshot *table;
        PN_TRY(self->change->operation->rebase ? pass_all(self, known + 1, latest, &table, error)
                                               : pn_snapshot_read(branch, 0, &table, error));
        PN_TRY(move_to(self, table, error));
    }
    if (!self->table || self->is_committed) return PENNON_OK;
    return pn_change_check_table(self->change, self->table, &self->head, error);
}

void pn_rebase_release(pn_rebase *self) {
    pn_snapshot_release(self->table);
    pn_arena_release(&self->arena);
}
