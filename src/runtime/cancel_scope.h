/* Ending a wait early.
 *
 * Whatever waits for a server, or for a thread that does, asks here whether to go on. It has to
 * stop when the read that it works for is cancelled, or when the host interrupts its thread. A
 * thread knows its read by a scope, which a pool's job takes over from its submitter, so the layers
 * between a read and its requests pass nothing along. */
#ifndef PN_RUNTIME_CANCEL_SCOPE_H
#define PN_RUNTIME_CANCEL_SCOPE_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"

/* How often the host is asked. */
enum { PN_POLL_NS = 50 * 1000 * 1000 };

typedef struct pn_cancel_scope {
    atomic_bool *cancelled;
    /* Lets the host set `cancelled`. Never called on a pool's thread, and may be NULL. */
    void (*poll)(void *user);
    void *user;
} pn_cancel_scope;

/* The calling thread's scope, or NULL. Whoever swaps one in puts the former back. */
const pn_cancel_scope *pn_cancel_scope_current(void);
const pn_cancel_scope *pn_cancel_scope_swap(const pn_cancel_scope *scope);

/* For tidying up after work that may have been cancelled. The host is not asked, and waits end a
 * few seconds after the scope began. */
typedef struct pn_cleanup_scope {
    pn_cancel_scope scope;
    const pn_cancel_scope *former;
    atomic_bool is_over;
    uint64_t end_ns;
} pn_cleanup_scope;

void pn_cleanup_scope_begin(pn_cleanup_scope *cleanup);
void pn_cleanup_scope_end(pn_cleanup_scope *cleanup);

#define pn_cancelled(error) pn_fail(error, PENNON_CANCELLED, "the read was cancelled")

/* Fails if this thread is to stop waiting. It may call the host, so the caller holds no lock. */
PN_STATUS pn_cancel_scope_check(pennon_error *error);

/* Fails as soon as pn_cancel_scope_check() does. */
PN_STATUS pn_sleep(uint64_t ms, pennon_error *error);

/* As pthread_cond_wait(), but it also returns after PN_POLL_NS, having asked the host without the
 * lock. The caller waits on regardless: a cancellation ends the work that it is waiting for. */
void pn_wait(pthread_cond_t *condition, pthread_mutex_t *lock);

#endif
