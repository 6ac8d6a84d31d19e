/* What reading and changing a directory catalog share. */
#ifndef PN_CATALOG_DIRECTORY_H
#define PN_CATALOG_DIRECTORY_H

#include "catalog/directory_manifest.h"

#define PN_TABLE_SUFFIX ".lance"
#define PN_DEREGISTERED ".lance-deregistered"

static inline const char *pn_directory_root(const pn_lookup *lookup) {
    return lookup->catalog->properties[PN_CATALOG_ROOT];
}

/* Whether one of the two layouts is in use. */
static inline bool pn_directory_uses(const pn_lookup *lookup, pn_property layout) {
    const char *value = lookup->catalog->properties[layout];
    return !value || pn_value_is_true(value);
}

/* The caller closes *out, also after a failure. */
PN_STATUS pn_directory_open_store(const pn_lookup *lookup, pn_store **out, pennon_error *error);

/* Finds NAME.lance. Leaves *location as it is if there is no such table. */
PN_STATUS pn_directory_find_flat(const pn_lookup *lookup, pn_store *store, const char *name,
                                 const char **location, pennon_error *error);

/* The functions of pn_catalog_kind. */
PN_STATUS pn_directory_declare(const pn_lookup *table, pn_description *out, pennon_error *error);
PN_STATUS pn_directory_drop(const pn_lookup *table, bool *existed, pennon_error *error);
PN_STATUS pn_directory_create_namespace(const pn_lookup *space, bool *exists, pennon_error *error);
PN_STATUS pn_directory_drop_namespace(const pn_lookup *space, pennon_error *error);

#endif
