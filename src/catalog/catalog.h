/* The inside of a pennon_catalog, and what a kind of catalog implements. A catalog knows names,
 * locations and credentials; entry.c alone joins them to the table format. */
#ifndef PN_CATALOG_CATALOG_H
#define PN_CATALOG_CATALOG_H

#include "catalog/names.h"
#include "pennon/catalog.h"
#include "storage/cloud/lease.h"

#define PN_STORAGE_PREFIX "storage."
#define PN_HEADER_PREFIX "headers."

typedef enum pn_property {
    PN_CATALOG_ROOT,
    PN_CATALOG_MANIFEST_ENABLED,
    PN_CATALOG_LISTING_ENABLED,
    PN_CATALOG_URI,
    PN_CATALOG_DELIMITER,
    PN_CATALOG_WAREHOUSE,
    PN_CATALOG_REALM,
    PN_CATALOG_TOKEN_URI,
    PN_CATALOG_SCOPE,
    /* The rest are secret. */
    PN_CATALOG_TOKEN,
    PN_CATALOG_API_KEY,
    PN_CATALOG_CREDENTIAL,
    PN_CATALOG_PROPERTY_COUNT
} pn_property;

/* One question to a catalog. */
typedef struct pn_lookup {
    pennon_catalog *catalog;
    pn_arena *arena;        /* for the answer */
    pn_id id;               /* checked */
    pn_option_list storage; /* the catalog's options, and over them the read's */
} pn_lookup;

typedef struct pn_description {
    const char *location;
    pn_option_list vended; /* under Lance's names, and not yet trusted */
    bool manages_versions;
} pn_description;

/* Both are sets; see names.h. */
typedef struct pn_contents {
    json_t *namespaces, *tables;
} pn_contents;

typedef struct pn_catalog_kind {
    const char *name;
    const char *token_path, *scope; /* the defaults for OAuth */
    /* Leaves out->location NULL if there is no such table. */
    pennon_status (*describe)(const pn_lookup *table, pn_description *out, pennon_error *error);
    /* A namespace that does not exist may be PENNON_NOT_FOUND, or empty. */
    pennon_status (*list)(const pn_lookup *space, pn_contents *out, pennon_error *error);
    /* For a table whose versions the catalog manages: the callbacks of pn_registry, but for a
     * set of numbers and a path as the catalog spells it. */
    pennon_status (*list_versions)(const pn_lookup *table, const char *branch, json_t **set,
                                   pennon_error *error);
    pennon_status (*find_version)(const pn_lookup *table, const char *branch, uint64_t *version,
                                  const char **path, pennon_error *error);
} pn_catalog_kind;

extern const pn_catalog_kind pn_directory_catalog, pn_rest_catalog, pn_polaris_catalog;

/* Only `token` changes once it is open. */
struct pennon_catalog {
    pn_refs refs;
    pn_arena arena;
    const pn_catalog_kind *kind;
    pn_option_list options; /* as given, but with an absolute root */
    const char *properties[PN_CATALOG_PROPERTY_COUNT];
    pn_option_list storage, headers; /* without their prefixes */
    pn_settings *connection;
    pn_lease token;
};

/* Whether a key is one of the catalog's own, and never holds a secret. */
bool pn_catalog_key_is_public(const char *key);

/* Sorted. An unknown namespace is PENNON_NOT_FOUND, with a message that lists the known ones. */
PN_STATUS pn_catalog_list(const pn_lookup *space, pn_names *namespaces, pn_names *tables,
                          pennon_error *error);

/* Likewise for an unknown table. */
PN_STATUS pn_catalog_describe(const pn_lookup *table, pn_description *out, pennon_error *error);

#endif
