/* The inside of a pennon_catalog, and what a kind of catalog implements. A catalog knows names,
 * locations and credentials; entry.c alone joins them to the table format. */
#ifndef PN_CATALOG_CATALOG_H
#define PN_CATALOG_CATALOG_H

#include "catalog/names.h"
#include "pennon/catalog.h"
#include "storage/cloud/lease.h"
#include "storage/write.h"

#define PN_STORAGE_PREFIX "storage."

typedef enum pn_property {
    PN_CATALOG_ROOT,
    PN_CATALOG_MANIFEST_ENABLED,
    PN_CATALOG_LISTING_ENABLED,
    PN_CATALOG_COMMIT_RETRIES,
    PN_CATALOG_URI,
    PN_CATALOG_DELIMITER,
    PN_CATALOG_WAREHOUSE,
    PN_CATALOG_REALM,
    PN_CATALOG_TOKEN_URI,
    PN_CATALOG_SCOPE,
    /* The rest are not shown. */
    PN_CATALOG_CERTIFICATE,
    PN_CATALOG_CERTIFICATE_KEY,
    PN_CATALOG_AUTHORITY,
    PN_CATALOG_CHECKS_HOST_NAME,
    /* The rest are secret. */
    PN_CATALOG_TOKEN,
    PN_CATALOG_API_KEY,
    PN_CATALOG_CREDENTIAL,
    PN_CATALOG_PROPERTY_COUNT
} pn_property;

/* A directory catalog's __manifest is a table, and writing tables lies below this layer, so whoever
 * asks for a change brings the means. See directory_manifest.h. */
typedef struct pn_manifest_edit pn_manifest_edit;
typedef pennon_status (*pn_manifest_editor)(const pn_manifest_edit *edit, pn_outcome *outcome,
                                            pennon_error *error);

/* One question to a catalog, or one change. */
typedef struct pn_lookup {
    pennon_catalog *catalog;
    pn_arena *arena;           /* for the answer */
    pn_id id;                  /* checked */
    pn_option_list storage;    /* the catalog's options, and over them the read's */
    pn_manifest_editor editor; /* NULL: a change that needs one is refused */
} pn_lookup;

typedef struct pn_description {
    const char *location;
    pn_option_list vended; /* under Lance's names, and not yet trusted */
    bool manages_versions;
    bool is_only_declared; /* not every catalog tells */
} pn_description;

typedef enum pn_object_kind { PN_NAMESPACES, PN_TABLES } pn_object_kind;

/* How a server has answered. */
typedef struct pn_api_result {
    int status;       /* of HTTP; 0 if it has not */
    bool is_in_doubt; /* as in pn_http_reply */
} pn_api_result;

typedef struct pn_new_version {
    const char *branch; /* NULL: main */
    uint64_t number;
    const char *path; /* of the staged manifest, from the root of its bucket or file system */
    uint64_t size;
    bool has_inverted_name;
} pn_new_version;

typedef struct pn_catalog_kind {
    const char *name;
    const char *token_path, *scope; /* the defaults for OAuth */
    /* Leaves out->location NULL if there is no such table. */
    pennon_status (*describe)(const pn_lookup *table, pn_description *out, pennon_error *error);
    /* Adds names to a set; see names.h. A namespace that does not exist may be PENNON_NOT_FOUND, or
     * empty. */
    pennon_status (*list)(const pn_lookup *space, pn_object_kind kind, json_t **set,
                          pn_api_result *result, pennon_error *error);

    /* For a table that was not found. Leaves out->location NULL if it is there by now. */
    pennon_status (*declare)(const pn_lookup *table, pn_description *out, pennon_error *error);
    pennon_status (*drop)(const pn_lookup *table, bool *existed, pennon_error *error);
    pennon_status (*create_namespace)(const pn_lookup *space, bool *exists, pennon_error *error);
    /* For one that was empty a moment ago. */
    pennon_status (*drop_namespace)(const pn_lookup *space, pennon_error *error);

    /* For a table whose versions the catalog manages: the callbacks of pn_registry, but for a
     * set of numbers and a path as the catalog spells it. */
    pennon_status (*list_versions)(const pn_lookup *table, const char *branch, json_t **set,
                                   pennon_error *error);
    pennon_status (*find_version)(const pn_lookup *table, const char *branch, uint64_t *version,
                                  const char **path, pennon_error *error);
    pennon_status (*create_version)(const pn_lookup *table, const pn_new_version *version,
                                    pn_api_result *result, pennon_error *error);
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

/* Sorted. Either result may be NULL, and is then not asked for. If both are, and the server refuses
 * one, the other will do unless it is empty. An unknown namespace is PENNON_NOT_FOUND, with a
 * message that lists the known ones. */
PN_STATUS pn_catalog_list(const pn_lookup *space, pn_names *namespaces, pn_names *tables,
                          pennon_error *error);

/* Likewise for an unknown table. */
PN_STATUS pn_catalog_describe(const pn_lookup *table, pn_description *out, pennon_error *error);

/* The same, but an unknown table is declared. */
PN_STATUS pn_catalog_declare(const pn_lookup *table, pn_description *out, pennon_error *error);

/* As their namesakes in pennon/catalog.h. */
PN_STATUS pn_catalog_drop(const pn_lookup *table, bool may_be_missing, pennon_error *error);
PN_STATUS pn_catalog_create_namespace(const pn_lookup *space, bool may_exist, pennon_error *error);
PN_STATUS pn_catalog_drop_namespace(const pn_lookup *space, bool may_be_missing,
                                    pennon_error *error);

#endif
