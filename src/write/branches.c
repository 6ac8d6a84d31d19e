/* A branch is its ref, which keeps a cleanup from its parent's files, and a history in tree/NAME/.
 * That starts with the parent's version, under the same number, and with a base path through which
 * it names the parent's files. The ref is created first and deleted first. */
#include "write/branches.h"

#include <stdio.h>
#include <time.h>

#include "format/flags.h"
#include "format/index.h"
#include "format/message.h"
#include "storage/location.h"
#include "table/versions.h"
#include "write/publish.h"
#include "write/rebase.h"
#include "write/ref_file.h"

/* What a branch's directory holds, apart from the branches whose names continue its own. The
 * versions come last, so that they mark a deletion that was cut short. */
static const char *const FOLDERS[] = {"data", "_deletions", "_indices", "_transactions",
                                      "_versions"};

/* The others name files in ways that get no base path here. */
static const pn_operation BRANCHING = {
    .action = "start a branch of",
    .writer_flags = PN_FLAGS_COPIED & ~(PN_FLAG_REUSE_TRANSITIONS | PN_FLAG_MANAGED_BLOBS),
};

static bool starts_with_folder(const char *path) {
    for (size_t i = 0; i < PN_COUNT(FOLDERS); i++) {
        const char *rest = pn_without_prefix(path, FOLDERS[i]);
        if (rest && (*rest == '/' || *rest == '\0')) return true;
    }
    return false;
}

/* As "a/data" does in the branch "a". */
static bool lies_in_folder(const char *name) {
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (starts_with_folder(slash + 1)) return true;
    }
    return false;
}

static pennon_status check_name(const char *name, pennon_error *error) {
    if (!name) return pn_invalid(error, "the branch's name is NULL");
    if (strcmp(name, "main") == 0)
        return pn_invalid(error, "the branch 'main' can be neither created nor deleted");
    return PENNON_OK;
}

static pennon_status check_new_name(const char *name, pennon_error *error) {
    PN_TRY(check_name(name, error));
    if (!pn_is_ref_name(name, true))
        return pn_invalid(
            error, "'%.200s' cannot name a branch: " PN_REF_NAME_RULE "; '/' may join several",
            name);
    if (lies_in_folder(name))
        return pn_invalid(
            error, "'%s' cannot name a branch: it would lie among the files of another", name);
    return PENNON_OK;
}

static pennon_status check_unmanaged(const pn_branch *table, pennon_error *error) {
    if (!table->registry) return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_FEATURE_FLAG,
                          "the catalog manages this table's versions, and Pennon " PENNON_VERSION
                          " neither creates nor deletes the branches of such a table");
}

typedef struct creation {
    const pn_snapshot *parent;
    pn_manifest manifest; /* the parent's */
    pn_table table;
    pn_history history;
    pn_target target; /* borrows all from the parent's */
    pn_publisher publisher;
    uint8_t uuid[PN_UUID_BYTES];
    bool has_made_ref;
} creation;

static pennon_status exists(const creation *self, pennon_error *error) {
    return pn_invalid(error, "the branch '%s' of %s already exists", self->target.branch.name,
                      pn_location_name(self->table.uri).text);
}

/* Lance tells branches of one name apart by a pair for each step from main: the version at which it
 * was taken, and a random number. */
static pennon_status identify(const creation *self, json_t **out, pennon_error *error) {
    json_t *parent = NULL;
    if (self->parent->branch)
        PN_TRY(pn_ref_file_read(&self->table, PN_BRANCH, self->parent->branch, &parent, error));
    json_t *steps = json_object_get(json_object_get(parent, "identifier"), "version_mapping");
    steps = json_is_array(steps) ? json_incref(steps) : json_array();
    json_decref(parent);
    char digits[2 * PN_UUID_BYTES + 1];
    for (size_t i = 0; i < PN_UUID_BYTES; i++)
        (void)snprintf(digits + 2 * i, 3, "%02x", self->uuid[i]);
    json_t *step = pn_json_add(json_array(), json_integer((json_int_t)self->parent->version));
    steps = pn_json_add(steps, pn_json_add(step, json_string(digits)));
    *out = pn_json_put(json_object(), "version_mapping", steps);
    return PENNON_OK;
}

