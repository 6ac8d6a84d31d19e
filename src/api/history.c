/* Moving through a table's versions, and naming them. */
#include "pennon/write.h"
#include "storage/location.h"
#include "write/branches.h"
#include "write/rebase.h"
#include "write/tags.h"

pennon_status pennon_dataset_restore(pennon_dataset *dataset, pennon_dataset **out,
                                     pennon_error *error) {
    if (out) *out = NULL;
    pn_target target = {0};
    pn_change change = {.operation = &pn_restore_operation};
    pennon_status status = pn_target_of(dataset, &target, error);
    if (status == PENNON_OK) status = pn_change_prepare(&target, &change, error);
    if (status == PENNON_OK) status = pn_commit(&target, &change, out, error);
    pn_target_release(&target);
    return status;
}

pennon_status pennon_dataset_refresh(pennon_dataset *dataset, pennon_dataset **out,
                                     pennon_error *error) {
    *out = NULL;
    const pn_branch branch = pn_branch_of(dataset->snapshot);
    pn_snapshot *latest;
    pennon_status status = pn_snapshot_read(&branch, 0, &latest, error);
    if (status == PENNON_NOT_FOUND)
        return pn_not_found(error, "%s has no versions any more: it has been dropped or moved",
                            pn_location_name(branch.directory).text);
    PN_TRY(status);
    status = pn_dataset_create(latest, dataset, out, error);
    if (status == PENNON_OK) pn_entry_attach(dataset->entry, *out);
    pn_snapshot_release(latest);
    return status;
}

static pennon_status check_writable(const pennon_dataset *dataset, pennon_error *error) {
    return pn_store_check_writable(dataset->snapshot->store, dataset->snapshot->uri, error);
}

pennon_status pennon_dataset_create_tag(pennon_dataset *dataset, const char *name, int replace,
                                        pennon_error *error) {
    PN_TRY(check_writable(dataset, error));
    PN_TRY(pn_base_check(dataset->snapshot, error));
    return pn_tag_put(dataset->snapshot, name, replace ? PN_TAG_ANY : PN_TAG_NEW, error);
}

pennon_status pennon_dataset_delete_tag(pennon_dataset *dataset, const char *name,
                                        pennon_error *error) {
    PN_TRY(check_writable(dataset, error));
    const pn_branch table = pn_branch_of(dataset->snapshot);
    return pn_tag_delete(&table, name, error);
}

pennon_status pennon_dataset_create_branch(pennon_dataset *dataset, const char *name,
                                           pennon_dataset **out, pennon_error *error) {
    pn_target parent = {0};
    pennon_dataset *made = NULL;
    pennon_status status = pn_target_of(dataset, &parent, error);
    if (status == PENNON_OK) status = pn_branch_create(&parent, name, &made, error);
    pn_target_release(&parent);
    if (out) {
        *out = made;
    } else {
        pennon_dataset_close(made);
    }
    return status;
}

pennon_status pennon_dataset_delete_branch(pennon_dataset *dataset, const char *name,
                                           pennon_error *error) {
    PN_TRY(check_writable(dataset, error));
    const pn_branch table = pn_branch_of(dataset->snapshot);
    return pn_branch_delete(&table, name, error);
}
