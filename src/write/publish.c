#include "write/publish.h"

#include <stdio.h>
#include <time.h>

#include "base/uuid.h"
#include "runtime/cancel_scope.h"
#include "storage/location.h"

pn_proto_writer pn_transaction_begin(uint64_t read_version, const uint8_t *uuid) {
    pn_proto_writer out = {0};
    pn_proto_put_nonzero(&out, PN_TRANSACTION_READ_VERSION, read_version);
    pn_proto_put_text(&out, PN_TRANSACTION_UUID, pn_uuid_print(uuid).text);
    return out;
}

/* What is left behind is only litter, which a cleanup collects. */
static void discard(pn_store *store, const char *location) {
    pn_cleanup_scope cleanup;
    pn_cleanup_scope_begin(&cleanup);
    pennon_status ignored = pn_store_delete(store, &location, 1, NULL);
    (void)ignored;
    pn_cleanup_scope_end(&cleanup);
}

static void drop_transaction(pn_publisher *self) {
    if (self->transaction_location && !self->is_in_use)
        discard(self->target->branch.store, self->transaction_location);
    self->transaction_location = NULL;
    pn_buffer_release(&self->transaction.bytes);
}

pennon_status pn_publisher_set_transaction(pn_publisher *self, pn_proto_writer *transaction,
                                           uint64_t read_version, const uint8_t *uuid,
                                           pennon_error *error) {
    const pn_bytes message = pn_buffer_bytes(&transaction->bytes);
    if (transaction->is_out_of_memory ||
        pn_bytes_equal(message, pn_buffer_bytes(&self->transaction.bytes))) {
        pn_buffer_release(&transaction->bytes);
        return pn_proto_check(transaction, error);
    }
    drop_transaction(self);
    self->transaction = *transaction;
    const pn_branch *branch = &self->target->branch;
    self->transaction_file =
        pn_arena_format(&self->arena, "%" PRIu64 "-%s.txn", read_version, pn_uuid_print(uuid).text);
    if (self->transaction_file)
        self->transaction_location = pn_arena_format(&self->arena, "%s/_transactions/%s",
                                                     branch->directory, self->transaction_file);
    if (!self->transaction_location) return pn_out_of_memory(error);
    return pn_store_put(branch->store, self->transaction_location, message, error);
}

void pn_publisher_release(pn_publisher *self) {
    drop_transaction(self);
    pn_arena_release(&self->arena);
}

pennon_status pn_target_dataset(const pn_target *target, pn_snapshot *snapshot,
                                pennon_dataset **out, pennon_error *error) {
    PN_TRY(pn_dataset_create(snapshot, target->dataset, out, error));
    pn_entry_attach(target->entry, *out);
    return PENNON_OK;
}

/* Our reader thereby checks each manifest before it is committed. */
static pennon_status open_draft(pn_publisher *self, const pn_manifest_draft *draft,
                                const char *sibling, pennon_dataset **out, pennon_error *error) {
    const pn_branch *branch = &self->target->branch;
    const pn_history history = pn_history_of_branch(branch, &self->arena);
    const char *location;
    PN_TRY(pn_history_locate(&history, draft->version, sibling, &location, error));
    pn_buffer file = {0};
    pn_snapshot *snapshot = NULL;
    pennon_status status = pn_manifest_write(draft, &file, error);
    if (status == PENNON_OK) status = pn_snapshot_adopt(branch, location, &file, &snapshot, error);
    if (status == PENNON_OK) status = pn_target_dataset(self->target, snapshot, out, error);
    pn_snapshot_release(snapshot);
    pn_buffer_release(&file);
    return status;
}

int64_t pn_commit_time_ns(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static pennon_status in_doubt(uint64_t version, pennon_error *error) {
    pn_error_prefix(
        error,
        "the outcome of the commit is unknown, and nothing was deleted; look at version "
        "%" PRIu64 " before you try again",
        version);
    if (error) error->status = PENNON_OUTCOME_UNKNOWN;
    return PENNON_OUTCOME_UNKNOWN;
}

pennon_status pn_publish(pn_publisher *self, pn_manifest_draft *draft, const char *sibling,
                         pennon_dataset **out, pennon_error *error) {
    *out = NULL;
    if (draft->version > INT64_MAX)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "the table has used up its versions");
    draft->committed_ns = pn_commit_time_ns();
    draft->transaction = pn_buffer_bytes(&self->transaction.bytes);
    draft->transaction_file = self->transaction_file;
    PN_TRY(pn_cancel_scope_check(error));
    PN_TRY(open_draft(self, draft, sibling, out, error));

    const pn_snapshot *made = (*out)->snapshot;
    pn_outcome outcome;
    pennon_status status =
        pn_entry_commit(self->target->entry, made->store, made->branch, made->version,
                        made->manifest_location, pn_buffer_bytes(&made->manifest), &outcome, error);
    self->is_in_use = outcome == PN_CREATED || outcome == PN_UNKNOWN;
    if (outcome == PN_CREATED) return PENNON_OK;
    pennon_dataset_close(*out);
    *out = NULL;
    return outcome == PN_UNKNOWN ? in_doubt(draft->version, error) : status;
}

