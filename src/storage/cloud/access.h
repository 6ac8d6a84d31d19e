/* What a store knows about reaching each cloud: its options, what a catalog has vended, and the
 * credentials that it has fetched. */
#ifndef PN_STORAGE_CLOUD_ACCESS_H
#define PN_STORAGE_CLOUD_ACCESS_H

#include "storage/cloud/lease.h"
#include "storage/store.h"

typedef struct pn_access {
    pn_option_list given;
    pn_option_list vended; /* at the start; later ones live only in the settings */
    pn_vendor vendor;
    const char *home; /* the table's location, if the store was told */
    pn_lease settings[PN_CLOUD_COUNT];
    pn_lease credentials[PN_CLOUD_COUNT];
} pn_access;

pn_access *pn_store_access(pn_store *store);

/* A new reference to the settings now in force. */
PN_STATUS pn_access_settings(pn_access *access, pn_cloud cloud, pn_settings **out,
                             pennon_error *error);

void pn_access_release(pn_access *access);

#endif
