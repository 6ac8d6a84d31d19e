/* A compaction copies rows, which takes long, and then numbers the new fragments and remaps the
 * indexes. That needs their ids before the commit, so it bets on the next free ones. If another
 * writer takes those, it reserves ids in a commit of its own, and repeats only the second part. */
#include "write/maintenance/compaction.h"

#include "format/message.h"
#include "table/files.h"
#include "table/schema_write.h"
#include "write/maintenance/compaction_indexes.h"
#include "write/maintenance/compaction_plan.h"
#include "write/maintenance/compaction_rows.h"
#include "write/publish.h"
#include "write/rebase.h"
#include "write/rerun.h"

typedef struct request {
    const pennon_compact_options *options;
    pn_write_progress *progress;
} request;

/* One run, from a plan on the target's base. */
typedef struct compaction {
    const pn_target *target;
    const pn_change *change;
    pn_write_progress *progress;
    pn_arena arena;
    pn_write_spec spec;
    pn_buffer groups;
    pn_reservation planned; /* those groups */
    pn_copied_rows copied;
} compaction;

/* One try at committing it, on top of a version that still has the planned groups. */
typedef struct numbering {
    const compaction *owner;
    pn_arena arena;
    pn_rewrite rewrite;
    pn_bytes *fragments;
    uint64_t *rows;
    size_t copy_count;
    const char **copies; /* of deletion files */
} numbering;

/* A deletion file has its fragment's id in its name. */
static pennon_status copy_deletions(numbering *self, const pn_fragment *old, pn_bytes message,
                                    uint32_t id, pn_proto_writer *out, pennon_error *error) {
    const pn_snapshot *table = self->rewrite.before;
    uint8_t random[PN_UUID_BYTES];
    PN_TRY(pn_uuid_generate(random, error));
    const uint64_t number = pn_load(random, sizeof number);
    const char *location =
        pn_arena_format(&self->arena, PN_DELETIONS_PATH, table->directory, id, table->version,
                        number, old->deletions->is_arrow ? "arrow" : "bin");
    if (!location) return pn_out_of_memory(error);
    self->copies[self->copy_count++] = location;
    const size_t begun = pn_proto_begin(out, PN_FRAGMENT_DELETIONS);
    pn_put_all_but(out, message,
                   PN_BIT(PN_DELETIONS_READ_VERSION) | PN_BIT(PN_DELETIONS_ID) |
                       PN_BIT(PN_DELETIONS_BASE));
    pn_proto_put_uint(out, PN_DELETIONS_READ_VERSION, table->version);
    pn_proto_put_uint(out, PN_DELETIONS_ID, number);
    pn_proto_end(out, begun);
    pn_buffer file = {0};
    pennon_status status =
        pn_snapshot_read_file(table, old->deletions->location, NULL, &file, error);
    if (status == PENNON_OK)
        status = pn_store_put(table->store, location, pn_buffer_bytes(&file), error);
    pn_buffer_release(&file);
    return status;
}

/* Gives a message the next id. `old` is the fragment that it describes, if that is renumbered. */
static pennon_status add_fragment(numbering *self, pn_bytes message, uint64_t rows,
                                  const pn_fragment *old, pennon_error *error) {
    const size_t number = self->rewrite.new_count++;
    const uint32_t id = self->rewrite.first_id + (uint32_t)number;
    const pn_deletion_source *deletions = old ? old->deletions : NULL;
    const bool is_inline = deletions && !deletions->location;
    pn_proto_writer out = {0};
    pn_proto_put_nonzero(&out, PN_FRAGMENT_ID, id);
    pn_put_all_but(&out, message,
                   PN_BIT(PN_FRAGMENT_ID) | (is_inline ? 0 : PN_BIT(PN_FRAGMENT_DELETIONS)));
    pennon_status status = PENNON_OK;
    if (deletions && !is_inline)
        status = copy_deletions(self, old, pn_proto_bytes(message, PN_FRAGMENT_DELETIONS), id, &out,
                                error);
    if (status == PENNON_OK)
        status = pn_message_keep(&out, &self->arena, &self->fragments[number], error);
    pn_buffer_release(&out.bytes);
    self->rows[number] = rows;
    return status;
}

