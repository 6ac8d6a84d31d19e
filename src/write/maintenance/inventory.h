/* The files of one branch that a cleanup understands, and which versions name them.
 *
 *   _versions/NUMBER.manifest
 *   data/NAME.lance, data/NAME/ID.blob   a data file, and the blobs that lie beside it
 *   _deletions/NAME.arrow or .bin
 *   _indices/UUID/...
 *   _transactions/NAME.txn
 *   .tmpRANDOM                           in any of those directories
 *
 * Any other file is not listed, and so never deleted. */
#ifndef PN_WRITE_MAINTENANCE_INVENTORY_H
#define PN_WRITE_MAINTENANCE_INVENTORY_H

#include "format/manifest.h"
#include "table/snapshot.h"

typedef enum pn_file_role {
    PN_ROLE_MANIFEST,
    PN_ROLE_DATA,
    PN_ROLE_DELETIONS,
    PN_ROLE_INDEX,
    PN_ROLE_TRANSACTION,
    PN_ROLE_TEMPORARY,
} pn_file_role;

/* It only ever rises. */
typedef enum pn_file_use {
    PN_FILE_UNNAMED,
    PN_FILE_EXPIRED, /* only versions that are to go name it */
    PN_FILE_NEEDED,
} pn_file_use;

typedef struct pn_listed_file {
    const char *path; /* below the branch's directory */
    pn_file_role role;
    pn_file_use use;
    pn_bytes name;    /* the NAME or UUID by which a manifest refers to it */
    uint64_t version; /* of a manifest, unless that is detached; otherwise 0 */
    uint64_t size;
    int64_t modified_ns;
} pn_listed_file;

/* It starts as {0}. */
typedef struct pn_inventory {
    pn_arena arena;
    pn_buffer list;
    pn_listed_file *files; /* by role; first the manifests, by version */
    size_t count, manifest_count;
} pn_inventory;

PN_STATUS pn_inventory_take(const pn_branch *branch, pn_inventory *out, pennon_error *error);
void pn_inventory_release(pn_inventory *inventory);

/* Raises the use of all that a manifest of any branch names. One that may name files in a way that
 * we do not follow is refused.
 *
 * Files are told by their names alone, which are random, since a base path can spell this branch's
 * directory in many ways. So a file behind a base path can become needed, but never expired. */
PN_STATUS pn_inventory_mark(pn_inventory *inventory, const pn_manifest *manifest, pn_file_use use,
                            pennon_error *error);

/* Whether a manifest that has been marked names this file of _transactions/. */
bool pn_inventory_names_transaction(const pn_inventory *inventory, const char *file);

#endif
