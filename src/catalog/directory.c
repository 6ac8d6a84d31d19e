/* A Lance directory namespace:
 *
 *   __manifest/                      names tables and namespaces at any depth, and comes first
 *   NAME.lance/                      a table of the root namespace, unless it is empty or has
 *   NAME.lance/.lance-deregistered */
#include "catalog/directory.h"

#include "storage/location.h"

pennon_status pn_directory_open_store(const pn_lookup *lookup, pn_store **out,
                                      pennon_error *error) {
    PN_TRY(pn_store_create(NULL, lookup->storage.items, lookup->storage.count, out, error));
    return pn_store_check(*out, pn_directory_root(lookup), error);
}

typedef struct markers {
    bool has_files, is_deregistered;
} markers;

static pennon_status note_marker(void *user, const char *name, pennon_error *error) {
    (void)error;
    markers *seen = user;
    seen->has_files = true;
    seen->is_deregistered |= strcmp(name, PN_DEREGISTERED) == 0;
    return PENNON_OK;
}

pennon_status pn_directory_find_flat(const pn_lookup *lookup, pn_store *store, const char *name,
                                     const char **location, pennon_error *error) {
    if (strchr(name, '/')) return PENNON_OK;
    const char *leaf = pn_arena_format(lookup->arena, "%s" PN_TABLE_SUFFIX, name), *directory;
    if (!leaf) return pn_out_of_memory(error);
    PN_TRY(pn_location_join(lookup->arena, pn_directory_root(lookup), pn_bytes_of(leaf), &directory,
                            error));
    markers seen = {0};
    PN_TRY(pn_store_list(store, directory, note_marker, &seen, error));
    if (seen.has_files && !seen.is_deregistered) *location = directory;
    return PENNON_OK;
}

typedef struct search {
    const pn_lookup *table;
    const char **location;
} search;

static pennon_status match_table(void *user, const pn_catalog_object *object, pennon_error *error) {
    const search *self = user;
    const pn_lookup *table = self->table;
    if (!object->is_table || !pn_bytes_equal(object->name, pn_bytes_of(pn_id_name(table->id))))
        return PENNON_OK;
    return pn_location_join(table->arena, pn_directory_root(table), object->location,
                            self->location, error);
}

static pennon_status describe(const pn_lookup *table, pn_description *out, pennon_error *error) {
    if (pn_directory_uses(table, PN_CATALOG_MANIFEST_ENABLED))
        PN_TRY(pn_directory_manifest_visit(table, pn_id_parent(table->id), match_table,
                                           &(search){table, &out->location}, error));
    if (out->location || table->id.count > 1 ||
        !pn_directory_uses(table, PN_CATALOG_LISTING_ENABLED))
        return PENNON_OK;
    pn_store *store;
    pennon_status status = pn_directory_open_store(table, &store, error);
    if (status == PENNON_OK)
        status = pn_directory_find_flat(table, store, pn_id_name(table->id), &out->location, error);
    pn_store_close(store);
    return status;
}

typedef struct listing {
    const pn_lookup *space;
    pn_object_kind kind;
    json_t **set;
    pn_store *store;
    bool has_entries;
} listing;

static pennon_status add_object(void *user, const pn_catalog_object *object, pennon_error *error) {
    listing *self = user;
    if (object->is_table != (self->kind == PN_TABLES)) return PENNON_OK;
    const char *name = pn_arena_copy(self->space->arena, object->name.data, object->name.size);
    if (!name) return pn_out_of_memory(error);
    return pn_set_add(self->set, name, error);
}

static pennon_status add_flat(void *user, const char *leaf, pennon_error *error) {
    listing *self = user;
    self->has_entries = true;
    size_t size = strlen(leaf) - pn_min(strlen(leaf), strlen(PN_TABLE_SUFFIX));
    if (self->kind != PN_TABLES || size == 0 || strcmp(leaf + size, PN_TABLE_SUFFIX) != 0)
        return PENNON_OK;
    const char *name = pn_arena_copy(self->space->arena, leaf, size), *location = NULL;
    if (!name) return pn_out_of_memory(error);
    if (json_object_get(*self->set, name)) return PENNON_OK;
    PN_TRY(pn_directory_find_flat(self->space, self->store, name, &location, error));
    return location ? pn_set_add(self->set, name, error) : PENNON_OK;
}

static pennon_status list_root(listing *self, pennon_error *error) {
    const char *root = pn_directory_root(self->space);
    PN_TRY(pn_store_list(self->store, root, add_flat, self, error));
    int64_t changed_ns;
    if (self->has_entries || pn_location_is_remote(root) ||
        pn_store_changed(self->store, root, &changed_ns, NULL) != PENNON_NOT_FOUND)
        return PENNON_OK;
    return pn_not_found(error, "there is no catalog at %s: no such directory", root);
}

static pennon_status list(const pn_lookup *space, pn_object_kind kind, json_t **set,
                          pn_api_result *result, pennon_error *error) {
    (void)result;
    listing self = {.space = space, .kind = kind, .set = set};
    if (pn_directory_uses(space, PN_CATALOG_MANIFEST_ENABLED))
        PN_TRY(pn_directory_manifest_visit(space, space->id, add_object, &self, error));
    if (space->id.count || !pn_directory_uses(space, PN_CATALOG_LISTING_ENABLED)) return PENNON_OK;
    pennon_status status = pn_directory_open_store(space, &self.store, error);
    if (status == PENNON_OK) status = list_root(&self, error);
    pn_store_close(self.store);
    return status;
}

const pn_catalog_kind pn_directory_catalog = {
    .name = "dir",
    .describe = describe,
    .list = list,
    .declare = pn_directory_declare,
    .drop = pn_directory_drop,
    .create_namespace = pn_directory_create_namespace,
    .drop_namespace = pn_directory_drop_namespace,
};
