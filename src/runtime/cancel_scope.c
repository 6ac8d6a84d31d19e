#include "runtime/cancel_scope.h"

#include <time.h>

#include "base/cpu.h"
#include "pennon/context.h"
#include "runtime/pool.h"

enum { SLEEP_STEP_MS = 10, CLEANUP_SECONDS = 5, NS_PER_SECOND = 1000 * 1000 * 1000 };

static _Thread_local const pn_cancel_scope *current;

static _Thread_local struct {
    pennon_interrupt_fn check;
    void *user;
    uint64_t due_ns;
} interrupt;

void pennon_set_interrupt_check(pennon_interrupt_fn check, void *user) {
    interrupt.check = check;
    interrupt.user = user;
}

const pn_cancel_scope *pn_cancel_scope_current(void) { return current; }

const pn_cancel_scope *pn_cancel_scope_swap(const pn_cancel_scope *scope) {
    const pn_cancel_scope *former = current;
    current = scope;
    return former;
}

static void end_cleanup_if_due(void *user) {
    pn_cleanup_scope *cleanup = user;
    if (pn_clock_ns() >= cleanup->end_ns) cleanup->is_over = true;
}

void pn_cleanup_scope_begin(pn_cleanup_scope *cleanup) {
    *cleanup = (pn_cleanup_scope){
        .scope = {&cleanup->is_over, end_cleanup_if_due, cleanup},
        .former = current,
        .end_ns = pn_clock_ns() + (uint64_t)CLEANUP_SECONDS * NS_PER_SECOND,
    };
    current = &cleanup->scope;
}

void pn_cleanup_scope_end(pn_cleanup_scope *cleanup) { current = cleanup->former; }

/* After a yes the host is asked again at once, since a caller may go on to another request. */
static bool is_interrupted(void) {
    if (!interrupt.check || pn_clock_ns() < interrupt.due_ns) return false;
    interrupt.due_ns = pn_clock_ns() + PN_POLL_NS;
    if (interrupt.check(interrupt.user) == 0) return false;
    interrupt.due_ns = 0;
    return true;
}

/* The host may call the library in turn, and such a call is no part of the scope's read. */
static bool must_stop(void) {
    const pn_cancel_scope *scope = current;
    if (scope && *scope->cancelled) return true;
    if (pn_is_pool_thread()) return false;
    current = NULL;
    if (scope && scope->poll) scope->poll(scope->user);
    const bool is_cleanup = scope && scope->poll == end_cleanup_if_due;
    bool stops = (scope && *scope->cancelled) || (!is_cleanup && is_interrupted());
    current = scope;
    if (scope && stops) *scope->cancelled = true;
    return stops;
}

pennon_status pn_cancel_scope_check(pennon_error *error) {
    return must_stop() ? pn_cancelled(error) : PENNON_OK;
}

pennon_status pn_sleep(uint64_t ms, pennon_error *error) {
    for (;;) {
        PN_TRY(pn_cancel_scope_check(error));
        if (ms == 0) return PENNON_OK;
        uint64_t step = pn_min(ms, SLEEP_STEP_MS);
        nanosleep(&(struct timespec){.tv_nsec = (long)step * 1000000}, NULL);
        ms -= step;
    }
}

void pn_wait(pthread_cond_t *condition, pthread_mutex_t *lock) {
    if (!current || pn_is_pool_thread()) {
        pthread_cond_wait(condition, lock);
        return;
    }
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += PN_POLL_NS;
    until.tv_sec += until.tv_nsec / NS_PER_SECOND;
    until.tv_nsec %= NS_PER_SECOND;
    if (pthread_cond_timedwait(condition, lock, &until) == 0) return;
    pthread_mutex_unlock(lock);
    (void)must_stop();
    pthread_mutex_lock(lock);
}
