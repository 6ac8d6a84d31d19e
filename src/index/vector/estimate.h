/* Estimating a query's distances from the codes of an index, on the scale of the metric. */
#ifndef PN_INDEX_VECTOR_ESTIMATE_H
#define PN_INDEX_VECTOR_ESTIMATE_H

#include "index/vector/partition.h"
#include "vector/distance.h"

/* What is worked out once for a query and a model. Threads share it. */
typedef struct pn_ivf_query {
    const pn_vector_model *model;
    const pn_code_kernels *kernels;
    pn_query_vector to_centroids;
    pn_query_vector to_vectors; /* FLAT */
    const float *parts;         /* the query's; of length 1 under cosine */
    float *tables;              /* PQ, and the signs of RQ */
    uint8_t *rounded_tables;
    pn_code_rounding rounding;
    int16_t *weights; /* SQ, and the extra bits of RQ */
    float weight_step;
    float constant;
} pn_ivf_query;

/* `numbers` are finite, and the probe lives in `arena`. */
PN_STATUS pn_ivf_query_prepare(const pn_vector_model *model, const double *numbers, pn_arena *arena,
                               pn_ivf_query *out, pennon_error *error);

/* Smaller for the partitions that are more likely to hold the nearest rows. */
void pn_ivf_rank_partitions(const pn_ivf_query *probe, float *out);

/* A probe within one partition, for one thread. */
typedef struct pn_estimator {
    const pn_ivf_query *probe;
    const pn_partition *partition;
    float offset;       /* what every row's estimate starts from */
    float reach;        /* from the query to the centroid */
    uint8_t *spare;     /* scratch space */
    uint64_t estimated; /* rows so far */
} pn_estimator;

/* `scratch` is the estimator's until it is done. */
PN_STATUS pn_estimator_init(pn_estimator *estimator, const pn_ivf_query *probe,
                            const pn_partition *partition, pn_buffer *scratch, pennon_error *error);

/* For rows in any order. Damaged codes may give NaN. */
void pn_estimate(pn_estimator *estimator, pn_rows rows, float *out);

/* For codes in blocks: quickly, a bit for each row of the block from row `first` whose estimate may
 * be within `bound`. For RQ the others are only unlikely to be. */
uint32_t pn_estimator_screen(const pn_estimator *estimator, size_t first, float bound);

#endif