typedef pennon_status put_fn(pn_store *store, const char *location, pn_bytes content,
                             pennon_error *error);

/* A stale hint can make Lance commit into a gap, and none at all cannot. */
static pennon_status put_hint(const pn_history *history, uint64_t version, put_fn *put,
                              pennon_error *error) {
    char text[48];
    (void)snprintf(text, sizeof text, "{\"version\":%" PRIu64 "}", version);
    const char *location;
    bool lists_in_order;
    PN_TRY(pn_store_lists_in_order(history->store, history->directory, &lists_in_order, error));
    if (lists_in_order) return PENNON_OK;
    PN_TRY(pn_history_locate_hint(history, &location, error));
    if (put(history->store, location, pn_bytes_of(text), NULL) == PENNON_OK) return PENNON_OK;
    const pn_cancel_scope *scope = pn_cancel_scope_swap(NULL);
    const pennon_status status = pn_store_delete(history->store, &location, 1, error);
    pn_cancel_scope_swap(scope);
    return status;
}

/* A power cut may leave it empty, or one version behind, as a crash just before this would. */
void pn_hint_replace(const pn_history *history, uint64_t version) {
    (void)put_hint(history, version, pn_store_put_unsynced, NULL);
}

pennon_status pn_hint_secure(const pn_history *history, uint64_t version, pennon_error *error) {
    return put_hint(history, version, pn_store_put, error);
}

/* A successor that lacks the version's file may have removed it, unless it only appended or was
 * stored first. */
static bool disowns(const pn_history *history, const pn_manifest *next, const pn_snapshot *version,
                    const char *witness) {
    if (witness && memmem(next->message.data, next->message.size, witness, strlen(witness)))
        return false;
    pn_buffer file = {0};
    pn_transaction transaction;
    const bool has_appended =
        pn_history_read_transaction(history, next, &file, &transaction, NULL) == PENNON_OK &&
        transaction.kind == PN_TRANSACTION_APPEND;
    pn_buffer_release(&file);
    if (witness && has_appended && next->version == version->version + 1) return true;
    int64_t ours_ns, theirs_ns;
    return pn_store_changed(history->store, version->manifest_location, &ours_ns, NULL) ==
               PENNON_OK &&
           pn_store_changed(history->store, next->location, &theirs_ns, NULL) == PENNON_OK &&
           theirs_ns < ours_ns;
}

static bool fills_gap(const pn_history *history, const pn_snapshot *version, const char *witness) {
    pn_buffer file = {0};
    pn_manifest next;
    pn_version_list list = {0};
    pennon_status status = pn_history_read(history, version->version + 1, &file, &next, NULL);
    if (status == PENNON_NOT_FOUND && pn_history_list(history, &list, NULL) == PENNON_OK) {
        size_t at = 0;
        while (at < list.count && list.versions[at] <= version->version) at++;
        if (at < list.count)
            status = pn_history_read(history, list.versions[at], &file, &next, NULL);
    }
    const bool is_disowned = status == PENNON_OK && disowns(history, &next, version, witness);
    pn_buffer_release(&file);
    return is_disowned;
}

/* The version is durable by now, so a failure of storage here is none of the commit's. The listing
 * comes after the hint, in case that has replaced a later writer's. */
pennon_status pn_confirm(const pn_snapshot *version, const char *witness, pennon_error *error) {
    if (version->registry) return PENNON_OK;
    pn_arena scratch = {0};
    const pn_history history = pn_history_of(version, &scratch);
    pn_hint_replace(&history, version->version);
    uint64_t latest;
    const bool is_behind =
        pn_history_latest(&history, &latest, NULL) == PENNON_OK && latest > version->version;
    if (is_behind) pn_hint_replace(&history, latest);
    const bool is_lost = is_behind && fills_gap(&history, version, witness);
    pn_arena_release(&scratch);
    if (!is_lost) return PENNON_OK;
    return pn_fail(error, PENNON_OUTCOME_UNKNOWN,
                   "version %" PRIu64 " of %s was written, but a cleanup seems to have freed that "
                   "number, and the later versions then lack this change; look at the latest "
                   "version before you try again",
                   version->version, pn_location_name(version->directory).text);
}
