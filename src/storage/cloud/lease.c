#include "storage/cloud/lease.h"

#include <unistd.h>

#include "runtime/cancel_scope.h"
#include "storage/http/curl.h"

/* A source that fails, or that repeats itself, is left alone for a while. */
enum { RENEWAL_PAUSE_MS = 1000, WAIT_MS = 2 };

static bool is_valid(const pn_lease *lease, int64_t now) {
    const pn_settings *current = lease->current;
    return current && !lease->is_revoked && (!current->expires_ms || now < current->expires_ms);
}

static pn_settings *retain_current(const pn_lease *lease) {
    pn_refs_add(&lease->current->refs);
    return lease->current;
}

static pennon_status renew_now(pn_lease *lease, pn_renew_fn renew, void *user, pn_settings **out,
                               pennon_error *error) {
    pn_settings *fresh = NULL, *old = NULL;
    pennon_status status = renew(user, &fresh, error);
    int64_t now = pn_now_ms();
    pn_network_lock();
    if (status == PENNON_OK) {
        old = lease->current;
        *lease = (pn_lease){.current = fresh, .renew_ms = fresh->renew_ms};
    }
    if (lease->renew_ms < now + RENEWAL_PAUSE_MS) lease->renew_ms = now + RENEWAL_PAUSE_MS;
    lease->renewer = 0;
    if (status == PENNON_OK || is_valid(lease, now)) *out = retain_current(lease);
    pn_network_unlock();
    pn_settings_release(old);
    return *out ? PENNON_OK : status;
}

pennon_status pn_lease_get(pn_lease *lease, pn_renew_fn renew, void *user, pn_settings **out,
                           pennon_error *error) {
    for (*out = NULL;;) {
        int64_t now = pn_now_ms();
        pn_network_lock();
        bool valid = is_valid(lease, now);
        bool is_due = !valid || (lease->current->expires_ms && now >= lease->renew_ms);
        bool renews = is_due && lease->renewer != getpid();
        if (renews) lease->renewer = getpid();
        if (valid && !renews) *out = retain_current(lease);
        pn_network_unlock();
        if (renews) return renew_now(lease, renew, user, out, error);
        if (valid) return PENNON_OK;
        PN_TRY(pn_sleep(WAIT_MS, error));
    }
}

void pn_lease_revoke(pn_lease *lease, const pn_settings *used) {
    pn_network_lock();
    if (lease->current == used) lease->is_revoked = true;
    pn_network_unlock();
}
