/* Changing a directory catalog. A table of the root lies in NAME.lance, where a listing finds it
 * also without a row in __manifest; any other lies under a new name, and needs its row. */
#include "base/uuid.h"
#include "catalog/directory.h"
#include "storage/location.h"

/* In the file that hides a table, this says that a drop is under way, which anyone may finish. */
#define DROPPING "dropping"

typedef struct change {
    const pn_lookup *lookup;
    pn_store *store;
    const char *directory; /* the table's */
    pn_buffer files;       /* locations */
} change;

static pennon_status inside(const change *self, const char *name, const char **out,
                            pennon_error *error) {
    return pn_location_join(self->lookup->arena, self->directory, pn_bytes_of(name), out, error);
}

static pennon_status note_file(void *user, const pn_file_info *file, pennon_error *error) {
    change *self = user;
    if (strcmp(file->path, PN_DEREGISTERED) == 0) return PENNON_OK;
    const char *location;
    PN_TRY(inside(self, file->path, &location, error));
    return pn_buffer_append(&self->files, &location, sizeof location, error);
}

static pennon_status delete_subdirectory(void *user, const char *name, pennon_error *error) {
    const change *self = user;
    if (strcmp(name, PN_DEREGISTERED) == 0) return PENNON_OK;
    const char *location;
    PN_TRY(inside(self, name, &location, error));
    return pn_store_delete_tree(self->store, location, error);
}

/* The marker goes last, so that half a table is never listed. */
static pennon_status delete_hidden(change *self, pennon_error *error) {
    PN_TRY(pn_store_walk(self->store, self->directory, note_file, self, error));
    PN_TRY(pn_store_delete(self->store, (const char *const *)self->files.data,
                           self->files.size / sizeof(char *), error));
    PN_TRY(pn_store_list(self->store, self->directory, delete_subdirectory, self, error));
    return pn_store_delete_tree(self->store, self->directory, error);
}

typedef enum hiding { SHOWN, KEPT, DROPPED } hiding;

static pennon_status read_marker(const change *self, hiding *out, pennon_error *error) {
    const char *marker;
    PN_TRY(inside(self, PN_DEREGISTERED, &marker, error));
    pn_buffer content = {0};
    pennon_status status = pn_store_read_all(self->store, marker, NULL, &content, error);
    *out = pn_bytes_equal(pn_buffer_bytes(&content), pn_bytes_of(DROPPING)) ? DROPPED : KEPT;
    pn_buffer_release(&content);
    if (status != PENNON_NOT_FOUND) return status;
    *out = SHOWN;
    return PENNON_OK;
}

static pennon_status hide(const change *self, pennon_error *error) {
    const char *marker;
    PN_TRY(inside(self, PN_DEREGISTERED, &marker, error));
    return pn_store_put(self->store, marker, pn_bytes_of(DROPPING), error);
}

static pennon_status begin(change *self, pennon_error *error) {
    PN_TRY(pn_directory_open_store(self->lookup, &self->store, error));
    return pn_store_check_writable(self->store, pn_directory_root(self->lookup), error);
}

static pennon_status end(change *self, pennon_status status) {
    pn_buffer_release(&self->files);
    pn_store_close(self->store);
    return status;
}

static bool is_flat(const pn_lookup *table) {
    return table->id.count == 1 && pn_directory_uses(table, PN_CATALOG_LISTING_ENABLED) &&
           !strpbrk(pn_id_name(table->id), "/\\");
}

static pennon_status need_manifest(const pn_lookup *lookup, pennon_error *error) {
    if (pn_directory_uses(lookup, PN_CATALOG_MANIFEST_ENABLED)) return PENNON_OK;
    return pn_invalid(error, "with manifest_enabled=false, a directory catalog has only tables in "
                             "its root, without slashes in their names");
}