static pennon_status create_ref(creation *self, pennon_error *error) {
    const pn_snapshot *parent = self->parent;
    const char *name = self->target.branch.name;
    json_t *identifier;
    PN_TRY(identify(self, &identifier, error));
    json_t *content = pn_json_put(json_object(), "identifier", identifier);
    content = pn_json_put(content, "parentBranch", pn_json_text(parent->branch));
    content = pn_json_put(content, "parentVersion", json_integer((json_int_t)parent->version));
    content = pn_json_put(content, "createAt", json_integer(time(NULL)));
    content = pn_json_put(content, "manifestSize", json_integer((json_int_t)parent->manifest.size));
    bool is_taken;
    PN_TRY(pn_ref_file_create(&self->table, PN_BRANCH, name, content, &is_taken, error));
    self->has_made_ref = !is_taken;
    if (!is_taken) return PENNON_OK;
    pn_ref ref;
    PN_TRY(pn_ref_read(&self->table, PN_BRANCH, name, &ref, error));
    if (pn_ref_is(ref, parent)) return PENNON_OK;
    /* Its creator may still be at work, so the name is not ours to take. */
    return pn_invalid(error,
                      "the branch '%s' of %s is half made, from version %" PRIu64
                      " of %s; create it again from that version, or delete it first",
                      name, pn_location_name(self->table.uri).text, ref.version,
                      ref.branch ? ref.branch : "main");
}

static pennon_status write_transaction(creation *self, pennon_error *error) {
    const pn_snapshot *parent = self->parent;
    pn_proto_writer out = pn_transaction_begin(parent->version, self->uuid);
    const size_t begun = pn_proto_begin(&out, PN_TRANSACTION_CLONE);
    pn_proto_put_uint(&out, PN_CLONE_IS_SHALLOW, true);
    if (parent->branch) pn_proto_put_text(&out, PN_CLONE_SOURCE_BRANCH, parent->branch);
    pn_proto_put_uint(&out, PN_CLONE_SOURCE_VERSION, parent->version);
    pn_proto_put_text(&out, PN_CLONE_SOURCE_LOCATION, parent->directory);
    pn_proto_put_text(&out, PN_CLONE_BRANCH, self->target.branch.name);
    pn_proto_end(&out, begun);
    return pn_publisher_set_transaction(&self->publisher, &out, parent->version, self->uuid, error);
}

static void put_base(pn_proto_writer *out, const pn_snapshot *parent, uint32_t id) {
    const size_t begun = pn_proto_begin(out, PN_MANIFEST_BASES);
    pn_proto_put_nonzero(out, PN_BASE_ID, id);
    if (parent->branch) pn_proto_put_text(out, PN_BASE_NAME, parent->branch);
    pn_proto_put_uint(out, PN_BASE_IS_TABLE, true);
    pn_proto_put_text(out, PN_BASE_LOCATION, parent->directory);
    pn_proto_end(out, begun);
}

