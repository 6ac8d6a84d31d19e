/* Opening a table through a catalog. An entry is the table's tie to its catalog, which it goes on
 * asking for credentials and for versions. */
#ifndef PN_CATALOG_ENTRY_H
#define PN_CATALOG_ENTRY_H

#include "catalog/catalog.h"
#include "table/snapshot.h"

/* It never changes once the snapshot is open, and lives as long as that. */
typedef struct pn_entry {
    pn_arena arena;
    pennon_catalog *catalog;
    pn_id id;
    pn_option_list options; /* the read's own */
    pn_option_list storage; /* those, over the catalog's */
    const char *location;
    const pn_registry *registry; /* NULL unless the catalog manages the table's versions */
    pn_registry callbacks;
} pn_entry;

static inline pn_lookup pn_entry_lookup(const pn_entry *entry, pn_arena *arena) {
    return (pn_lookup){
        .catalog = entry->catalog, .arena = arena, .id = entry->id, .storage = entry->storage};
}

/* As pn_snapshot_open(), for options that name a catalog and a table. */
PN_STATUS pn_entry_open(const pennon_open_options *options, const pn_entry **entry,
                        pn_snapshot **out, pennon_error *error);

/* Tells a new dataset that the catalog named its table, unless `entry` is NULL. */
void pn_entry_attach(const pn_entry *entry, pennon_dataset *dataset);

/* For a writer of a table that may have no version yet: its entry, and a store that has the
 * catalog's credentials and can be written to. Closing the store ends the entry.
 *
 * With `may_declare`, a name that the catalog lacks is declared. Of several who do that at once,
 * all get the same place, and the commit of version 1 decides. `editor` may be NULL; see pn_lookup.
 */
PN_STATUS pn_entry_locate(const pennon_open_options *options, bool may_declare,
                          pn_manifest_editor editor, const pn_entry **entry, pn_store **store,
                          pennon_error *error);

/* Commits a version, with the contract of pn_store_put_if_absent(). It is just that if `entry` is
 * NULL or has no registry. `location` is where the manifest belongs, and `branch` is NULL for main.
 */
PN_STATUS pn_entry_commit(const pn_entry *entry, pn_store *store, const char *branch,
                          uint64_t version, const char *location, pn_bytes manifest,
                          pn_outcome *outcome, pennon_error *error);

#endif
