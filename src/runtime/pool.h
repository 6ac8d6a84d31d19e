/* A pool of threads that run jobs in the order given. Threads start when first needed.
 *
 * The pool only ever helps: whoever submits a job must be able to do its work alone, since the
 * pool may be busy, be limited to no threads, or fail to start one. */
#ifndef PN_RUNTIME_POOL_H
#define PN_RUNTIME_POOL_H

#include "base/common.h"

typedef struct pn_pool pn_pool;

/* Starts as {.run = ...}, and belongs to its submitter. */
typedef struct pn_job {
    /* Does a bounded piece of work. True asks for another turn, behind the jobs now waiting. */
    bool (*run)(struct pn_job *job);
    /* The pool's own, under its lock. */
    struct pn_job *next;
    const struct pn_cancel_scope *cancel_scope; /* the submitter's */
    bool waiting, running, wanted_again;
} pn_job;

pn_pool *pn_pool_create(void);
/* Every job has been withdrawn. Never called from one of the pool's threads. */
void pn_pool_destroy(pn_pool *pool);
void pn_pool_set_limit(pn_pool *pool, size_t threads);

/* The job will start a turn after this call. It never runs on two threads at once. */
void pn_pool_submit(pn_pool *pool, pn_job *job);
/* Waits for a turn that is under way; afterwards the pool does not know the job. */
void pn_pool_withdraw(pn_pool *pool, pn_job *job);

/* Whether the calling thread is one of any pool's. */
bool pn_is_pool_thread(void);

/* Held across fork(). The child forgets the parent's threads and jobs. */
void pn_pool_lock(pn_pool *pool);
void pn_pool_unlock(pn_pool *pool);
void pn_pool_reset_in_child(pn_pool *pool);

#endif
