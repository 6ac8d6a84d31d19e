/* A cleanup takes no lock, and may stop at any point. The order of its steps keeps that safe:
 *
 *   1. List the files. One that appears later cannot be deleted.
 *   2. Mark what the versions of all branches name, and spare the versions that are claimed.
 *   3. Replace the version hint, and delete the manifests.
 *   4. Look for claims and versions again. Whoever makes a claim checks afterwards that its version
 *      exists, so one of the two sees the other.
 *   5. Delete the files that only those manifests named, and the old ones that none did. */
#include "write/maintenance/cleanup.h"

#include "runtime/cancel_scope.h"
#include "runtime/parallel.h"
#include "storage/location.h"
#include "table/refs.h"
#include "write/maintenance/claims.h"
#include "write/publish.h"

/* How long a write may take. Lance's cleanup allows the same. */
#define GRACE_NS ((uint64_t)7 * 24 * 3600 * 1000000000)

enum { READ_AT_ONCE = 16, DELETED_AT_ONCE = 1000, MOST_LISTINGS = 8 };

typedef struct cleanup {
    const pn_branch *branch;
    pn_inventory *inventory;
    bool is_dry;
    uint64_t keep_versions;
    int64_t expired_ns, abandoned_ns; /* the latest times that count as old */
    uint64_t latest;                  /* when the files were listed */
    pn_arena arena;
    pn_buffer files[READ_AT_ONCE];
} cleanup;

/* Some manifests that are read together. One that another cleanup has removed has no location. */
typedef struct reading {
    cleanup *owner;
    size_t count;
    pn_manifest manifests[READ_AT_ONCE];
} reading;

static pennon_status read_one(void *user, size_t item, pennon_error *error) {
    reading *self = user;
    pn_manifest *manifest = &self->manifests[item];
    pn_buffer *file = &self->owner->files[item];
    const char *location = manifest->location;
    manifest->location = NULL;
    pennon_status status =
        pn_store_read_all(self->owner->branch->store, location, NULL, file, error);
    if (status != PENNON_OK) return status == PENNON_NOT_FOUND ? PENNON_OK : status;
    status = pn_manifest_parse(pn_buffer_bytes(file), manifest, error);
    manifest->location = location;
    return pn_error_add_context(error, status, "%s", pn_location_name(location).text);
}

static pennon_status read_all(reading *self, pennon_error *error) {
    const pn_branch *branch = self->owner->branch;
    PN_TRY(pn_cancel_scope_check(error));
    if (pn_location_is_remote(branch->directory))
        return pn_parallel_for(branch->context->waiting_pool, self->count, read_one, self, error);
    for (size_t i = 0; i < self->count; i++) PN_TRY(read_one(self, i, error));
    return PENNON_OK;
}

static pennon_status mark(cleanup *self, const pn_manifest *manifest, pn_file_use use,
                          pennon_error *error) {
    if (!manifest->location) return PENNON_OK;
    const pennon_status status = pn_inventory_mark(self->inventory, manifest, use, error);
    return pn_error_add_context(error, status, "%s", pn_location_name(manifest->location).text);
}

static pennon_status locate(cleanup *self, const pn_listed_file *file, const char **out,
                            pennon_error *error) {
    return pn_location_join(&self->arena, self->branch->directory, pn_bytes_of(file->path), out,
                            error);
}

/* A version's age counts from when it ceased to be the latest, since until then a read or a write
 * could begin on it. So they are visited from the newest down. */
