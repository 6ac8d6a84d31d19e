/* Asking any kind of catalog, and saying what it has when it lacks what was asked for. */
#include "catalog/client.h"

static pennon_status list_sorted(const pn_lookup *space, pn_object_kind kind, pn_names *out,
                                 bool *is_declined, pennon_error *error) {
    *out = (pn_names){0};
    json_t *set = NULL;
    pn_api_result result = {0};
    pennon_status status = space->catalog->kind->list(space, kind, &set, &result, error);
    if (status == PENNON_OK) status = pn_set_sort(set, space->arena, out, error);
    json_decref(set);
    if (is_declined) *is_declined = pn_api_declined(&result);
    return status;
}

/* A role may be allowed one kind of listing only, and some catalogs have each at one depth only. */
static pennon_status list_both(const pn_lookup *space, pn_names *namespaces, pn_names *tables,
                               pennon_error *error) {
    bool is_declined;
    pennon_status first = list_sorted(space, PN_NAMESPACES, namespaces, &is_declined, error);
    if (first != PENNON_OK && !is_declined) return first;
    pennon_status second = list_sorted(space, PN_TABLES, tables, &is_declined, error);
    if (second != PENNON_OK) return is_declined && namespaces->count ? PENNON_OK : second;
    return tables->count ? PENNON_OK : first;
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
        if (list_sorted(&outer, PN_NAMESPACES, &namespaces, NULL, NULL) != PENNON_OK) break;
        bool exists = is_among(space->id.parts[outer.id.count], namespaces);
        if (!exists) (void)list_sorted(&outer, PN_TABLES, &tables, NULL, NULL);
        outer.id.count++;
        if (!exists) return report_miss(&outer, "namespace", namespaces, tables, error);
    }
    return PENNON_OK;
}

pennon_status pn_catalog_list(const pn_lookup *space, pn_names *namespaces, pn_names *tables,
                              pennon_error *error) {
    pennon_status status = namespaces && tables
                               ? list_both(space, namespaces, tables, error)
                               : list_sorted(space, tables ? PN_TABLES : PN_NAMESPACES,
                                             tables ? tables : namespaces, NULL, error);
    bool is_empty =
        status == PENNON_OK && !(namespaces && namespaces->count) && !(tables && tables->count);
    if (is_empty || status == PENNON_NOT_FOUND) PN_TRY(check_exists(space, error));
    return status;
}

static pn_lookup parent_of(const pn_lookup *lookup) {
    pn_lookup space = *lookup;
    space.id = pn_id_parent(lookup->id);
    return space;
}

static pennon_status report_missing_table(const pn_lookup *table, pennon_error *error) {
    pn_lookup space = parent_of(table);
    pn_names namespaces, tables;
    pennon_status status = pn_catalog_list(&space, &namespaces, &tables, error);
    if (status == PENNON_OK) return report_miss(table, "table", namespaces, tables, error);
    if (status == PENNON_NOT_FOUND) return status;
    return pn_not_found(error, "the catalog at %s has no table '%s'",
                        pennon_catalog_location(table->catalog), pn_id_print(table->id).text);
}

static pennon_status about(const pn_lookup *lookup, const char *noun, pennon_status status,
                           pennon_error *error) {
    return pn_error_add_context(error, status, "%s '%s'", noun, pn_id_print(lookup->id).text);
}

static pennon_status look_up(const pn_lookup *table, pn_description *out, pennon_error *error) {
    *out = (pn_description){0};
    return about(table, "table", table->catalog->kind->describe(table, out, error), error);
}

pennon_status pn_catalog_describe(const pn_lookup *table, pn_description *out,
                                  pennon_error *error) {
    PN_TRY(look_up(table, out, error));
    return out->location ? PENNON_OK : report_missing_table(table, error);
}

static pennon_status check_parent(const pn_lookup *lookup, pennon_error *error) {
    pn_lookup space = parent_of(lookup);
    return check_exists(&space, error);
}

pennon_status pn_catalog_declare(const pn_lookup *table, pn_description *out, pennon_error *error) {
    PN_TRY(look_up(table, out, error));
    if (out->location) return PENNON_OK;
    PN_TRY(check_parent(table, error));
    PN_TRY(
        about(table, "declaring table", table->catalog->kind->declare(table, out, error), error));
    if (!out->location) PN_TRY(look_up(table, out, error));
    if (out->location) return PENNON_OK;
    return pn_invalid(error, "the name '%s' is taken in the catalog, but not by a Lance table",
                      pn_id_print(table->id).text);
}

pennon_status pn_catalog_drop(const pn_lookup *table, bool may_be_missing, pennon_error *error) {
    if (table->id.count == 0) return pn_invalid(error, "a catalog needs the name of a table");
    bool existed = false;
    PN_TRY(
        about(table, "dropping table", table->catalog->kind->drop(table, &existed, error), error));
    return existed || may_be_missing ? PENNON_OK : report_missing_table(table, error);
}

pennon_status pn_catalog_create_namespace(const pn_lookup *space, bool may_exist,
                                          pennon_error *error) {
    if (space->id.count == 0) return pn_invalid(error, "a namespace needs a name");
    PN_TRY(check_parent(space, error));
    bool exists = false;
    pennon_status status = space->catalog->kind->create_namespace(space, &exists, error);
    if (status == PENNON_OK && exists && !may_exist)
        status = pn_invalid(error, "it exists already");
    return about(space, "creating namespace", status, error);
}

pennon_status pn_catalog_drop_namespace(const pn_lookup *space, bool may_be_missing,
                                        pennon_error *error) {
    if (space->id.count == 0) return pn_invalid(error, "a namespace needs a name");
    pn_names namespaces, tables;
    pennon_status status = pn_catalog_list(space, &namespaces, &tables, error);
    if (status != PENNON_OK)
        return status == PENNON_NOT_FOUND && may_be_missing ? PENNON_OK : status;
    if (namespaces.count || tables.count) {
        status = pn_invalid(error, "it is not empty: it holds the %s '%.200s'",
                            tables.count ? "table" : "namespace",
                            tables.count ? tables.names[0] : namespaces.names[0]);
    } else {
        status = space->catalog->kind->drop_namespace(space, error);
    }
    return about(space, "dropping namespace", status, error);
}
