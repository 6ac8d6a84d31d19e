/* Committing a version of a table whose versions its catalog manages. The manifest is staged under
 * a name of its own, and the catalog, which lets one writer have each number, publishes it. */
#include "base/uuid.h"
#include "catalog/entry.h"
#include "storage/http/url.h"
#include "storage/location.h"

enum { INVERTED_DIGITS = 20 }; /* of a manifest's name in the second scheme */

typedef struct commit {
    const pn_entry *entry;
    pn_store *store;
    pn_bytes manifest;
    pn_new_version version;
    const char *staged;
    pn_arena arena;
} commit;

static pennon_status stage(commit *self, const char *location, pennon_error *error) {
    uint8_t random[PN_UUID_BYTES];
    PN_TRY(pn_uuid_generate(random, error));
    self->staged = pn_arena_format(&self->arena, "%s-%s", location, pn_uuid_print(random).text);
    if (!self->staged) return pn_out_of_memory(error);
    bool is_remote = pn_location_is_remote(location);
    char *path =
        pn_arena_strdup(&self->arena, (is_remote ? pn_url_path(self->staged) : self->staged) + 1);
    if (!path) return pn_out_of_memory(error);
    if (is_remote) pn_percent_decode(path);
    self->version.path = path;
    self->version.has_inverted_name = strcspn(strrchr(location, '/') + 1, ".") == INVERTED_DIGITS;
    return pn_store_put(self->store, self->staged, self->manifest, error);
}

/* Leaves *outcome as it is unless the catalog has that version. */
static pennon_status read_back(commit *self, pn_outcome *outcome, pennon_error *error) {
    const pn_registry *registry = self->entry->registry;
    uint64_t number = self->version.number;
    const char *location;
    PN_TRY(registry->find(registry->user, self->version.branch, &self->arena, &number, &location,
                          error));
    pn_buffer found = {0};
    pennon_status status = pn_store_read_all(self->store, location, NULL, &found, error);
    if (status == PENNON_OK)
        *outcome = pn_bytes_equal(pn_buffer_bytes(&found), self->manifest) ? PN_CREATED : PN_EXISTS;
    pn_buffer_release(&found);
    return status == PENNON_NOT_FOUND ? PENNON_STORAGE : status;
}

static pennon_status publish(commit *self, pn_outcome *outcome, pennon_error *error) {
    pn_lookup lookup = pn_entry_lookup(self->entry, &self->arena);
    pn_api_result result = {0};
    pennon_status status =
        lookup.catalog->kind->create_version(&lookup, &self->version, &result, error);
    if (status == PENNON_OK) *outcome = PN_CREATED;
    bool is_conflict = result.status == 409 || result.status == 412;
    if (status == PENNON_OK || (!is_conflict && !result.is_in_doubt)) return status;
    pennon_status found = read_back(self, outcome, NULL);
    if (found == PENNON_OK) return PENNON_OK;
    if (found == PENNON_NOT_FOUND && !result.is_in_doubt) return status;
    *outcome = PN_UNKNOWN;
    return pn_error_add_context(error, status, "it is unknown whether it was committed");
}

pennon_status pn_entry_commit(const pn_entry *entry, pn_store *store, const char *branch,
                              uint64_t version, const char *location, pn_bytes manifest,
                              pn_outcome *outcome, pennon_error *error) {
    if (!entry || !entry->registry)
        return pn_store_put_if_absent(store, location, manifest, outcome, error);
    *outcome = PN_NOT_CREATED;
    commit self = {.entry = entry,
                   .store = store,
                   .manifest = manifest,
                   .version = {.branch = branch, .number = version, .size = manifest.size}};
    pennon_status status = stage(&self, location, error);
    if (status == PENNON_OK) status = publish(&self, outcome, error);
    if (self.staged && (*outcome == PN_EXISTS || *outcome == PN_NOT_CREATED)) {
        pennon_status ignored = pn_store_delete(store, &self.staged, 1, NULL);
        (void)ignored;
    }
    pn_arena_release(&self.arena);
    return pn_error_add_context(error, status, "version %" PRIu64 " of table '%s'", version,
                                pn_id_print(entry->id).text);
}