static pennon_status add_copied(numbering *self, const pn_rewrite_group *planned,
                                pennon_error *error) {
    const pn_copied_rows *copied = &self->owner->copied;
    for (size_t i = planned->first_new; i < planned->first_new + planned->new_count; i++)
        PN_TRY(add_fragment(self, copied->messages[i], pn_fragments_items(&copied->files)[i].rows,
                            NULL, error));
    return PENNON_OK;
}

static pennon_status choose_ids(pn_rewrite *rewrite, size_t count, pennon_error *error) {
    const pn_snapshot *table = rewrite->before;
    pn_manifest manifest;
    PN_TRY(pn_manifest_of(table, &manifest, error));
    uint64_t next = manifest.next_fragment_id;
    for (size_t i = 0; i < table->fragment_count; i++)
        next = pn_max(next, (uint64_t)table->fragments[i].id + 1);
    if (rewrite->is_reserved) next -= count;
    rewrite->first_id = (uint32_t)next;
    if (next + count <= UINT32_MAX) return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_LIMIT,
                          "the table has used up its ids; copy it to a new one");
}

/* Finds the planned groups in the table, and makes one of each other fragment after the first. */
static pennon_status number_fragments(numbering *self, pennon_error *error) {
    pn_rewrite *rewrite = &self->rewrite;
    const pn_snapshot *table = rewrite->before;
    const pn_reservation *plan = &self->owner->planned;
    const size_t count = pn_reservation_size(plan, table);
    const pn_bytes *messages;
    pn_rewrite_group *groups = PN_NEW(&self->arena, pn_rewrite_group, table->fragment_count);
    rewrite->groups = groups;
    rewrite->fragments = self->fragments = PN_NEW(&self->arena, pn_bytes, count);
    rewrite->rows = self->rows = PN_NEW(&self->arena, uint64_t, count);
    self->copies = PN_NEW(&self->arena, const char *, count);
    if (!groups || !self->fragments || !self->rows || !self->copies) return pn_out_of_memory(error);
    PN_TRY(pn_fragment_messages(table, &self->arena, &messages, error));
    PN_TRY(choose_ids(rewrite, count, error));

    const pn_rewrite_group *planned = plan->groups, *plan_end = planned + plan->group_count;
    for (const pn_fragment *old = pn_snapshot_fragment(table, planned->old->id);
         old < table->fragments + table->fragment_count;) {
        pn_rewrite_group *group = &groups[rewrite->group_count++];
        if (planned < plan_end && planned->old->id == old->id) {
            *group = (pn_rewrite_group){old, planned->old_count, rewrite->new_count,
                                        planned->new_count, false};
            PN_TRY(add_copied(self, planned++, error));
        } else {
            *group = (pn_rewrite_group){old, 1, rewrite->new_count, 1, true};
            PN_TRY(add_fragment(self, messages[old - table->fragments], old->rows, old, error));
        }
        old += group->old_count;
    }
    return PENNON_OK;
}

static void discard_copies(const numbering *self) {
    if (self->copy_count == 0) return;
    pennon_error ignored;
    pn_cleanup_scope scope;
    pn_cleanup_scope_begin(&scope);
    (void)!pn_store_delete(self->rewrite.before->store, self->copies, self->copy_count, &ignored);
    pn_cleanup_scope_end(&scope);
}

static bool has_made_nothing(pennon_status status) {
    return status != PENNON_OK && status != PENNON_OUTCOME_UNKNOWN;
}

static pennon_status commit_on(const compaction *owner, pn_snapshot *table, bool is_reserved,
                               pennon_dataset **out, pennon_error *error) {
    numbering self = {owner, .rewrite = {.before = table, .is_reserved = is_reserved}};
    pn_target target = *owner->target;
    target.base = table;
    pn_change change = *owner->change;
    change.details = &self.rewrite;
    change.fragments = pn_fragments_items(&owner->copied.files);
    change.fragment_count = pn_fragments_count(&owner->copied.files);

    pn_index_list *list;
    PN_TRY(pn_index_list_load(table, NULL, &list, error));
    self.rewrite.indexes = list;
    pennon_status status = number_fragments(&self, error);
    if (status == PENNON_OK) status = pn_compaction_follow_rows(&self.rewrite, &self.arena, error);
    if (status == PENNON_OK) status = pn_write_progress_report(owner->progress, error);
    if (status == PENNON_OK) status = pn_commit(&target, &change, out, error);
    if (has_made_nothing(status)) discard_copies(&self);
    pn_compaction_release_indexes(&self.rewrite, has_made_nothing(status));
    pn_index_list_release(list);
    pn_arena_release(&self.arena);
    return status;
}

