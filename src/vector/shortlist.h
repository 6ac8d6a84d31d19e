/* Many queries against many vectors, as a product of matrices. The product rounds differently from
 * a distance, so it only rules out the vectors that are too far by more than both can be off. The
 * caller measures the rest with pn_query_distances(), and gets what it would without this.
 *
 * A kernel takes a panel of queries, one in each lane, through the vectors a few at a time. The
 * score of a pair is the vector's bias plus the sum of its parts times the query's weights. It is
 * compared with the query's threshold while it is still in a register. */
#ifndef PN_VECTOR_SHORTLIST_H
#define PN_VECTOR_SHORTLIST_H

#include "base/buffer.h"
#include "vector/distance.h"

enum { PN_PANEL_QUERIES = 16, PN_SCORED_TOGETHER = 6 };

/* Vectors as floats, padded to a multiple of PN_SCORED_TOGETHER. */
typedef struct pn_scored {
    size_t count, dimension;
    const float *parts, *biases;
} pn_scored;

/* `weights` has part 0 of each query, then part 1 of each, and so on. Bit q of too_far[v] is set if
 * the score is above thresholds[q], which is never so of NaN. */
typedef void pn_score_fn(const float *weights, const float *thresholds, const pn_scored *vectors,
                         uint16_t *too_far);

pn_score_fn pn_score_scalar;
#if PN_X86_64
pn_score_fn pn_score_avx2;
#elif PN_ARM64
pn_score_fn pn_score_neon;
#endif

/* The queries. They never change, and threads share them. */
typedef struct pn_panels {
    pn_score_fn *score;
    pn_operand like; /* one of the queries, for what they have in common */
    size_t count;
    double tolerance;
    float *origin;
    float *weights;
    double *squares; /* of each query's length from the origin */
} pn_panels;

/* Whether `count` such queries can be shortlisted for, and gain by it. */
bool pn_panels_suit(const pn_query_vector *queries, size_t count);
PN_STATUS pn_panels_init(pn_panels *panels, pn_arena *arena, pn_isa isa,
                         const pn_query_vector *queries, size_t count, pennon_error *error);

/* One thread's block of vectors. Starts as {.scratch.memory = m}; the caller releases `scratch`. */
typedef struct pn_shortlist {
    pn_buffer scratch;
    pn_scored vectors;
    size_t count;
    uint16_t *too_far;
    /* For each query of the last panel, the positions of its vectors, which ascend. */
    uint32_t *listed[PN_PANEL_QUERIES];
    size_t listed_count[PN_PANEL_QUERIES];
} pn_shortlist;

PN_STATUS pn_shortlist_load(pn_shortlist *list, const pn_panels *panels, const uint8_t *vectors,
                            size_t count, pennon_error *error);

/* For the panel that starts with query `first`: lists at least the vectors whose distance from
 * query first + q is bounds[q] or less. */
void pn_shortlist_run(pn_shortlist *list, const pn_panels *panels, size_t first,
                      const float *bounds);

#endif
