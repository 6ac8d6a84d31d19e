/* What a store knows about reaching remote locations: its options, what a catalog has vended, and
 * the settings that those make for each cloud, bucket and base path. */
#ifndef PN_STORAGE_CLOUD_ACCESS_H
#define PN_STORAGE_CLOUD_ACCESS_H

#include "storage/cloud/lease.h"
#include "storage/store.h"

/* Locations that share their settings. */
typedef struct pn_access_scope {
    pn_cloud cloud;
    const char *base, *bucket; /* as in pn_setting_sources */
    pn_lease settings;
    struct pn_access_scope *next;
} pn_access_scope;

typedef struct pn_access {
    pennon_context *context;
    pn_option_list given;
    pn_option_list vended; /* at the start; later ones live only in the settings */
    pn_vendor vendor;
    const char *home;              /* the table's location, if the store was told */
    atomic_size_t bytes_uploading; /* in parts that the waiting pool has been given */

    /* Under pn_network_lock(). */
    pn_arena arena;
    struct pn_named_base *bases;
    pn_access_scope *scopes;
} pn_access;

pn_access *pn_store_access(pn_store *store);

PN_STATUS pn_access_name_base(pn_access *access, uint32_t id, const char *location,
                              pennon_error *error);

/* A new reference to the settings now in force for a remote location. *scope lasts as long as the
 * store. */
PN_STATUS pn_access_settings(pn_access *access, const char *location, pn_access_scope **scope,
                             pn_settings **out, pennon_error *error);

void pn_access_release(pn_access *access);

#endif
