/* Writers take no lock. Each catches up with the latest version, applies its change to that, and
 * creates the next manifest unless it exists. The loser of a race waits a little and goes again. */
#include "write/commit.h"

#include "base/cpu.h"
#include "runtime/cancel_scope.h"
#include "runtime/context.h"
#include "runtime/parallel.h"
#include "storage/location.h"
#include "table/versions.h"
#include "write/publish.h"
#include "write/rebase.h"
#include "write/tags.h"

/* Each lost attempt means that another writer has won. */
enum { MOST_ATTEMPTS = 100, MOST_DOUBLINGS = 5, LONGEST_PAUSE_MS = 5000 };

static pennon_status check_pin(const pn_target *target, const pn_change *change,
                               pennon_error *error) {
    const pennon_dataset *dataset = target->dataset;
    if (!dataset || !dataset->is_pinned || change->operation->accepts_pin) return PENNON_OK;
    pn_arena scratch = {0};
    const pn_history history = pn_history_of_branch(&target->branch, &scratch);
    uint64_t latest;
    pennon_status status = pn_history_latest(&history, &latest, error);
    pn_arena_release(&scratch);
    if (status != PENNON_OK || latest <= dataset->snapshot->version) return status;
    return pn_invalid(error,
                      "cannot %s a dataset that is pinned to version %" PRIu64
                      " of %s, whose latest "
                      "is %" PRIu64 "; refresh it, restore it, or start a branch from it",
                      change->operation->action, dataset->snapshot->version,
                      pn_location_name(target->branch.directory).text, latest);
}

pennon_status pn_change_prepare(const pn_target *target, pn_change *change, pennon_error *error) {
    const pn_operation *operation = change->operation;
    pn_manifest base;
    if (change->tag) PN_TRY(pn_tag_check_name(change->tag, error));
    if (target->base) PN_TRY(pn_manifest_of(target->base, &base, error));
    PN_TRY(check_pin(target, change, error));
    if (operation->prepare)
        PN_TRY(operation->prepare(target, target->base ? &base : NULL, change, error));
    if (target->base) PN_TRY(pn_change_check_table(change, target->base, &base, error));
    if (change->tag) PN_TRY(pn_tag_check_unused(&target->branch, change->tag, error));
    return pn_uuid_generate(change->uuid, error);
}

static pennon_status check_file(const pn_target *target, const pn_new_file *file, pn_arena *scratch,
                                pennon_error *error) {
    const char *location;
    pn_object *object;
    PN_TRY(pn_location_join(scratch, target->data_directory, pn_bytes_of(file->path), &location,
                            error));
    pennon_status status = pn_store_open(target->branch.store, location, 0, NULL, &object, error);
    if (status == PENNON_NOT_FOUND)
        return pn_not_found(error, "the file %s of a part is missing; write that part again",
                            pn_location_name(location).text);
    PN_TRY(status);
    const uint64_t size = pn_object_size(object);
    pn_object_close(object);
    if (size == file->size) return PENNON_OK;
    return pn_corrupt(error, "the file %s of a part has %" PRIu64 " bytes instead of %" PRIu64,
                      pn_location_name(location).text, size, file->size);
}

/* A direct write to a table that exists is spared this: its files could only have gone with the
 * table, and its base shows whether that has. */
static pennon_status check_files(const pn_target *target, const pn_change *change,
                                 pennon_error *error) {
    if (!change->is_distributed) return PENNON_OK;
    pn_arena scratch = {0};
    pennon_status status = PENNON_OK;
    for (size_t i = 0; i < change->fragment_count && status == PENNON_OK; i++) {
        const pn_new_fragment *fragment = &change->fragments[i];
        status = pn_cancel_scope_check(error);
        for (size_t f = 0; f < fragment->file_count && status == PENNON_OK; f++)
            status = check_file(target, &fragment->files[f], &scratch, error);
    }
    pn_arena_release(&scratch);
    return status;
}

typedef struct commit {
    pn_rebase rebase;
    pn_publisher publisher;
    /* Two calls may commit one distributed write at once, and each needs a file of its own. */
    uint8_t file_uuid[PN_UUID_BYTES];
    pennon_dataset *made;
} commit;

static pennon_status write_transaction(commit *self, const pn_attempt *attempt,
                                       pennon_error *error) {
    const pn_operation *operation = attempt->change->operation;
    const pn_manifest *read = operation->rebase && attempt->base ? attempt->base : attempt->head;
    const uint64_t read_version = read ? read->version : 0;
    pn_proto_writer transaction = pn_transaction_begin(read_version, attempt->change->uuid);
    operation->describe(attempt, &transaction);
    return pn_publisher_set_transaction(&self->publisher, &transaction, read_version,
                                        self->file_uuid, error);
}

