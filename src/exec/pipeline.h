/* Runs tasks on the context's threads and delivers them in order.
 *
 * The reading thread is one of the workers: it runs tasks while it would otherwise wait, so a read
 * of one task wakes nobody. The others work ahead, as far as the memory budget lets them. */
#ifndef PN_EXEC_PIPELINE_H
#define PN_EXEC_PIPELINE_H

#include "exec/run.h"

/* Tasks and workers are the owner's structs. The pipeline holds them, and zeroes them before use.
 */
typedef struct pn_pipeline_ops {
    size_t task_size;
    size_t worker_size;
    /* Describes the next task and estimates the bytes of its result; false if there is none. Calls
     * never overlap, and hold the pipeline's lock. */
    bool (*cut)(void *owner, void *task, size_t *bytes);
    /* A worker is used by one thread at a time. */
    pennon_status (*run)(void *owner, void *worker, void *task, pennon_error *error);
    void (*release_task)(void *task);     /* may be NULL */
    void (*release_worker)(void *worker); /* accepts one that was never used */
    /* The bytes that a finished task really holds. May be NULL. */
    size_t (*weigh)(const void *task);
    /* Makes this task the next to be cut, with the lock held. If it is set, the results of a
     * pipeline whose reader has paused can be thrown away to make room for another's. */
    void (*rewind)(void *owner, const void *task);
} pn_pipeline_ops;

typedef struct pn_pipeline pn_pipeline;

/* Nothing runs before the first pn_pipeline_next(). `ops` is kept. */
PN_STATUS pn_pipeline_create(pn_run *run, const pn_pipeline_ops *ops, void *owner,
                             pn_pipeline **out, pennon_error *error);
void pn_pipeline_close(pn_pipeline *pipeline);

/* The next finished task, which lasts until the next call, or NULL at the end. A task's failure is
 * reported in its turn. */
PN_STATUS pn_pipeline_next(pn_pipeline *pipeline, void **task, pennon_error *error);

/* For the reading thread: throws away all tasks after the one that it has, and calls `rewind` with
 * that one. */
void pn_pipeline_rewind(pn_pipeline *pipeline);

/* For a task that is too large to leave to one thread: calls `run` for each item below `count`,
 * with the caller's `worker` and with those that are free. Returns the failure of the first item
 * that has one. */
typedef pennon_status (*pn_share_fn)(void *user, void *worker, size_t item, pennon_error *error);
PN_STATUS pn_pipeline_share(pn_pipeline *pipeline, void *worker, size_t count, pn_share_fn run,
                            void *user, pennon_error *error);

/* Worker 0 is the reading thread's, which may use it between calls; the others are free only after
 * the end. There are run->threads of them. */
void *pn_pipeline_worker(pn_pipeline *pipeline, size_t index);

#endif
