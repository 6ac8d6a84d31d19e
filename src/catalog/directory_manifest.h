/* __manifest: the Lance table in which a directory catalog records its tables and namespaces. */
#ifndef PN_CATALOG_DIRECTORY_MANIFEST_H
#define PN_CATALOG_DIRECTORY_MANIFEST_H

#include "catalog/catalog.h"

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

#endif