static pennon_status mark_own_versions(cleanup *self, pennon_error *error) {
    int64_t superseded_ns = INT64_MAX, committed_ns = INT64_MAX;
    uint64_t previous = 0, seen = 0;
    for (size_t left = self->inventory->manifest_count; left;) {
        reading some = {self, .count = pn_min(left, READ_AT_ONCE)};
        for (size_t i = 0; i < some.count; i++)
            PN_TRY(locate(self, &self->inventory->files[left - 1 - i], &some.manifests[i].location,
                          error));
        PN_TRY(read_all(&some, error));
        for (size_t i = 0; i < some.count; i++) {
            const pn_manifest *manifest = &some.manifests[i];
            pn_listed_file *file = &self->inventory->files[--left];
            file->use = PN_FILE_NEEDED;
            if (!manifest->location) continue;
            if (file->version && file->version != manifest->version)
                return pn_corrupt(error, "%s describes version %" PRIu64 " instead of %" PRIu64,
                                  pn_location_name(manifest->location).text, manifest->version,
                                  file->version);
            if (file->version != previous) superseded_ns = committed_ns;
            seen += file->version && file->version != previous;
            if (file->version && seen > self->keep_versions && superseded_ns <= self->expired_ns)
                file->use = PN_FILE_EXPIRED;
            previous = file->version;
            committed_ns = manifest->committed_ns ? manifest->committed_ns : file->modified_ns;
            PN_TRY(mark(self, manifest, file->use, error));
        }
    }
    return PENNON_OK;
}

typedef struct listing {
    reading some;
    const char *directory;
    uint64_t known; /* versions up to this one are passed over */
    bool has_missed;
} listing;

static pennon_status keep_listed(listing *self, pennon_error *error) {
    PN_TRY(read_all(&self->some, error));
    for (size_t i = 0; i < self->some.count; i++) {
        self->has_missed |= !self->some.manifests[i].location;
        PN_TRY(mark(self->some.owner, &self->some.manifests[i], PN_FILE_NEEDED, error));
    }
    self->some.count = 0;
    return PENNON_OK;
}

static pennon_status keep_name(void *user, const char *name, pennon_error *error) {
    listing *self = user;
    const char *suffix = strrchr(name, '.');
    const uint64_t version = pn_version_of_name(name);
    if (!suffix || strcmp(suffix, ".manifest") != 0 || (version && version <= self->known))
        return PENNON_OK;
    PN_TRY(pn_location_join(&self->some.owner->arena, self->directory, pn_bytes_of(name),
                            &self->some.manifests[self->some.count++].location, error));
    return self->some.count == READ_AT_ONCE ? keep_listed(self, error) : PENNON_OK;
}

/* Marks as needed all that a branch's versions after `known` name. Where another cleanup has just
 * removed one, its successor may be missing from the listing. */
static pennon_status keep_history(cleanup *self, const char *directory, uint64_t known,
                                  pennon_error *error) {
    listing found = {.some.owner = self, .known = known};
    PN_TRY(pn_location_join(&self->arena, directory, pn_bytes_of("_versions"), &found.directory,
                            error));
    for (int attempt = 0; attempt < MOST_LISTINGS; attempt++) {
        found.has_missed = false;
        PN_TRY(pn_store_list(self->branch->store, found.directory, keep_name, &found, error));
        PN_TRY(keep_listed(&found, error));
        if (!found.has_missed) return PENNON_OK;
    }
    return pn_fail(error, PENNON_CONFLICT,
                   "the versions in %s keep vanishing, as when another cleanup is at work",
                   pn_location_name(found.directory).text);
}

typedef struct branch_names {
    pn_arena *arena;
    pn_buffer names;
} branch_names;

/* A branch that is being created or deleted may have versions and no ref. */
static pennon_status add_branch_of(void *user, const pn_file_info *file, pennon_error *error) {
    branch_names *found = user;
    const char *slash = strrchr(file->path, '/');
    const size_t folder = strlen("/_versions"), size = slash ? (size_t)(slash - file->path) : 0;
    if (size <= folder || memcmp(slash - folder, "/_versions", folder) != 0) return PENNON_OK;
    const char *name = pn_arena_copy(found->arena, file->path, size - folder);
    return name ? pn_buffer_append(&found->names, (const void *)&name, sizeof name, error)
                : pn_out_of_memory(error);
}

