/* How far a build has come, and the cancel scope in which its caller hears of that. */
#ifndef PN_WRITE_INDEX_PROGRESS_H
#define PN_WRITE_INDEX_PROGRESS_H

#include "pennon/index.h"
#include "runtime/cancel_scope.h"

/* As {0} it tells nobody, and leaves the thread's scope as it is. */
typedef struct pn_index_progress {
    const char *index, *stage;
    uint64_t total;
    _Atomic uint64_t done;
    pennon_index_poll_fn poll;
    void *user;
    uint64_t due_ns;
    atomic_bool cancelled;
    pn_cancel_scope scope;
    const pn_cancel_scope *former;
} pn_index_progress;

/* Enters the scope. `poll` may be NULL. */
void pn_index_progress_begin(pn_index_progress *progress, pennon_index_poll_fn poll, void *user);
/* Leaves it, and passes the call's status through. */
PN_STATUS pn_index_progress_end(pn_index_progress *progress, pennon_status status,
                                pennon_error *error);

/* Starts a stage of `total` steps, on the calling thread. `stage` is a literal, such as "training".
 */
void pn_index_progress_stage(pn_index_progress *progress, const char *stage, uint64_t total);
/* On any thread that holds no lock. It fails once the build is cancelled. */
PN_STATUS pn_index_progress_advance(pn_index_progress *progress, uint64_t steps,
                                    pennon_error *error);

#endif
