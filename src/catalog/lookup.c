/* Asking any kind of catalog, and saying what it has when it lacks what was asked for. */
#include "catalog/catalog.h"

static pennon_status list_sorted(const pn_lookup *space, pn_names *namespaces, pn_names *tables,
                                 pennon_error *error) {
    pn_contents found = {0};
    pennon_status status = space->catalog->kind->list(space, &found, error);
    if (status == PENNON_OK)
        status = pn_set_sort(found.namespaces, space->arena, namespaces, error);
    if (status == PENNON_OK) status = pn_set_sort(found.tables, space->arena, tables, error);
    json_decref(found.namespaces);
    json_decref(found.tables);
    return status;
}

static bool is_among(const char *name, pn_names names) {
    for (size_t i = 0; i < names.count; i++) {
        if (strcmp(name, names.names[i]) == 0) return true;
    }
    return false;
}

/* The lookup's id is missing from its parent, which holds `namespaces` and `tables`. */
static pennon_status report_miss(const pn_lookup *lookup, const char *noun, pn_names namespaces,
                                 pn_names tables, pennon_error *error) {
    pn_text text = {0};
    if (lookup->id.count > 1) {
        pn_text_format(&text, "'%s' holds ", pn_id_print(pn_id_parent(lookup->id)).text);
    } else {
        pn_text_add(&text, "its root holds ");
    }
    if (tables.count) pn_text_add(&text, "the tables: ");
    pn_names_print(tables, "", &text);
    if (namespaces.count) pn_text_format(&text, "%sthe namespaces: ", tables.count ? "; and " : "");
    pn_names_print(namespaces, "", &text);
    if (!tables.count && !namespaces.count) pn_text_add(&text, "nothing");
    pennon_status status = pn_not_found(error, "the catalog at %s has no %s '%s'; %s",
                                        pennon_catalog_location(lookup->catalog), noun,
                                        pn_id_print(lookup->id).text, pn_text_view(&text));
    pn_text_release(&text);
    return status;
}

/* Fails only if a level of the namespace is known to be missing: a user may be allowed into a
 * namespace, and not to list those around it. */
static pennon_status check_exists(const pn_lookup *space, pennon_error *error) {
    pn_lookup outer = *space;
    for (outer.id.count = 0; outer.id.count < space->id.count;) {
        pn_names namespaces, tables;
        if (list_sorted(&outer, &namespaces, &tables, NULL) != PENNON_OK) break;
        outer.id.count++;
        if (!is_among(pn_id_name(outer.id), namespaces))
            return report_miss(&outer, "namespace", namespaces, tables, error);
    }
    return PENNON_OK;
}

pennon_status pn_catalog_list(const pn_lookup *space, pn_names *namespaces, pn_names *tables,
                              pennon_error *error) {
    pennon_status status = list_sorted(space, namespaces, tables, error);
    bool is_empty = status == PENNON_OK && !namespaces->count && !tables->count;
    if (is_empty || status == PENNON_NOT_FOUND) PN_TRY(check_exists(space, error));
    return status;
}

pennon_status pn_catalog_describe(const pn_lookup *table, pn_description *out,
                                  pennon_error *error) {
    *out = (pn_description){0};
    pennon_status status = table->catalog->kind->describe(table, out, error);
    if (status != PENNON_OK || out->location)
        return pn_error_add_context(error, status, "table '%s'", pn_id_print(table->id).text);

    pn_lookup space = *table;
    space.id = pn_id_parent(table->id);
    pn_names namespaces, tables;
    status = pn_catalog_list(&space, &namespaces, &tables, error);
    if (status == PENNON_OK) return report_miss(table, "table", namespaces, tables, error);
    if (status == PENNON_NOT_FOUND) return status;
    return pn_not_found(error, "the catalog at %s has no table '%s'",
                        pennon_catalog_location(table->catalog), pn_id_print(table->id).text);
}