static pennon_status keep_branches_in(cleanup *self, branch_names *found, pennon_error *error) {
    const pn_branch *own = self->branch;
    const pn_table table = {own->store, &self->arena, own->uri};
    const char *directory;
    pn_names names;
    PN_TRY(pn_ref_names(&table, PN_BRANCH, &names, error));
    PN_TRY(pn_buffer_append(&found->names, (const void *)names.names, names.count * sizeof(char *),
                            error));
    PN_TRY(pn_location_join(&self->arena, own->uri, pn_bytes_of("tree"), &directory, error));
    PN_TRY(pn_store_walk(own->store, directory, add_branch_of, found, error));
    names = (pn_names){(const char **)found->names.data, found->names.size / sizeof(char *)};
    pn_names_sort(names);
    for (size_t i = 0; i < names.count; i++) {
        if (i && strcmp(names.names[i], names.names[i - 1]) == 0) continue;
        PN_TRY(pn_branch_directory(&table, names.names[i], &directory, error));
        if (strcmp(directory, own->directory) != 0) PN_TRY(keep_history(self, directory, 0, error));
    }
    return own->name ? keep_history(self, own->uri, 0, error) : PENNON_OK;
}

static pennon_status keep_other_branches(cleanup *self, pennon_error *error) {
    branch_names found = {.arena = &self->arena};
    const pennon_status status = keep_branches_in(self, &found, error);
    pn_buffer_release(&found.names);
    return status;
}

typedef pennon_status (*claim_fn)(cleanup *self, pn_listed_file *manifest, pennon_error *error);

static pennon_status spare(cleanup *self, pn_listed_file *manifest, pennon_error *error) {
    reading one = {self, .count = 1};
    manifest->use = PN_FILE_NEEDED;
    PN_TRY(locate(self, manifest, &one.manifests->location, error));
    PN_TRY(read_all(&one, error));
    return mark(self, one.manifests, PN_FILE_NEEDED, error);
}

static pennon_status give_up(cleanup *self, pn_listed_file *manifest, pennon_error *error) {
    (void)self;
    return pn_fail(error, PENNON_CONFLICT,
                   "version %" PRIu64 " was tagged, branched from or restored while it was being "
                   "removed, so the files of all removed versions have been kept",
                   manifest->version);
}

/* Calls `meet` for each expired version that is claimed. */
static pennon_status check_claims(cleanup *self, claim_fn meet, pennon_error *error) {
    pn_buffer found = {0};
    pennon_status status =
        pn_claims_read(self->branch, self->inventory, self->abandoned_ns, &found, error);
    const uint64_t *claimed = (const uint64_t *)found.data;
    for (size_t c = 0; c < found.size / sizeof *claimed; c++) {
        for (size_t i = 0; i < self->inventory->manifest_count && status == PENNON_OK; i++) {
            pn_listed_file *file = &self->inventory->files[i];
            if (file->version == claimed[c] && file->use == PN_FILE_EXPIRED)
                status = meet(self, file, error);
        }
    }
    pn_buffer_release(&found);
    return status;
}

/* A store that gives a file no time may have been given it a moment ago. */
static bool is_garbage(const cleanup *self, const pn_listed_file *file) {
    if (file->use != PN_FILE_UNNAMED) return file->use == PN_FILE_EXPIRED;
    return file->modified_ns > 0 && file->modified_ns <= self->abandoned_ns;
}

static pennon_status delete_garbage(cleanup *self, size_t first, size_t end, pennon_error *error) {
    const char *locations[DELETED_AT_ONCE];
    while (first < end && !self->is_dry) {
        size_t count = 0;
        for (; first < end && count < DELETED_AT_ONCE; first++) {
            const pn_listed_file *file = &self->inventory->files[first];
            if (is_garbage(self, file)) PN_TRY(locate(self, file, &locations[count++], error));
        }
        PN_TRY(pn_cancel_scope_check(error));
        if (count) PN_TRY(pn_store_delete(self->branch->store, locations, count, error));
    }
    return PENNON_OK;
}

static pennon_status note_entry(void *is_empty, const char *name, pennon_error *error) {
    (void)name, (void)error;
    *(bool *)is_empty = false;
    return PENNON_OK;
}

