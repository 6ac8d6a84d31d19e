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
    pn_registry registry;
} pn_entry;

/* As pn_snapshot_open(), for options that name a catalog and a table. */
PN_STATUS pn_entry_open(const pennon_open_options *options, const pn_entry **entry,
                        pn_snapshot **out, pennon_error *error);

#endif
