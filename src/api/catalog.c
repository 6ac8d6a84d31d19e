/* Changing what a catalog holds. */
#include "catalog/catalog.h"

#include "write/directory_editor.h"

typedef pennon_status (*change_fn)(const pn_lookup *lookup, bool is_lenient, pennon_error *error);

static pennon_status change(change_fn run, pennon_catalog *catalog, pn_id id, int is_lenient,
                            pennon_error *error) {
    PN_TRY(pn_id_check(id, error));
    pn_arena arena = {0};
    const pn_lookup lookup = {.catalog = catalog,
                              .arena = &arena,
                              .id = id,
                              .storage = catalog->storage,
                              .editor = pn_edit_directory_manifest};
    pennon_status status = run(&lookup, is_lenient != 0, error);
    pn_arena_release(&arena);
    return status;
}

pennon_status pennon_catalog_create_namespace(pennon_catalog *catalog, const char *const *levels,
                                              uint64_t level_count, int may_exist,
                                              pennon_error *error) {
    return change(pn_catalog_create_namespace, catalog, (pn_id){levels, level_count}, may_exist,
                  error);
}

pennon_status pennon_catalog_drop_namespace(pennon_catalog *catalog, const char *const *levels,
                                            uint64_t level_count, int may_be_missing,
                                            pennon_error *error) {
    return change(pn_catalog_drop_namespace, catalog, (pn_id){levels, level_count}, may_be_missing,
                  error);
}

pennon_status pennon_catalog_drop_table(pennon_catalog *catalog, const char *const *table_id,
                                        uint64_t table_id_count, int may_be_missing,
                                        pennon_error *error) {
    return change(pn_catalog_drop, catalog, (pn_id){table_id, table_id_count}, may_be_missing,
                  error);
}
