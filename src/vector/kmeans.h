/* k-means: k-means++ for the first centroids, then Lloyd's rounds until they gain next to nothing.
 * The result depends on the seed, and not on the threads. */
#ifndef PN_VECTOR_KMEANS_H
#define PN_VECTOR_KMEANS_H

#include "runtime/pool.h"
#include "vector/centroids.h"

/* Training ends as runtime/cancel_scope.h says. */
typedef struct pn_training {
    pn_pool *pool;
    uint64_t seed;
    size_t most_rounds;
    _Atomic uint64_t *rounds_done; /* each clustering adds `most_rounds` in all */
} pn_training;

/* At least one, in random order. */
typedef struct pn_points {
    float *values;
    size_t count, parts;
} pn_points;

/* Writes `count` centroids. Where there are fewer different points, some are repeated. */
PN_STATUS pn_kmeans(const pn_training *training, pn_metric metric, pn_points points, size_t count,
                    float *out, pennon_error *error);

/* pn_centroids_assign() on all threads. */
PN_STATUS pn_kmeans_assign(pn_pool *pool, const pn_centroids *centroids, pn_points points,
                           uint32_t *out, pennon_error *error);

#endif
