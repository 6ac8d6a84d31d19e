/* Turning points into the codes that codes.h sums over, and back. */
#ifndef PN_VECTOR_QUANTISE_H
#define PN_VECTOR_QUANTISE_H

#include "vector/kmeans.h"

/* Scalar quantisation: a byte for each part, which says how many whole 255ths of one range lie
 * below it. */
typedef struct pn_sq_range {
    double low, high;
} pn_sq_range;

/* The least that holds no number. */
pn_sq_range pn_sq_range_empty(void);
void pn_sq_range_extend(pn_sq_range *range, const float *numbers, size_t count);
/* One that is not empty, and holds all of the points' parts but the rarest extremes. Those would
 * make the steps coarser for all. */
pn_sq_range pn_sq_train(pn_points points);
void pn_sq_encode(pn_sq_range range, const float *point, size_t parts, uint8_t *out);

/* Product quantisation: a code for each slice of a point, which names the nearest of that slice's
 * words. Codes of 4 bits share a byte, the first in its low half. */
typedef struct pn_pq {
    size_t parts, slices, bits;
    const float *words;     /* by slice, code and part of the slice */
    pn_centroids *arranged; /* of each slice; see pn_pq_prepare() */
} pn_pq;

/* Writes the words for a quantiser of that shape. */
PN_STATUS pn_pq_train(const pn_training *training, const pn_pq *shape, pn_points points,
                      float *words, pennon_error *error);
/* Makes one that has its words fit for encoding. */
PN_STATUS pn_pq_prepare(pn_pq *pq, pn_arena *arena, pennon_error *error);
/* The codes of each point start `stride` bytes after those of the one before. */
PN_STATUS pn_pq_encode(const pn_pq *pq, pn_points points, uint8_t *out, size_t stride,
                       pennon_error *error);
void pn_pq_decode(const pn_pq *pq, const uint8_t *codes, float *out);

#endif