static pennon_status draft_clone(const creation *self, pn_manifest_draft *draft,
                                 pennon_error *error) {
    const pn_snapshot *parent = self->parent;
    const uint32_t base = parent->base_count ? parent->bases[parent->base_count - 1].id + 1 : 0;
    *draft = pn_manifest_draft_of(&self->manifest);
    draft->version = parent->version;
    draft->left_out = PN_BIT(PN_MANIFEST_FRAGMENTS) | PN_BIT(PN_MANIFEST_BRANCH);
    draft->reader_flags |= PN_FLAG_BASE_PATHS;
    draft->writer_flags |= PN_FLAG_BASE_PATHS;
    pn_cursor in = pn_cursor_over(self->manifest.message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number == PN_MANIFEST_FRAGMENTS)
            pn_put_fragment_in_base(&draft->added, PN_MANIFEST_FRAGMENTS, field.bytes, base);
    }
    put_base(&draft->added, parent, base);
    pn_proto_put_text(&draft->added, PN_MANIFEST_BRANCH, self->target.branch.name);
    pn_bytes indexes;
    if (!parent->has_indexes || (pn_manifest_index_section(parent, &indexes) &&
                                 pn_put_indexes_in_base(&draft->indexes, indexes, base)))
        return PENNON_OK;
    return pn_corrupt(error, "the indexes of version %" PRIu64 " are malformed", parent->version);
}

static pennon_status check_vacant(const creation *self, pennon_error *error) {
    const char *name = self->target.branch.name;
    uint64_t latest;
    PN_TRY(pn_history_latest(&self->history, &latest, error));
    if (latest == 0) return PENNON_OK;
    pn_ref ref;
    pennon_status status = pn_ref_read(&self->table, PN_BRANCH, name, &ref, error);
    if (status != PENNON_NOT_FOUND) return status == PENNON_OK ? exists(self, error) : status;
    return pn_invalid(error, "%s holds what is left of a branch '%s'; delete that branch first",
                      pn_location_name(self->history.directory).text, name);
}

static pennon_status create(creation *self, pennon_dataset **out, pennon_error *error) {
    const pn_snapshot *parent = self->parent;
    if (!pn_uri_is_public(parent->directory))
        return pn_invalid(error, "a branch records the table's URI, so that may hold no user name "
                                 "or password; give those as storage options");
    PN_TRY(pn_manifest_of(parent, &self->manifest, error));
    PN_TRY(pn_change_check_table(&(pn_change){.operation = &BRANCHING}, parent, &self->manifest,
                                 error));
    PN_TRY(pn_uuid_generate(self->uuid, error));
    PN_TRY(check_vacant(self, error));
    PN_TRY(pn_base_check(parent, error));
    PN_TRY(create_ref(self, error));
    PN_TRY(pn_base_check(parent, error)); /* a cleanup may have begun before the ref was there */
    PN_TRY(write_transaction(self, error));
    pn_manifest_draft draft;
    pennon_status status = draft_clone(self, &draft, error);
    if (status == PENNON_OK)
        status = pn_publish(&self->publisher, &draft, parent->manifest_location, out, error);
    pn_manifest_draft_release(&draft);
    return status == PENNON_OK && !*out ? exists(self, error) : status;
}

/* Passes on the failure of a creation. The ref stays if another call has completed the branch. */
static pennon_status take_back_ref(const creation *self, pennon_status status,
                                   pennon_error *error) {
    const char *name = self->target.branch.name;
    uint64_t latest;
    if (pn_history_latest(&self->history, &latest, NULL) == PENNON_OK &&
        (latest || pn_ref_file_delete(&self->table, PN_BRANCH, name, NULL) == PENNON_OK))
        return status;
    pn_error_prefix(error, "the branch '%s' may be half made; create it again, or delete it", name);
    return pn_ref_in_doubt(status, error);
}

pennon_status pn_branch_create(const pn_target *parent, const char *name, pennon_dataset **out,
                               pennon_error *error) {
    *out = NULL;
    PN_TRY(check_new_name(name, error));
    PN_TRY(check_unmanaged(&parent->branch, error));
    pn_arena scratch = {0};
    creation self = {
        .parent = parent->base,
        .table = {parent->branch.store, &scratch, parent->branch.uri},
        .target = {.branch = parent->branch, .entry = parent->entry, .dataset = parent->dataset},
        .publisher = {.target = &self.target}};
    pn_branch *branch = &self.target.branch;
    branch->name = name;
    pennon_status status = pn_branch_directory(&self.table, name, &branch->directory, error);
    self.history = pn_history_of_branch(branch, &scratch);
    if (status == PENNON_OK) status = create(&self, out, error);
    if (status == PENNON_OK) pn_hint_replace(&self.history, parent->base->version);
    if (status != PENNON_OK && status != PENNON_OUTCOME_UNKNOWN && self.has_made_ref)
        status = take_back_ref(&self, status, error);
    pn_publisher_release(&self.publisher);
    pn_arena_release(&scratch);
    return status;
}

