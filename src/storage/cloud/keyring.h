/* The credentials that a context has fetched. Its stores share them, so that opening a table or
 * running a split does not ask a token service again. */
#ifndef PN_STORAGE_CLOUD_KEYRING_H
#define PN_STORAGE_CLOUD_KEYRING_H

#include "runtime/context.h"
#include "storage/cloud/lease.h"

typedef struct pn_grant {
    pn_refs refs;
    struct pn_grant *next; /* in the context, by recency; under pn_network_lock() */
    pn_lease lease;
    char identity[];
} pn_grant;

/* Sets settings->identity, from all their values and the times at which `files`, of which any may
 * be NULL, last changed. */
PN_STATUS pn_settings_identify(pn_settings *settings, pn_cloud cloud, const char *const *files,
                               size_t file_count, pennon_error *error);

/* A new reference to the one grant of that identity. NULL if memory ran out. */
pn_grant *pn_grant_find(pennon_context *context, const char *identity);
void pn_grant_release(pn_grant *grant);

#endif
