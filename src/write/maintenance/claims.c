#include "write/maintenance/claims.h"

#include "base/wire/protobuf.h"
#include "format/transaction.h"
#include "storage/location.h"
#include "storage/write.h"
#include "table/refs.h"

typedef struct search {
    const pn_branch *branch;
    const pn_inventory *inventory;
    int64_t abandoned_ns;
    pn_buffer *versions;
    pn_arena arena;
    const char *transactions;
    pn_buffer file;
} search;

static bool is_same_branch(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static pennon_status add_refs(search *self, pn_ref_kind kind, pennon_error *error) {
    const pn_table table = {self->branch->store, &self->arena, self->branch->uri};
    pn_names names;
    PN_TRY(pn_ref_names(&table, kind, &names, error));
    for (size_t i = 0; i < names.count; i++) {
        pn_ref ref;
        /* One that was listed and cannot be found may have a name that we spell wrongly. */
        pennon_status status = pn_ref_read(&table, kind, names.names[i], &ref, error);
        if (status == PENNON_NOT_FOUND)
            return pn_fail(error, PENNON_CONFLICT,
                           "the %s '%.200s' was listed, but cannot be found; clean up again",
                           kind == PN_TAG ? "tag" : "branch", names.names[i]);
        PN_TRY(status);
        if (is_same_branch(ref.branch, self->branch->name))
            PN_TRY(pn_buffer_append(self->versions, &ref.version, sizeof ref.version, error));
    }
    return PENNON_OK;
}

static pennon_status add_restore(void *user, const pn_file_info *info, pennon_error *error) {
    search *self = user;
    const char *suffix = strrchr(info->path, '.'), *location;
    if (!suffix || strcmp(suffix, ".txn") != 0 || info->modified_ns <= self->abandoned_ns ||
        pn_inventory_names_transaction(self->inventory, info->path))
        return PENNON_OK;
    PN_TRY(pn_location_join(&self->arena, self->transactions, pn_bytes_of(info->path), &location,
                            error));
    const pennon_status status =
        pn_store_read_all(self->branch->store, location, NULL, &self->file, error);
    if (status != PENNON_OK) return status == PENNON_NOT_FOUND ? PENNON_OK : status;
    pn_transaction transaction;
    pn_proto_field at[PN_RESTORE_VERSION + 1];
    if (pn_transaction_parse(pn_buffer_bytes(&self->file), &transaction, NULL) != PENNON_OK ||
        transaction.kind != PN_TRANSACTION_RESTORE ||
        !pn_proto_fields(transaction.operation, at, PN_COUNT(at)))
        return PENNON_OK;
    return pn_buffer_append(self->versions, &at[PN_RESTORE_VERSION].value, sizeof(uint64_t), error);
}

static pennon_status add_all(search *self, pennon_error *error) {
    PN_TRY(pn_location_join(&self->arena, self->branch->directory, pn_bytes_of("_transactions"),
                            &self->transactions, error));
    PN_TRY(pn_store_walk(self->branch->store, self->transactions, add_restore, self, error));
    PN_TRY(add_refs(self, PN_BRANCH, error));
    return add_refs(self, PN_TAG, error);
}

pennon_status pn_claims_read(const pn_branch *branch, const pn_inventory *inventory,
                             int64_t abandoned_ns, pn_buffer *versions, pennon_error *error) {
    search self = {branch, inventory, abandoned_ns, .versions = versions};
    const pennon_status status = add_all(&self, error);
    pn_buffer_release(&self.file);
    pn_arena_release(&self.arena);
    return status;
}