static pennon_status write_named_file(void *user, size_t item, pennon_error *error) {
    commit *self = user;
    const pn_attempt attempt = pn_rebase_attempt(&self->rebase);
    return item ? attempt.change->operation->write_files(&attempt, error)
                : write_transaction(self, &attempt, error);
}

/* All that the manifest names becomes durable side by side. */
static pennon_status write_named_files(commit *self, pennon_error *error) {
    const pn_change *change = self->rebase.change;
    PN_TRY(pn_parallel_for(self->rebase.target->branch.context->waiting_pool,
                           change->operation->write_files ? 2 : 1, write_named_file, self, error));
    return change->sealed ? pn_upload_finish(change->sealed, error) : PENNON_OK;
}

static pennon_status try_next_version(commit *self, pennon_error *error) {
    const pn_attempt attempt = pn_rebase_attempt(&self->rebase);
    pn_manifest_draft draft = {0};
    pennon_status status = attempt.change->operation->apply(&attempt, &draft, error);
    draft.version = attempt.head ? attempt.head->version + 1 : 1;
    if (status == PENNON_OK) status = write_named_files(self, error);
    /* A cleanup spares the version that a restore's transaction names, if it saw that in time. */
    if (status == PENNON_OK && attempt.change->operation == &pn_restore_operation)
        status = pn_base_check(attempt.target->base, error);
    if (status == PENNON_OK)
        status = pn_publish(&self->publisher, &draft, attempt.head ? attempt.head->location : NULL,
                            &self->made, error);
    pn_manifest_draft_release(&draft);
    return status;
}

pennon_status pn_back_off(uint64_t attempt_ns, unsigned losses, pennon_error *error) {
    uint8_t random[PN_UUID_BYTES];
    PN_TRY(pn_uuid_generate(random, error));
    const uint64_t slot_ms = attempt_ns / 1000000 + 1;
    const uint64_t longest_ms = pn_min(slot_ms << pn_min(losses, MOST_DOUBLINGS), LONGEST_PAUSE_MS);
    return pn_sleep(pn_load(random, sizeof(uint32_t)) % (longest_ms + 1), error);
}

static pennon_status race(commit *self, pennon_error *error) {
    pn_rebase *rebase = &self->rebase;
    const pn_target *target = rebase->target;
    const pn_change *change = rebase->change;
    for (unsigned losses = 0; losses < MOST_ATTEMPTS; losses++) {
        PN_TRY(pn_rebase_catch_up(rebase, error));
        if (rebase->is_committed)
            return pn_target_dataset(target, rebase->table, &self->made, error);
        if (losses == 0) PN_TRY(check_files(target, change, error));
        if (losses == 0 && change->tag)
            PN_TRY(pn_tag_check_unused(&target->branch, change->tag, error));
        const uint64_t began_ns = pn_clock_ns();
        PN_TRY(try_next_version(self, error));
        if (self->made) return PENNON_OK;
        PN_TRY(pn_back_off(pn_clock_ns() - began_ns, losses, error));
    }
    return pn_conflict(error, "cannot %s %s: other writers were first %d times in a row",
                       change->operation->action, pn_location_name(target->branch.directory).text,
                       MOST_ATTEMPTS);
}

static pennon_status add_tag(const pn_snapshot *version, const char *name, pennon_error *error) {
    if (pn_tag_put(version, name, PN_TAG_NEW_OR_SAME, error) == PENNON_OK) return PENNON_OK;
    pn_error_prefix(error, "version %" PRIu64 " was committed, but its tag may be missing",
                    version->version);
    if (error) error->status = PENNON_OUTCOME_UNKNOWN;
    return PENNON_OUTCOME_UNKNOWN;
}

/* It is too late to cancel. */
static pennon_status conclude(const pn_snapshot *version, const pn_change *change,
                              pennon_error *error) {
    const bool has_files = change->fragment_count && change->fragments->file_count;
    const pn_cancel_scope *scope = pn_cancel_scope_swap(NULL);
    pennon_status status =
        pn_confirm(version, has_files ? change->fragments->files->path : NULL, error);
    if (status == PENNON_OK && change->tag) status = add_tag(version, change->tag, error);
    pn_cancel_scope_swap(scope);
    return status;
}

pennon_status pn_commit(const pn_target *target, const pn_change *change, pennon_dataset **out,
                        pennon_error *error) {
    if (out) *out = NULL;
    commit self = {.rebase = {.target = target, .change = change}, .publisher = {.target = target}};
    memcpy(self.file_uuid, change->uuid, PN_UUID_BYTES);
    if (change->is_distributed) PN_TRY(pn_uuid_generate(self.file_uuid, error));
    pennon_status status = race(&self, error);
    if (status == PENNON_OK) status = conclude(self.made->snapshot, change, error);
    pn_publisher_release(&self.publisher);
    pn_rebase_release(&self.rebase);
    if (status == PENNON_OK && out) {
        *out = self.made;
    } else {
        pennon_dataset_close(self.made);
    }
    return status;
}