/* Eight random digits, and as much of the name as any file system takes. */
static pennon_status name_directory(const pn_lookup *table, const char **out, pennon_error *error) {
    enum { LONGEST_NAME = 100 };
    pn_text name = {0};
    if (is_flat(table)) {
        pn_text_format(&name, "%s" PN_TABLE_SUFFIX, pn_id_name(table->id));
    } else {
        uint8_t random[PN_UUID_BYTES];
        PN_TRY(pn_uuid_generate(random, error));
        pn_text_format(&name, "%.8s", pn_uuid_print(random).text);
        for (size_t i = 0; i < table->id.count; i++) {
            const char *part = table->id.parts[i];
            if (!strpbrk(part, "/\\") && name.size + strlen(part) < LONGEST_NAME)
                pn_text_format(&name, "%s%s", i ? "$" : "_", part);
        }
    }
    return pn_text_store(&name, table->arena, out, error);
}

static pennon_status clear_place(change *self, pennon_error *error) {
    hiding state;
    PN_TRY(read_marker(self, &state, error));
    if (state == KEPT)
        return pn_invalid(error, "%s holds a deregistered table; move or delete it first",
                          pn_location_name(self->directory).text);
    return state == DROPPED ? delete_hidden(self, error) : PENNON_OK;
}

static pennon_status declare(change *self, pn_description *out, pennon_error *error) {
    const pn_lookup *table = self->lookup;
    const char *name, *marker;
    PN_TRY(begin(self, error));
    PN_TRY(name_directory(table, &name, error));
    PN_TRY(pn_location_join(table->arena, pn_directory_root(table), pn_bytes_of(name),
                            &self->directory, error));
    PN_TRY(is_flat(table) ? clear_place(self, error) : need_manifest(table, error));
    bool exists = false;
    if (pn_directory_uses(table, PN_CATALOG_MANIFEST_ENABLED))
        PN_TRY(pn_directory_manifest_add(table, name, is_flat(table), &exists, error));
    if (exists) return PENNON_OK;
    PN_TRY(inside(self, ".lance-reserved", &marker, error));
    PN_TRY(pn_store_put(self->store, marker, pn_bytes_of("reserved"), error));
    out->location = self->directory;
    return PENNON_OK;
}

pennon_status pn_directory_declare(const pn_lookup *table, pn_description *out,
                                   pennon_error *error) {
    change self = {.lookup = table};
    return end(&self, declare(&self, out, error));
}

/* Sets self->directory if NAME.lance is a table, or what an interrupted drop has left of one. */
static pennon_status find_flat(change *self, pennon_error *error) {
    const pn_lookup *table = self->lookup;
    const char *name, *shown = NULL;
    PN_TRY(pn_directory_find_flat(table, self->store, pn_id_name(table->id), &shown, error));
    PN_TRY(name_directory(table, &name, error));
    PN_TRY(pn_location_join(table->arena, pn_directory_root(table), pn_bytes_of(name),
                            &self->directory, error));
    hiding state = SHOWN;
    if (!shown) PN_TRY(read_marker(self, &state, error));
    if (!shown && state != DROPPED) self->directory = NULL;
    return PENNON_OK;
}

static pennon_status drop(change *self, bool *existed, pennon_error *error) {
    const pn_lookup *table = self->lookup;
    PN_TRY(begin(self, error));
    if (pn_directory_uses(table, PN_CATALOG_MANIFEST_ENABLED))
        PN_TRY(pn_directory_manifest_remove(table, &self->directory, error));
    if (!self->directory && is_flat(table)) PN_TRY(find_flat(self, error));
    *existed = self->directory != NULL;
    if (!*existed) return PENNON_OK;
    PN_TRY(hide(self, error));
    return delete_hidden(self, error);
}

pennon_status pn_directory_drop(const pn_lookup *table, bool *existed, pennon_error *error) {
    change self = {.lookup = table};
    return end(&self, drop(&self, existed, error));
}

pennon_status pn_directory_create_namespace(const pn_lookup *space, bool *exists,
                                            pennon_error *error) {
    change self = {.lookup = space};
    PN_TRY(need_manifest(space, error));
    PN_TRY(end(&self, begin(&self, error)));
    return pn_directory_manifest_add(space, NULL, false, exists, error);
}

pennon_status pn_directory_drop_namespace(const pn_lookup *space, pennon_error *error) {
    change self = {.lookup = space};
    PN_TRY(need_manifest(space, error));
    PN_TRY(end(&self, begin(&self, error)));
    return pn_directory_manifest_remove_namespace(space, error);
}