/* Sets *has_nested if another branch's name continues this one's. */
static pennon_status check_unneeded(const pn_table *table, pn_ref_kind kind, const char *name,
                                    bool *has_nested, pennon_error *error) {
    pn_names others;
    PN_TRY(pn_ref_names(table, kind, &others, error));
    for (size_t i = 0; i < others.count; i++) {
        const char *other = others.names[i], *rest = pn_without_prefix(other, name);
        if (kind == PN_BRANCH && rest && *rest == '\0') continue;
        pn_ref ref;
        pennon_status status = pn_ref_read(table, kind, other, &ref, error);
        if (status == PENNON_NOT_FOUND) continue; /* deleted since the listing */
        PN_TRY(status);
        const bool is_nested = kind == PN_BRANCH && rest && *rest == '/';
        *has_nested |= is_nested;
        if ((ref.branch && strcmp(ref.branch, name) == 0) ||
            (is_nested && starts_with_folder(rest + 1)))
            return pn_invalid(error, "the %s '%s' needs the branch '%s'; delete that %s first",
                              kind == PN_TAG ? "tag" : "branch", other, name,
                              kind == PN_TAG ? "tag" : "branch");
    }
    return PENNON_OK;
}

static pennon_status delete_files(const pn_table *table, const char *directory, bool is_shared,
                                  pennon_error *error) {
    for (size_t i = 0; i < PN_COUNT(FOLDERS); i++) {
        const char *folder;
        PN_TRY(pn_location_join(table->arena, directory, pn_bytes_of(FOLDERS[i]), &folder, error));
        PN_TRY(pn_store_delete_tree(table->store, folder, error));
    }
    return is_shared ? PENNON_OK : pn_store_delete_tree(table->store, directory, error);
}

/* Other writers allow more names than we do. These would lead to another branch's directory. */
static bool is_alias(const char *name) {
    for (const char *part = name;; part++) {
        const size_t size = strcspn(part, "/");
        if (strspn(part, ".") == size) return true;
        part += size;
        if (*part == '\0') return false;
    }
}

static pennon_status delete_branch(const pn_table *table, const char *name, pennon_error *error) {
    if (is_alias(name)) return check_new_name(name, error);
    bool has_nested = false;
    PN_TRY(check_unneeded(table, PN_TAG, name, &has_nested, error));
    PN_TRY(check_unneeded(table, PN_BRANCH, name, &has_nested, error));
    pn_history history = {table->store, table->arena, .branch = name};
    uint64_t latest;
    PN_TRY(pn_branch_directory(table, name, &history.directory, error));
    PN_TRY(pn_history_latest(&history, &latest, error));
    pennon_status status = pn_ref_file_delete(table, PN_BRANCH, name, error);
    if (status != PENNON_OK && !(status == PENNON_NOT_FOUND && latest)) return status;
    status = delete_files(table, history.directory, has_nested || lies_in_folder(name), error);
    status = pn_ref_in_doubt(status, error);
    return pn_error_add_context(
        error, status, "the branch '%s' is gone, but not all its files; delete it again", name);
}

pennon_status pn_branch_delete(const pn_branch *table, const char *name, pennon_error *error) {
    PN_TRY(check_name(name, error));
    PN_TRY(check_unmanaged(table, error));
    pn_arena scratch = {0};
    pennon_status status =
        delete_branch(&(pn_table){table->store, &scratch, table->uri}, name, error);
    pn_arena_release(&scratch);
    return status;
}
