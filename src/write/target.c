#include "write/target.h"

#include "storage/location.h"
#include "table/refs.h"
#include "write/directory_editor.h"
#include "write/rebase.h"

static pennon_status open_store(const char *uri, const pennon_open_options *options,
                                bool may_declare, pn_target *target, pennon_error *error) {
    pn_branch *branch = &target->branch;
    if (!uri) {
        PN_TRY(pn_entry_locate(options, may_declare, pn_edit_directory_manifest, &target->entry,
                               &branch->store, error));
        branch->uri = target->entry->location;
        branch->registry = target->entry->registry;
        return PENNON_OK;
    }
    PN_TRY(pn_store_create(options->context, options->storage_options,
                           options->storage_option_count, &branch->store, error));
    PN_TRY(pn_location_absolute(&target->arena, uri, &branch->uri, error));
    return pn_store_check(branch->store, branch->uri, error);
}

static pennon_status enter_branch(pn_target *target, const char *name, pennon_error *error) {
    pn_branch *branch = &target->branch;
    const pn_table table = {branch->store, &target->arena, branch->uri};
    if (name) {
        pn_ref parent;
        PN_TRY(pn_ref_read(&table, PN_BRANCH, name, &parent, error));
        branch->name = pn_arena_strdup(&target->arena, name);
        if (!branch->name) return pn_out_of_memory(error);
    }
    return pn_branch_directory(&table, branch->name, &branch->directory, error);
}

static pennon_status locate_data(pn_target *target, pennon_error *error) {
    return pn_location_join(&target->arena, target->branch.directory, pn_bytes_of("data"),
                            &target->data_directory, error);
}

pennon_status pn_target_locate(const char *uri, const pennon_open_options *options,
                               bool may_declare, pn_target *out, pennon_error *error) {
    if (!uri && !options->catalog) return pn_invalid(error, "the table's location is NULL");
    if (uri && (options->catalog || options->table_id_count))
        return pn_invalid(error, "give a table's location, or a catalog and its name, not both");
    const char *name =
        options->branch && strcmp(options->branch, "main") != 0 ? options->branch : NULL;
    PN_TRY(pn_context_acquire(options->context, &out->branch.context, error));
    PN_TRY(open_store(uri, options, may_declare && !name, out, error));
    PN_TRY(pn_store_check_writable(out->branch.store, out->branch.uri, error));
    PN_TRY(enter_branch(out, name, error));
    return locate_data(out, error);
}

/* A snapshot knows TABLE/tree/NAME for a branch. */
static void follow_base(pn_target *target) { target->branch = pn_branch_of(target->base); }

pennon_status pn_target_read_latest(pn_target *target, pennon_error *error) {
    const pn_branch *branch = &target->branch;
    pennon_status status = pn_snapshot_read(branch, 0, &target->base, error);
    if (status == PENNON_OK) follow_base(target);
    if (status != PENNON_NOT_FOUND) return status;
    if (!branch->name) return PENNON_OK;
    return pn_not_found(error, "the branch '%s' of %s has no versions; create it again",
                        branch->name, pn_location_name(branch->uri).text);
}

pennon_status pn_target_resume(pn_target *target, uint64_t version, uint64_t digest,
                               pennon_error *error) {
    if (version == 0) return PENNON_OK;
    pennon_status status = pn_snapshot_read(&target->branch, version, &target->base, error);
    if (status == PENNON_NOT_FOUND || (status == PENNON_OK && target->base->digest != digest))
        return pn_base_is_gone(&target->branch, version, error);
    if (status == PENNON_OK) follow_base(target);
    return status;
}

pennon_status pn_target_of_snapshot(pn_snapshot *snapshot, pn_target *out, pennon_error *error) {
    out->base = pn_snapshot_retain(snapshot);
    follow_base(out);
    pn_store_retain(snapshot->store);
    PN_TRY(pn_context_acquire(snapshot->context, &out->branch.context, error));
    PN_TRY(pn_store_check_writable(snapshot->store, snapshot->uri, error));
    return locate_data(out, error);
}

pennon_status pn_target_of(pennon_dataset *dataset, pn_target *out, pennon_error *error) {
    pn_refs_add(&dataset->refs);
    out->dataset = dataset;
    out->entry = dataset->entry;
    return pn_target_of_snapshot(dataset->snapshot, out, error);
}

void pn_target_release(pn_target *target) {
    pennon_dataset_close(target->dataset);
    pn_snapshot_release(target->base);
    pn_store_close(target->branch.store);
    pennon_context_close(target->branch.context);
    pn_arena_release(&target->arena);
    *target = (pn_target){0};
}
