#include "catalog/entry.h"

#include <stdlib.h>

#include "storage/http/url.h"
#include "storage/location.h"
#include "table/dataset.h"

static pennon_status settle_location(const pn_lookup *table, pn_description *found,
                                     pennon_error *error) {
    if (found->location[0] != '/' && !strstr(found->location, ":/"))
        return pn_fail(error, PENNON_STORAGE,
                       "the catalog gives table '%s' a location that is not absolute",
                       pn_id_print(table->id).text);
    return pn_location_absolute(table->arena, found->location, &found->location, error);
}

static pennon_status fetch_credentials(void *user, pn_arena *arena, const pennon_option **options,
                                       size_t *count, pennon_error *error) {
    const pn_entry *entry = user;
    pn_description now;
    pn_lookup lookup = pn_entry_lookup(entry, arena);
    pennon_status status = pn_catalog_describe(&lookup, &now, error);
    /* To a reader, "not found" would mean the file that it asked for. */
    if (status == PENNON_NOT_FOUND && error) error->status = PENNON_STORAGE;
    PN_TRY(status == PENNON_NOT_FOUND ? PENNON_STORAGE : status);
    PN_TRY(settle_location(&lookup, &now, error));
    if (strcmp(now.location, entry->location) != 0)
        return pn_fail(error, PENNON_STORAGE, "table '%s' has moved to %s; open it again",
                       pn_id_print(entry->id).text, pn_location_name(now.location).text);
    *options = now.vended.items;
    *count = now.vended.count;
    return PENNON_OK;
}

static pennon_status list_versions(void *user, const char *branch, pn_arena *scratch,
                                   pn_buffer *versions, pennon_error *error) {
    pn_lookup lookup = pn_entry_lookup(user, scratch);
    json_t *set = NULL;
    pennon_status status = lookup.catalog->kind->list_versions(&lookup, branch, &set, error);
    for (void *at = json_object_iter(set); at && status == PENNON_OK;
         at = json_object_iter_next(set, at)) {
        int64_t version = strtoll(json_object_iter_key(at), NULL, 10);
        if (version > 0) status = pn_buffer_append(versions, &version, sizeof version, error);
    }
    json_decref(set);
    return status;
}

/* What follows `directory` in `path`, where a leading slash means nothing; or NULL. */
static const char *below(const char *path, const char *directory) {
    directory += directory[0] == '/';
    const char *rest = pn_without_prefix(path + (path[0] == '/'), directory);
    return !rest || !directory[0] ? rest : pn_without_prefix(rest, "/");
}

/* Servers give a URI, a path from the root of the store, or one from the table's. Whichever it is,
 * the manifest must lie within the table. */
static pennon_status locate_manifest(const char *table, const char *given, pn_arena *arena,
                                     const char **out, pennon_error *error) {
    bool is_remote = pn_location_is_remote(table);
    bool is_absolute = given[0] == '/' || strstr(given, ":/");
    if (strstr(given, ":/")) {
        PN_TRY(pn_location_absolute(arena, given, &given, error));
        if (is_remote && pn_url_same_origin(given, table)) given = pn_url_path(given);
    }
    char *root = pn_arena_strdup(arena, is_remote ? pn_url_path(table) : table);
    char *decoded = pn_arena_strdup(arena, given);
    if (!root || !decoded) return pn_out_of_memory(error);
    if (is_remote) pn_percent_decode(root);
    pn_percent_decode(decoded);
    const char *relative = below(given, root);
    if (!relative) relative = below(decoded, root);
    if (!relative && is_absolute)
        return pn_corrupt(error, "the catalog names a manifest outside the table: %s",
                          pn_location_name(given).text);
    return pn_location_join(arena, table, pn_bytes_of(relative ? relative : given), out, error);
}

static pennon_status find_version(void *user, const char *branch, pn_arena *scratch,
                                  uint64_t *version, const char **location, pennon_error *error) {
    const pn_entry *entry = user;
    pn_lookup lookup = pn_entry_lookup(entry, scratch);
    const char *path;
    PN_TRY(entry->catalog->kind->find_version(&lookup, branch, version, &path, error));
    return locate_manifest(entry->location, path, scratch, location, error);
}

static void close_entry(void *user) {
    pn_entry *entry = user;
    if (!entry) return;
    pennon_catalog_close(entry->catalog);
    pn_arena_release(&entry->arena);
    pn_free(entry);
}