static pennon_status commit_with_next_ids(const compaction *self, pennon_dataset **out,
                                          pennon_error *error) {
    pn_rebase rebase = {.target = self->target, .change = self->change};
    pennon_status status = pn_rebase_catch_up(&rebase, error);
    if (status == PENNON_OK) {
        const pn_attempt attempt = pn_rebase_attempt(&rebase);
        status = pn_rewrite_check_groups(&attempt, self->planned.groups, self->planned.group_count,
                                         error);
    }
    if (status == PENNON_OK) status = commit_on(self, rebase.table, false, out, error);
    pn_rebase_release(&rebase);
    return status;
}

/* The reservation fails in turn if it is the copied rows that are out of date. */
static pennon_status commit_with_reserved_ids(compaction *self, pennon_dataset **out,
                                              pennon_error *error) {
    pn_change change = {.operation = &pn_reserve_operation,
                        .minor = self->change->minor,
                        .details = &self->planned};
    pennon_dataset *reserved;
    PN_TRY(pn_uuid_generate(change.uuid, error));
    PN_TRY(pn_commit(self->target, &change, &reserved, error));
    const pennon_status status = commit_on(self, reserved->snapshot, true, out, error);
    pennon_dataset_close(reserved);
    return status;
}

static pennon_status plan(compaction *self, const pennon_compact_options *given,
                          pennon_error *error) {
    const pn_snapshot *table = self->target->base;
    pn_manifest manifest;
    pn_bytes schema;
    PN_TRY(pn_manifest_of(table, &manifest, error));
    PN_TRY(pn_schema_extract(&self->arena, manifest.message, &schema, error));
    self->spec = (pn_write_spec){.most_rows = given->max_rows_per_file,
                                 .most_bytes = given->max_bytes_per_file,
                                 .file.is_small = given->compression == PENNON_COMPRESSION_SMALL,
                                 .file.prunes_dictionaries = true};
    PN_TRY(pn_write_spec_bind(&self->spec, &self->arena, schema, self->change->minor, error));
    pennon_compact_options options = *given;
    options.max_rows_per_file = self->spec.most_rows;
    options.max_bytes_per_file = self->spec.most_bytes;
    pn_index_list *list;
    PN_TRY(pn_index_list_load(table, NULL, &list, error));
    const pennon_status status = pn_compaction_plan(table, list, &options, &self->groups, error);
    pn_index_list_release(list);
    self->planned = (pn_reservation){self->groups.size / sizeof(pn_rewrite_group),
                                     (const pn_rewrite_group *)self->groups.data};
    return status;
}

static pennon_status carry_out(compaction *self, pennon_dataset **out, pennon_error *error) {
    if (self->planned.group_count == 0)
        return pn_compaction_purge_indexes(self->target, *self->change, &self->arena, out, error);
    pennon_write_counters *counters = &self->progress->counters;
    *counters = (pennon_write_counters){.struct_size = sizeof *counters};
    PN_TRY(pn_compaction_copy_rows(self->target, &self->spec, self->change->minor,
                                   (pn_rewrite_group *)self->groups.data, self->planned.group_count,
                                   counters, &self->copied, error));
    pennon_status status = commit_with_next_ids(self, out, error);
    if (status == PENNON_CONFLICT) status = commit_with_reserved_ids(self, out, error);
    if (has_made_nothing(status)) pn_fragments_discard(self->target, &self->copied.files);
    return status;
}

static pennon_status run(void *user, const pn_target *target, pn_change *change,
                         pennon_dataset **out, pennon_error *error) {
    const request *asked = user;
    compaction self = {.target = target, .change = change, .progress = asked->progress};
    pennon_status status = plan(&self, asked->options, error);
    if (status == PENNON_OK) status = carry_out(&self, out, error);
    pn_fragments_release(&self.copied.files);
    pn_buffer_release(&self.groups);
    pn_arena_release(&self.arena);
    return status;
}

pennon_status pn_compact(pn_target *target, const pennon_compact_options *options,
                         pn_write_progress *progress, pennon_dataset **out, pennon_error *error) {
    request asked = {options, progress};
    const pn_rerun rerun = {
        .change.operation = &pn_rewrite_operation, .skips_ahead = true, .run = run, .user = &asked};
    return pn_run_until_committed(target, &rerun, out, error);
}
