/* Running calls that mostly wait, such as requests to a server, side by side. */
#ifndef PN_RUNTIME_PARALLEL_H
#define PN_RUNTIME_PARALLEL_H

#include "base/error.h"
#include "runtime/pool.h"

enum { PN_MOST_WAITING_THREADS = 128 };

typedef pennon_status (*pn_item_fn)(void *user, size_t item, pennon_error *error);

/* Calls `run` for each item below `count`, on this thread and on those of `pool` that are free, so
 * calls may nest. After a failure, which it returns, no further item starts. */
PN_STATUS pn_parallel_for(pn_pool *pool, size_t count, pn_item_fn run, void *user,
                          pennon_error *error);

#endif
