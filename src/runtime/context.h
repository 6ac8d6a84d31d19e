/* The inside of a pennon_context. */
#ifndef PN_RUNTIME_CONTEXT_H
#define PN_RUNTIME_CONTEXT_H

#include <pthread.h>

#include "base/buffer.h"
#include "runtime/cache.h"
#include "runtime/disk_cache.h"
#include "runtime/pool.h"

struct pennon_context {
    pn_refs refs;
    pn_pool *pool;
    pn_pool *waiting_pool; /* for threads that wait on remote storage, and so need no core */
    pn_memory *memory;
    pn_cache *cache;
    pn_cache *index_cache; /* the contents of indexes, which are worth far more room */
    _Atomic(pn_disk_cache *) disk_cache; /* may be NULL */
    pn_disk_cache *last_disk_cache;      /* owns that, and all before it */
    atomic_size_t threads;               /* the pool's, plus the consuming one */
    atomic_size_t memory_bytes;
    /* The credentials that its stores have fetched. storage/cloud/keyring.c sets both. */
    struct pn_grant *grants;
    void (*release_grants)(struct pn_grant *first);
    atomic_size_t bytes_ahead;    /* decoded, or being decoded, ahead of consumers */
    atomic_size_t bytes_promised; /* the part of those that is being decoded */
    atomic_size_t bytes_fetched;  /* in the range caches of its reads, and in memory */
    atomic_size_t prefetching_scans;
    pthread_mutex_t pipelines_lock;
    struct pn_pipeline *pipelines; /* those that hold work for a reader that may pause */
    pennon_context *next;          /* in the list of all contexts */
};

/* A new reference to `given`, or to the default context if that is NULL. It is ended by
 * pennon_context_close(). */
PN_STATUS pn_context_acquire(pennon_context *given, pennon_context **out, pennon_error *error);

/* Changes in a forked child, so that work begun in the parent can tell that its threads are gone.
 */
uint64_t pn_fork_generation(void);

#endif
