/* Settings or credentials that expire. One thread renews them shortly before, while the others go
 * on with the old ones. */
#ifndef PN_STORAGE_CLOUD_LEASE_H
#define PN_STORAGE_CLOUD_LEASE_H

#include <sys/types.h>

#include "storage/settings.h"

/* Starts as {0}. All of it is under pn_network_lock(). */
typedef struct pn_lease {
    pn_settings *current;
    int64_t renew_ms;
    bool is_revoked;
    pid_t renewer; /* a process, so that a forked child does not wait for its parent's thread */
} pn_lease;

typedef pennon_status (*pn_renew_fn)(void *user, pn_settings **out, pennon_error *error);

/* *out is a new reference. */
PN_STATUS pn_lease_get(pn_lease *lease, pn_renew_fn renew, void *user, pn_settings **out,
                       pennon_error *error);

/* A server has refused `used`. Unless it has been replaced already, the next get renews it. */
void pn_lease_revoke(pn_lease *lease, const pn_settings *used);

#endif
