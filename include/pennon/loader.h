/* Rows for training: one epoch of a table, in batches of one size, for one of several ranks. */
#ifndef PENNON_LOADER_H
#define PENNON_LOADER_H

#include "pennon/stream.h"

PENNON_BEGIN_DECLS

/* It never changes, so threads may share it, and each read gives the same batches. */
typedef struct pennon_loader pennon_loader;

/* Ranks whose options differ only in `rank` get as many rows each, and no row twice. The rows that
 * are left over, fewer than `world_size`, go to none. */
typedef struct pennon_loader_options {
    uint64_t struct_size;
    const char *const *columns; /* these six as in plan.h */
    uint64_t column_count;
    const struct ArrowSchema *schema;
    uint64_t batch_size; /* needed: the rows of every batch but the last */
    const char *const *values;
    uint64_t blobs;
    const char *filter;
    const pennon_expr *filter_expr;
    uint64_t shuffle; /* not 0: in an order that `seed` and `epoch` choose, on any machine */
    uint64_t seed;
    uint64_t epoch;
    uint64_t rank;
    uint64_t world_size; /* 0: 1 */
    uint64_t drop_last;  /* not 0: leave out a last batch that is short */
    pennon_poll_fn poll; /* while the filter runs */
    void *poll_user;
} pennon_loader_options;
#define PENNON_LOADER_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_loader_options) }

/* Runs the filter, if there is one, and keeps a bit for each row of the table. */
PENNON_API PENNON_NODISCARD pennon_status pennon_loader_open(pennon_dataset *dataset,
                                                             const pennon_loader_options *options,
                                                             pennon_loader **out,
                                                             pennon_error *error);
PENNON_API void pennon_loader_close(pennon_loader *loader);

PENNON_API uint64_t pennon_loader_batch_count(const pennon_loader *loader);

/* The stream reads ahead on a thread of its own. A loader has no splits, and keeps its batch size.
 */
PENNON_API PENNON_NODISCARD pennon_status
pennon_loader_execute(pennon_loader *loader, const pennon_execute_options *options,
                      pennon_stream **out, pennon_error *error);

/* Fills `positions` with `count` different ones for pennon_plan_take(), which `seed` chooses at
 * random, in ascending order. The version has to have that many rows. */
PENNON_API PENNON_NODISCARD pennon_status pennon_dataset_sample(const pennon_dataset *dataset,
                                                                uint64_t seed, uint64_t *positions,
                                                                size_t count, pennon_error *error);

PENNON_END_DECLS

#endif
