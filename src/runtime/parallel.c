#include "runtime/parallel.h"

#include <stdatomic.h>

typedef struct loop {
    size_t count;
    pn_item_fn run;
    void *user;
    atomic_size_t next;
    atomic_bool has_failed;
    pennon_error failure;
} loop;

typedef struct runner {
    pn_job job;
    loop *shared;
} runner;

static void run_items(loop *shared) {
    pennon_error error;
    for (size_t item; !shared->has_failed && (item = shared->next++) < shared->count;) {
        if (shared->run(shared->user, item, &error) == PENNON_OK) continue;
        if (!atomic_exchange(&shared->has_failed, true)) shared->failure = error;
    }
}

static bool run_job(pn_job *job) {
    run_items(((runner *)job)->shared);
    return false;
}

pennon_status pn_parallel_for(pn_pool *pool, size_t count, pn_item_fn run, void *user,
                              pennon_error *error) {
    if (count <= 1) return count ? run(user, 0, error) : PENNON_OK;
    loop shared = {.count = count, .run = run, .user = user};
    runner runners[PN_MOST_WAITING_THREADS];
    size_t runner_count = 0;
    while (runner_count < PN_COUNT(runners) && runner_count + 1 < count && shared.next < count) {
        runners[runner_count] = (runner){{.run = run_job}, &shared};
        pn_pool_submit(pool, &runners[runner_count++].job);
    }
    run_items(&shared);
    for (size_t i = 0; i < runner_count; i++) pn_pool_withdraw(pool, &runners[i].job);
    if (!shared.has_failed) return PENNON_OK;
    if (error) *error = shared.failure;
    return shared.failure.status;
}