static pennon_status copy_request(pn_entry *entry, const pennon_open_options *options,
                                  pennon_error *error) {
    pn_id id = {options->table_id, options->table_id_count};
    if (id.count == 0) return pn_invalid(error, "a catalog needs the name of a table");
    PN_TRY(pn_id_check(id, error));
    const char **parts = PN_NEW(&entry->arena, const char *, id.count);
    if (!parts) return pn_out_of_memory(error);
    for (size_t i = 0; i < id.count; i++) {
        parts[i] = pn_arena_strdup(&entry->arena, id.parts[i]);
        if (!parts[i]) return pn_out_of_memory(error);
    }
    entry->id = (pn_id){parts, id.count};
    pn_option_list given = {options->storage_options, options->storage_option_count};
    PN_TRY(pn_options_copy(&entry->arena, given, &entry->options, error));
    return pn_options_layer(&entry->arena, entry->catalog->storage, entry->options, &entry->storage,
                            error);
}

/* Asks the catalog. The caller ends *out, also after a failure. */
static pennon_status resolve(const pennon_open_options *options, bool may_declare,
                             pn_manifest_editor editor, pn_entry **out, pn_description *table,
                             pennon_error *error) {
    pn_entry *entry = *out = pn_calloc(1, sizeof *entry);
    if (!entry) return pn_out_of_memory(error);
    entry->catalog = options->catalog;
    pn_refs_add(&entry->catalog->refs);
    PN_TRY(copy_request(entry, options, error));
    pn_lookup lookup = pn_entry_lookup(entry, &entry->arena);
    lookup.editor = editor;
    PN_TRY(may_declare ? pn_catalog_declare(&lookup, table, error)
                       : pn_catalog_describe(&lookup, table, error));
    PN_TRY(settle_location(&lookup, table, error));
    entry->location = table->location;
    entry->callbacks = (pn_registry){list_versions, find_version, entry};
    entry->registry = table->manages_versions ? &entry->callbacks : NULL;
    return PENNON_OK;
}

static pn_vendor vendor_of(pn_entry *entry) {
    return (pn_vendor){fetch_credentials, close_entry, entry};
}

pennon_status pn_entry_open(const pennon_open_options *options, const pn_entry **entry,
                            pn_snapshot **out, pennon_error *error) {
    pn_entry *made;
    pn_description table;
    pennon_status status = resolve(options, false, NULL, &made, &table, error);
    if (status == PENNON_OK && table.is_only_declared)
        status = pn_not_found(error, "table '%s': it is declared, but has no data yet",
                              pn_id_print(made->id).text);
    if (status != PENNON_OK) {
        close_entry(made);
        return status;
    }
    pennon_open_options resolved = *options;
    resolved.storage_options = made->storage.items;
    resolved.storage_option_count = made->storage.count;
    const pn_listed listed = {table.vended.items, table.vended.count, vendor_of(made),
                              made->registry};
    pn_id_label name = pn_id_print(made->id);
    status = pn_snapshot_open_listed(made->location, &resolved, &listed, out, error);
    if (status == PENNON_OK) *entry = made;
    return pn_error_add_context(error, status, "table '%s'", name.text);
}

void pn_entry_attach(const pn_entry *entry, pennon_dataset *dataset) {
    if (!entry) return;
    dataset->entry = entry;
    dataset->storage_options = entry->options.items;
    dataset->storage_option_count = entry->options.count;
}

pennon_status pn_entry_locate(const pennon_open_options *options, bool may_declare,
                              pn_manifest_editor editor, const pn_entry **entry, pn_store **store,
                              pennon_error *error) {
    *store = NULL;
    pn_entry *made;
    pn_description table;
    pennon_status status = resolve(options, may_declare, editor, &made, &table, error);
    if (status == PENNON_OK)
        status = pn_store_create(options->context, made->storage.items, made->storage.count, store,
                                 error);
    if (status != PENNON_OK) {
        close_entry(made);
        return status;
    }
    status = pn_store_vend(*store, table.vended.items, table.vended.count, vendor_of(made), error);
    if (status == PENNON_OK) status = pn_store_check(*store, made->location, error);
    if (status == PENNON_OK) status = pn_store_check_writable(*store, made->location, error);
    *entry = status == PENNON_OK ? made : NULL;
    if (status == PENNON_OK) return PENNON_OK;
    pn_store_close(*store);
    *store = NULL;
    return status;
}
