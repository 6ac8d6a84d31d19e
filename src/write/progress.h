/* What a write has done so far, and the cancel scope in which its caller hears of that. */
#ifndef PN_WRITE_PROGRESS_H
#define PN_WRITE_PROGRESS_H

#include "pennon/write.h"
#include "runtime/cancel_scope.h"

typedef struct pn_write_progress {
    pennon_write_counters counters;
    pennon_write_poll_fn poll;
    void *user;
    uint64_t due_ns;
    atomic_bool cancelled;
    pn_cancel_scope scope;
    const pn_cancel_scope *former;
} pn_write_progress;

/* Enters the scope. `poll` and `user` may be set afterwards. */
void pn_write_progress_begin(pn_write_progress *progress);
/* Calls the caller whether or not that is due. */
PN_STATUS pn_write_progress_report(pn_write_progress *progress, pennon_error *error);
/* Leaves the scope, and passes the write's status through. */
PN_STATUS pn_write_progress_end(pn_write_progress *progress, pennon_status status,
                                pennon_error *error);

#endif