/* Those of indexes and of blobs. An object store has none. */
static pennon_status delete_empty_directories(cleanup *self, pennon_error *error) {
    if (self->is_dry || pn_location_is_remote(self->branch->directory)) return PENNON_OK;
    for (size_t i = 0; i < self->inventory->count; i++) {
        const pn_listed_file *file = &self->inventory->files[i];
        const char *end = strrchr(file->path, '/'), *directory;
        if (end == strchr(file->path, '/') || !is_garbage(self, file)) continue;
        const pn_bytes path = {(const uint8_t *)file->path, (size_t)(end - file->path)};
        bool is_empty = true;
        PN_TRY(pn_location_join(&self->arena, self->branch->directory, path, &directory, error));
        PN_TRY(pn_store_list(self->branch->store, directory, note_entry, &is_empty, error));
        if (is_empty) PN_TRY(pn_store_delete_tree(self->branch->store, directory, error));
    }
    return PENNON_OK;
}

static bool has_expired_version(const pn_inventory *inventory) {
    for (size_t i = 0; i < inventory->manifest_count; i++) {
        if (inventory->files[i].use == PN_FILE_EXPIRED) return true;
    }
    return false;
}

/* Lance looks for the latest version from the hint onwards, and a gap would end its search. */
static pennon_status remove_versions(cleanup *self, pennon_error *error) {
    if (self->is_dry || !has_expired_version(self->inventory)) return PENNON_OK;
    const pn_history history = pn_history_of_branch(self->branch, &self->arena);
    uint64_t latest;
    PN_TRY(pn_history_latest(&history, &latest, error));
    PN_TRY(pn_hint_secure(&history, pn_max(latest, self->latest), error));
    PN_TRY(delete_garbage(self, 0, self->inventory->manifest_count, error));
    return check_claims(self, give_up, error);
}

static pennon_status clean_up(cleanup *self, pennon_error *error) {
    const pn_branch *branch = self->branch;
    pn_inventory *inventory = self->inventory;
    PN_TRY(pn_inventory_take(branch, inventory, error));
    if (inventory->manifest_count)
        self->latest = inventory->files[inventory->manifest_count - 1].version;
    if (self->latest == 0)
        return pn_not_found(error, "it has no versions any more: it has been dropped or moved");
    PN_TRY(mark_own_versions(self, error));
    PN_TRY(keep_other_branches(self, error));
    PN_TRY(check_claims(self, spare, error));
    PN_TRY(remove_versions(self, error));
    PN_TRY(keep_history(self, branch->directory, self->latest, error));
    PN_TRY(delete_garbage(self, inventory->manifest_count, inventory->count, error));
    return delete_empty_directories(self, error);
}

static void keep_only_garbage(const cleanup *self) {
    pn_inventory *inventory = self->inventory;
    const size_t count = inventory->count;
    inventory->count = inventory->manifest_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_garbage(self, &inventory->files[i])) continue;
        inventory->manifest_count += inventory->files[i].role == PN_ROLE_MANIFEST;
        inventory->files[inventory->count++] = inventory->files[i];
    }
}

pennon_status pn_cleanup(const pn_branch *branch, uint64_t older_than_ns, uint64_t keep_versions,
                         bool is_dry, pn_inventory *removed, pennon_error *error) {
    PN_TRY(pn_store_check_writable(branch->store, branch->uri, error));
    if (branch->registry)
        return pn_unsupported(
            error, PENNON_REASON_FEATURE_FLAG,
            "the catalog manages this table's versions, and Pennon " PENNON_VERSION
            " does not clean up such a table");
    const int64_t now_ns = pn_commit_time_ns();
    older_than_ns = pn_min(older_than_ns, INT64_MAX);
    cleanup self = {.branch = branch,
                    .inventory = removed,
                    .is_dry = is_dry,
                    .keep_versions = keep_versions,
                    .expired_ns = now_ns - (int64_t)older_than_ns,
                    .abandoned_ns = now_ns - (int64_t)pn_max(older_than_ns, GRACE_NS)};
    const pennon_status status = clean_up(&self, error);
    if (status == PENNON_OK) keep_only_garbage(&self);
    for (size_t i = 0; i < READ_AT_ONCE; i++) pn_buffer_release(&self.files[i]);
    pn_arena_release(&self.arena);
    if (status == PENNON_CANCELLED)
        return pn_fail(error, status,
                       "the cleanup was cancelled; each version that is left is whole");
    return pn_error_add_context(error, status, "cleaning up %s",
                                pn_location_name(branch->directory).text);
}
