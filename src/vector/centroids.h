/* Finding the nearest centroid of many vectors, as a product of matrices. The nearest has the least
 *
 *   l2    |c - o|^2 / 2 - (v - o).(c - o)     o: the first centroid
 *   dot   -v.c
 *
 * Measuring from o keeps the digits of vectors that are close together and far from zero. A kernel
 * takes a tile of vectors, one in each lane, through the centroids a group at a time. It holds the
 * sums and the best so far in registers, and never adds across lanes.
 *
 * A tie goes to the first centroid. The instruction sets may round differently; within one, a
 * vector's result does not depend on its neighbours. */
#ifndef PN_VECTOR_CENTROIDS_H
#define PN_VECTOR_CENTROIDS_H

#include "base/cpu.h"
#include "vector/metric.h"

enum { PN_TILE_VECTORS = 16, PN_CENTROID_GROUP = 4 };

typedef struct pn_centroids pn_centroids;

/* `tile` has part 0 of each of its vectors, then part 1 of each, and so on. */
typedef void pn_nearest_fn(const pn_centroids *centroids, const float *tile,
                           uint32_t out[PN_TILE_VECTORS]);

/* Threads may share it while nobody sets it. */
struct pn_centroids {
    pn_nearest_fn *nearest;
    bool is_dot;
    size_t count, dimension;
    float *origin;
    float *weights; /* o - c, by group, part and member */
    float *biases;  /* infinite where the last group has no member */
};

pn_nearest_fn pn_nearest_scalar;
#if PN_X86_64
pn_nearest_fn pn_nearest_avx2;
#elif PN_ARM64
pn_nearest_fn pn_nearest_neon;
#endif

/* Makes room for at least one centroid. Every metric but dot is taken as l2. */
PN_STATUS pn_centroids_init(pn_centroids *centroids, pn_arena *arena, pn_isa isa, pn_metric metric,
                            size_t count, size_t dimension, pennon_error *error);
void pn_centroids_set(pn_centroids *centroids, const float *values);

/* The number of the nearest centroid for each of `count` vectors, which start `stride` floats
 * apart. */
PN_STATUS pn_centroids_assign(const pn_centroids *centroids, const float *vectors, size_t stride,
                              size_t count, uint32_t *out, pennon_error *error);

#endif
