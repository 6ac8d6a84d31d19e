/* __manifest: the Lance table in which a directory catalog records its tables and namespaces. */
#ifndef PN_CATALOG_DIRECTORY_MANIFEST_H
#define PN_CATALOG_DIRECTORY_MANIFEST_H

#include "catalog/catalog.h"
#include "table/snapshot.h"

/* Its texts last only for the visit. */
typedef struct pn_catalog_object {
    pn_bytes name;
    bool is_table;
    pn_bytes location; /* relative to the root, and not yet trusted */
} pn_catalog_object;

typedef pennon_status (*pn_object_fn)(void *user, const pn_catalog_object *object,
                                      pennon_error *error);

/* Visits what lies right in `space`. A root without a manifest holds nothing. */
PN_STATUS pn_directory_manifest_visit(const pn_lookup *lookup, pn_id space, pn_object_fn visit,
                                      void *user, pennon_error *error);

/* One commit to it, which a pn_manifest_editor makes: exactly the version after `base`, and never
 * rebased, since the edit rests on what `base` holds. PN_EXISTS means that another was first. */
struct pn_manifest_edit {
    const char *uri;
    pn_option_list storage;
    /* NULL: the table is to be created, with these columns:
     *
     *   object_id      string, not null, with lance-schema:unenforced-primary-key:position = 0
     *   object_type    string, not null
     *   location       string
     *   metadata       string
     *   base_objects   list<object_id: string> */
    pn_snapshot *base;
    /* A row to append, whose other columns are null, as `location` may be; or, if `object_id` is
     * NULL, */
    const char *object_id, *object_type, *location;
    pn_address removed; /* the row of `base` to delete */
};

/* Adds the lookup's id: a namespace if `directory` is NULL, and otherwise a table there. Sets
 * *exists instead if there is one. The name of the other kind of object is an error. A table
 * that `is_listed` anyway goes without a row if it cannot be given one. */
PN_STATUS pn_directory_manifest_add(const pn_lookup *lookup, const char *directory, bool is_listed,
                                    bool *exists, pennon_error *error);

/* Removes the lookup's table, and sets *location to where it lies. That is NULL if there is no
 * such row. */
PN_STATUS pn_directory_manifest_remove(const pn_lookup *table, const char **location,
                                       pennon_error *error);

/* Removes the lookup's namespace, if there is one. It must be empty. */
PN_STATUS pn_directory_manifest_remove_namespace(const pn_lookup *space, pennon_error *error);

#endif
